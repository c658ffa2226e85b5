"""The user picks datasets, models and options here."""
