"""The four panes of the lab, and the SQL and sessions pages."""
