"""Krylov methods as fused kernels, with a module and a kernel file for each."""
