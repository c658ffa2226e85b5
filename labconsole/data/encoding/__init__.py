"""These modules turn columns into the features that a model takes."""
