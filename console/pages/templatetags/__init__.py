"""Template libraries. `ui` is the one that every page loads."""
