"""A plan says what to run. These modules hold its options, its file format and its variants."""
