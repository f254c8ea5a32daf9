"""The pages that say what a change does before it reaches anyone: rehearse, backtest, publish, versions and upgrade.

Its one table holds each person's rehearsal script. Goals are changed only through the engine.
"""
