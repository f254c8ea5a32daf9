"""Whole goals, cases and workspaces coming and going: retention, erasure, export and import.

It may touch every app's tables, and it never gives a goal a command, so nothing here sends a reply.
"""
