"""The user watches and checks the meter here."""
