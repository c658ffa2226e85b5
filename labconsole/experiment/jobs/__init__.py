"""A job is one queued run of a model, with all that is needed to execute it."""
