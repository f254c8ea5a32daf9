"""The settings for outgoing mail, notifications and subscriptions, and what other pages show of a delivery."""
