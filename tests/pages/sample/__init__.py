"""A page made of every component, served by the real server, to test what all pages share."""
