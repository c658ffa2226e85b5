"""Small widgets that are cheap to redraw and never read text as markup."""
