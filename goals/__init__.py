"""What is running: the pure kernel, and the engine that stores and drives it. Never imports `console`."""
