"""Each file drives one kind of meter, and is imported only when that meter is opened."""
