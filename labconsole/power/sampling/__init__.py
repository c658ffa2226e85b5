"""Samplers read a meter in a helper process, check its readings and put them in time order."""
