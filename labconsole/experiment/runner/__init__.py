"""The runner turns a plan into jobs, and works through them in a thread."""
