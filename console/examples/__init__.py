"""The examples, and the demo workspace that `serve --demo` fills with them."""
