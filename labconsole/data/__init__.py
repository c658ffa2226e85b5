"""Datasets: where they come from, and how they become streams of segments."""
