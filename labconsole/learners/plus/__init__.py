"""imlp-plus: an incremental network that rehearses from clusters."""
