"""These modules decide what the options leave open about a user's file, or ask."""
