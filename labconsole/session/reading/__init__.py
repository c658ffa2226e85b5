"""Readers query and replay a copy of a session, and never change the file."""
