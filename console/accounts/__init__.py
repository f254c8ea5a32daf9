"""Signing in and out, and the guard that every page stands behind. The API uses tokens and nothing from here."""
