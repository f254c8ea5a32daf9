"""Workspaces and the people, teams and tokens in them. `actor` is pure, so that the kernel can use it."""
