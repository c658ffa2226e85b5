"""A protocol decides which rows a model learns and predicts, and how it is scored."""
