"""imlp-plus: an incremental ensemble of small networks that rehearses from clusters."""
