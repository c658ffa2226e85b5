"""These modules look for leaks, a likelier target and signs of an order in time."""
