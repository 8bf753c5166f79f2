"""What SciPy's arguments mean: a complex transform along each axis, with its hooks."""
