"""Scripts that show the speed, memory and accuracy targets. Run as `python -m benchmarks.NAME`."""
