"""What imlp-plus and imlp-lean keep in place of rows: column scales and clusters."""
