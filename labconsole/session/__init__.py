"""The DuckDB session file: its events, its one writer and its readers."""
