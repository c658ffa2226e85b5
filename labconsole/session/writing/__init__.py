"""One recorder writes a session's events and samples to its file."""
