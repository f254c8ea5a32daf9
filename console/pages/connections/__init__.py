"""The settings page for connections."""
