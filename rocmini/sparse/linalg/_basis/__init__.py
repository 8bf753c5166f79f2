"""Tall bases of Krylov spaces, for GMRES, Lanczos and bidiagonalisation."""
