"""Measures the user's own code."""
