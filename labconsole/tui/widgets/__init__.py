"""These small widgets are cheap to redraw, and never read text as markup."""
