"""Saved replies: their page, finding one from the composer, and sending one to many cases."""
