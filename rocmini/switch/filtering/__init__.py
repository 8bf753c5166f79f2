"""New bodies for CuPy's time-domain filters and image filters."""
