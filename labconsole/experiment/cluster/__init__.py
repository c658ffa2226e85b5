"""These modules spread runs and trials over Dask distributed, which is an optional extra."""
