"""These general dialogs open over the panes. A feature's own dialogs are in its folder."""
