"""Figures about one orchestration over a period. It only reads, and keeps no table.

`reading` streams events and messages in batches, `counting` says what each means, and `figures` holds the sums.
"""
