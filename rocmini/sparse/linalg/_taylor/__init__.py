"""The action of a matrix exponential, by steps of a Taylor series."""
