"""Cuts a graph of operations into kernels. Pure: it needs no device."""
