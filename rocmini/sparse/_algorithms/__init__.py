"""Merges, selections and sparse products, on the plain forms `Csr` and `Coo`."""
