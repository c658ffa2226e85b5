"""These modules find the table that a dataset's name refers to."""
