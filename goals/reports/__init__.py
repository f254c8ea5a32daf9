"""Figures about one orchestration over a period.

`counting` turns a goal's events and messages into `facts`, and `keeping` adds those up by the quarter of an hour, in
tables of its own. `reading` makes a report of them, whose sums `figures` holds. `sources` finds the cases
behind a figure.
"""
