"""Scenarios: playing and judging them, keeping them, and making one from a real case.

`stand_ins`, `playing` and `judging` use no database, since `outlast test` has none.
"""
