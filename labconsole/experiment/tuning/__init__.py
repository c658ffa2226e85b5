"""Hyperparameter searches, and the files that keep their outcome."""
