"""A feed gives the panes their events, from a runner or from a file."""
