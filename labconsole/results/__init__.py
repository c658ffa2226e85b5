"""Runs in, who won out: the one grouping, ranking and summary. It never imports pandas."""
