"""Sessions in, tables and pictures out."""
