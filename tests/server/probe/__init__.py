"""The real server around a few views and tasks that let tests see inside it."""
