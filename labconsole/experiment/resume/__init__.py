"""These modules work out what a stored session has left to do."""
