"""Cases from Zendesk's exports and from mboxes. Each is a transaction, and what must be remembered is on disk."""
