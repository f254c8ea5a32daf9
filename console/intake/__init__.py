"""What comes in from outside without a token: mail and webhooks."""
