"""The settings pages for webhook triggers and their deliveries."""
