"""What the keys do, by subject. `screen.ConsoleScreen` joins them."""
