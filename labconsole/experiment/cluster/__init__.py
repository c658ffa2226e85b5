"""Runs and trials spread over Dask distributed, which is an optional extra."""
