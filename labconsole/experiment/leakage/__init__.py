"""The audit of what a final model gives away about the rows that it was trained on."""
