"""This package opens meters, samples them and integrates their power into joules."""
