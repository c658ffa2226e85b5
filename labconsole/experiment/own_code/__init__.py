"""These modules measure the user's own commands and Python code."""
