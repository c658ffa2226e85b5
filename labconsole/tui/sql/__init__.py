"""The user queries sessions here."""
