"""An estimate says how long a plan will take, from a short timing of each model."""
