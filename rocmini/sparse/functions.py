"""Tests of a matrix's class, transposes by name, and files."""

from typing import Any

import scipy.sparse

from rocmini.runtime.dispatch import default_place
from rocmini.runtime.integers import as_integers

from ._matrix.matrix import SparseMatrix
from ._matrix.operands import as_matrix


def issparse(x: Any) -> bool:
    """Whether x is one of rocmini's matrices. As with CuPy's test, SciPy's do not count."""
    return isinstance(x, SparseMatrix)


def isspmatrix(x: Any) -> bool:
    """Whether x is one of rocmini's `*_matrix` classes."""
    return issparse(x) and x._is_matrix


def isspmatrix_csr(x: Any) -> bool:
    return isspmatrix(x) and x.format == "csr"


def isspmatrix_csc(x: Any) -> bool:
    return isspmatrix(x) and x.format == "csc"


def isspmatrix_coo(x: Any) -> bool:
    return isspmatrix(x) and x.format == "coo"


def isspmatrix_ell(x: Any) -> bool:
    return isspmatrix(x) and x.format == "ell"


def _in_a_format_that_rocmini_lacks(x: Any) -> bool:
    """False for every matrix of rocmini."""
    return False


isspmatrix_bsr = isspmatrix_dia = isspmatrix_dok = isspmatrix_lil = _in_a_format_that_rocmini_lacks


def matrix_transpose(A: Any) -> Any:
    return A.mT


def permute_dims(A: Any, axes: Any = None, copy: bool = False) -> Any:
    """As in SciPy, a real transpose is COO."""
    given = tuple(reversed(range(A.ndim))) if axes is None else as_integers("axes", axes)
    order = [axis + A.ndim if axis < 0 else axis for axis in given]
    if sorted(order) != list(range(A.ndim)):
        raise ValueError(f"axes must name each axis of shape {A.shape} once; got {axes!r}")
    return A.T.tocoo(copy) if order[0] else A.copy() if copy else A


def swapaxes(A: Any, axis1: int, axis2: int) -> Any:
    if not all(-A.ndim <= axis < A.ndim for axis in (axis1, axis2)):
        raise ValueError(f"axes {axis1} and {axis2} must both be axes of shape {A.shape}")
    return permute_dims(A, copy=True) if (axis1 - axis2) % A.ndim else A.copy()


def save_npz(file: Any, matrix: Any, compressed: bool = True) -> None:
    """Writes SciPy's format. ELL is saved as CSR."""
    on_host = matrix if scipy.sparse.issparse(matrix) else getattr(matrix, "get", lambda: None)()
    if not scipy.sparse.issparse(on_host):
        raise TypeError(f"matrix must be sparse; got {type(matrix).__name__}")
    scipy.sparse.save_npz(file, on_host, compressed)


def load_npz(file: Any, *, device: str | None = None) -> Any:
    """Reads SciPy's format. DIA and BSR matrices become CSR."""
    return as_matrix(default_place(device), scipy.sparse.load_npz(file))
