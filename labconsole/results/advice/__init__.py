"""Which variant to deploy: a year's energy for training and serving, if it scores well enough."""
