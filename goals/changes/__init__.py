"""Changing a definition safely: rehearsals, tries and backtests in memory, and moving open goals to another version.

Its tables hold scenarios, and what each live backtest has cost.
"""
