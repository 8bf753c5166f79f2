"""Sparse vectors, CSR and ELL matrices, and their products."""

from .csr import csr_array, csr_matrix
from .ell import ell_array, ell_matrix
from .ell_conversion import csr2ell, ell2csr
from .level1 import axpyi, dotci, doti, gthr, gthrz, roti, sctr
from .operator import spmv
from .row_lengths import ell_width

__all__ = [
    "axpyi", "csr2ell", "csr_array", "csr_matrix", "dotci", "doti", "ell2csr", "ell_array",
    "ell_matrix", "ell_width", "gthr", "gthrz", "roti", "sctr", "spmv",
]  # fmt: skip
