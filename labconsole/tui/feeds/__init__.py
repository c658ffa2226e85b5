"""Where the panes get their events: a runner, or a file."""
