"""Products of sparse matrices with dense vectors and blocks, in CSR, ELL and sliced ELL."""
