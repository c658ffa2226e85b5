"""This package computes intervals and tests. It knows nothing of sessions, models or meters."""
