"""The user compares two shell commands here."""
