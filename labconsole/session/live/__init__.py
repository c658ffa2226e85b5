"""These modules fold a session's events into totals, without running a query."""
