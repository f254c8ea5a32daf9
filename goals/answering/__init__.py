"""What helps a person to answer: Markdown in replies, and saved replies. Nothing here changes a case."""
