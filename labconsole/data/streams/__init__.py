"""These modules order the rows and cut them into segments and a test set."""
