"""CuPy's side of fusion: the tape, the ways onto it, and the barrier that runs it."""
