"""Targets, kernel specs and the executors that run them. Knows nothing of FFTs or matrices."""
