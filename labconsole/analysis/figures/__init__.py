"""The report's pictures, drawn without pyplot so that any thread can make them."""
