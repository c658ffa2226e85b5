"""Wrappers that run other libraries' classifiers as learners."""
