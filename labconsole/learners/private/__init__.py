"""The differentially private networks. docs/differential-privacy.md states their guarantee."""
