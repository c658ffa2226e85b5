"""What the commands do, by subject. `runs.pause` in `keys.py` is the runs controller's `pause`."""
