"""These modules decide what each column holds and what it is used for."""
