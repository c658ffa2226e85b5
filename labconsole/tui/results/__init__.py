"""The user reads results, warnings and advice here."""
