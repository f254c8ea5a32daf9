"""The settings for members, teams, tokens, the audit log and one's own account."""
