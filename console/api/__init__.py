"""The HTTP API under /api. A route parses, calls the engine, the library or a query, and writes the answer.

Tandem's wire names live here and nowhere else.
"""
