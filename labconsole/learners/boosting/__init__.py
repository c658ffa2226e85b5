"""Gradient-boosted trees, each through its library's native interface."""
