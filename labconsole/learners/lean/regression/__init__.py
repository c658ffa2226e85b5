"""imlp-lean for a numeric target. Its parts all work on the standardised target."""
