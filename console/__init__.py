"""The ways in (API, pages, commands) and the wiring. Holds no rule about goals."""

import gc

# Python looks for cycles after every 700 new objects, which is a quarter of the time that a start takes.
gc.set_threshold(20_000)
