"""Needs attention, which gathers what waits for a person from a list of sources, and the notification bell."""
