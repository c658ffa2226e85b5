"""What is known of each built-in model without importing it. Each file has a tuple `MODELS`."""
