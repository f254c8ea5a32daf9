"""Webhooks that come in: triggers, their signatures, and deliveries that start a run or wake a wait.

Goals change only through the engine. A goal's lock is taken before a trigger's.
"""
