"""How cumulative energy grows along a stream."""
