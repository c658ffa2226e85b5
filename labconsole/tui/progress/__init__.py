"""The user starts, pauses and watches runs here."""
