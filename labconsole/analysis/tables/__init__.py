"""The report's tables: their figures as data frames, and the same laid out for reading."""
