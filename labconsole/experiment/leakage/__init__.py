"""The audit measures what a final model reveals about the rows that it was trained on."""
