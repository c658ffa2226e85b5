"""The user opens, plays back and resumes recordings here."""
