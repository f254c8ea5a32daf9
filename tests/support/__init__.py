"""Real parts for tests: private PostgreSQL and Redis servers, a running Outlast, and a browser."""
