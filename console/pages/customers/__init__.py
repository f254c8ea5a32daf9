"""Customers, the mail of those who are blocked, and whose a case is."""
