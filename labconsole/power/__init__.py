"""Meters, sampling and integration."""
