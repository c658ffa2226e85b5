"""A supervising process keeps a plan going when a model kills the working process."""
