"""Django's two database backends, each with one change, and what a process checks before it uses the database."""
