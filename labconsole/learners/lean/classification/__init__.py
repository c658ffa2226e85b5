"""The parts of imlp-lean that predict classes."""
