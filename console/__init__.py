"""The ways in (API, pages, commands) and the wiring. Holds no rule about goals."""
