"""The study's deep baselines, on the training loop that every network shares."""
