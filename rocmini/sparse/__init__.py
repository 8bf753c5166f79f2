"""Sparse vectors and matrices behind SciPy's interface, with no vendor library."""

from typing import TYPE_CHECKING

from rocmini.runtime.importing import lazy_names

from . import _numpy_functions  # noqa: F401
from ._common import unsupported
from ._matrix.snapshot import Snapshot
from .axes import matrix_transpose, permute_dims, swapaxes
from .base import sparray, spmatrix
from .building.diagonals import diags, diags_array, eye, eye_array, identity, spdiags
from .building.kronecker import kron, kronsum
from .building.random_matrices import rand, random, random_array
from .building.stacks import block_array, block_diag, bmat, hstack, vstack
from .building.triangles import find, tril, triu
from .coo import coo_array, coo_matrix
from .csr import csc_array, csc_matrix, csr_array, csr_matrix
from .ell import ell_array, ell_matrix
from .ell_conversion import csr2ell, ell2csr, ell_width
from .files import load_npz, save_npz
from .incremental import dok_array, dok_matrix, lil_array, lil_matrix
from .level1 import axpyi, dotci, doti, gthr, gthrz, roti, sctr
from .predicates import (
    issparse,
    isspmatrix,
    isspmatrix_bsr,
    isspmatrix_coo,
    isspmatrix_csc,
    isspmatrix_csr,
    isspmatrix_dia,
    isspmatrix_dok,
    isspmatrix_ell,
    isspmatrix_lil,
)
from .products import spmv

if TYPE_CHECKING:
    from scipy.sparse import SparseEfficiencyWarning, SparseWarning

    from . import csgraph, linalg
else:
    _LAZY = {".": "csgraph linalg", "scipy.sparse": "SparseEfficiencyWarning SparseWarning"}
    __getattr__, __dir__ = lazy_names(__name__, _LAZY, unsupported.refuse_function)

__all__ = [
    "Snapshot", "SparseEfficiencyWarning", "SparseWarning", "axpyi", "block_array", "block_diag",
    "bmat", "coo_array", "coo_matrix", "csc_array", "csc_matrix", "csgraph", "csr2ell", "csr_array",
    "csr_matrix", "diags", "diags_array", "dok_array", "dok_matrix", "dotci", "doti", "ell2csr",
    "ell_array", "ell_matrix", "ell_width", "eye", "eye_array", "find", "gthr", "gthrz", "hstack",
    "identity", "issparse", "isspmatrix", "isspmatrix_bsr", "isspmatrix_coo", "isspmatrix_csc",
    "isspmatrix_csr", "isspmatrix_dia", "isspmatrix_dok", "isspmatrix_ell", "isspmatrix_lil",
    "kron", "kronsum", "lil_array", "lil_matrix", "linalg", "load_npz", "matrix_transpose",
    "permute_dims", "rand", "random", "random_array", "roti", "save_npz", "sctr", "sparray",
    "spdiags", "spmatrix", "spmv", "swapaxes", "tril", "triu", "vstack",
]  # fmt: skip
