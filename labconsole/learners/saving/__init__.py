"""Saved models and checkpoints: writing them, and checking a file before it is trusted."""
