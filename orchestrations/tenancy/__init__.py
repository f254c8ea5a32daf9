"""Workspaces and their people, teams, tokens, connections and audit log.

`actor` is pure, so that the kernel can use it.
"""
