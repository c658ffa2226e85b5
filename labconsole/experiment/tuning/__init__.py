"""These modules search hyperparameters, and keep the best in tuning files."""
