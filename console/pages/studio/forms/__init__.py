"""The inspector's forms. Each control shows one place in the document and knows how to change that place alone."""
