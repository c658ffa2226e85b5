"""This package holds a session file's events, its one writer and its readers."""
