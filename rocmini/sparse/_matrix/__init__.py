"""SciPy's matrix methods, written once for every format."""
