"""Intervals and tests. Nothing here knows about sessions, models or meters."""
