"""A recording gives every kind of run its meter, its phases and its repeats."""
