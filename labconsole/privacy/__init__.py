"""These modules keep secrets, machines' names and folders' names out of files that are shared."""
