"""Wrappers that run other libraries' models as learners."""
