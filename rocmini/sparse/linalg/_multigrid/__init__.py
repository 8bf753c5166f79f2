"""Smoothed aggregation: strength, aggregates, prolongators, smoothing and the cycle."""
