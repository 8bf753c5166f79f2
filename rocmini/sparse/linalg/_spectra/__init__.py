"""Eigenvalues and singular values, by thick-restart Lanczos and bidiagonalisation."""
