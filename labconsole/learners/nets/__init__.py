"""The one training loop, and the networks that are built on the study's MLP."""
