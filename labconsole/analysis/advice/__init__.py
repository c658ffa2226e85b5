"""Which variant to deploy: a year's energy for training and serving, under an accuracy floor."""
