"""Predicates on a matrix's class and format."""

from typing import TypeGuard

from ._matrix.host_formats import HostFormat
from ._matrix.matrix import SparseMatrix
from ._matrix.snapshot import Snapshot
from .base import Sparse, spmatrix


def issparse(x: object) -> TypeGuard[Sparse]:
    """Whether x is one of rocmini's matrices, or a snapshot of one.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        As with CuPy's test, SciPy's matrices do not count.
    """
    return isinstance(x, SparseMatrix | Snapshot | HostFormat)


def isspmatrix(x: object) -> TypeGuard[spmatrix]:
    """Whether x is one of rocmini's ``*_matrix`` classes.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        False for a ``*_array``.
    """
    return isinstance(x, spmatrix)


def isspmatrix_csr(x: object) -> bool:
    """Whether x is rocmini's `csr_matrix`.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        False for a `csr_array`.
    """
    return isspmatrix(x) and x.format == "csr"


def isspmatrix_csc(x: object) -> bool:
    """Whether x is rocmini's `csc_matrix`.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        False for a `csc_array`.
    """
    return isspmatrix(x) and x.format == "csc"


def isspmatrix_coo(x: object) -> bool:
    """Whether x is rocmini's `coo_matrix`.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        False for a `coo_array`.
    """
    return isspmatrix(x) and x.format == "coo"


def isspmatrix_ell(x: object) -> bool:
    """Whether x is rocmini's `ell_matrix`.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        False for an `ell_array`.
    """
    return isspmatrix(x) and x.format == "ell"


def isspmatrix_bsr(x: object) -> bool:
    """Whether x is a BSR matrix of rocmini.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        Always false: rocmini has no such format.
    """
    return False


def isspmatrix_dia(x: object) -> bool:
    """Whether x is a DIA matrix of rocmini.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        Always false: rocmini has no such format.
    """
    return False


def isspmatrix_dok(x: object) -> bool:
    """Whether x is rocmini's `dok_matrix`.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        False for a `dok_array`.
    """
    return isspmatrix(x) and x.format == "dok"


def isspmatrix_lil(x: object) -> bool:
    """Whether x is rocmini's `lil_matrix`.

    Parameters
    ----------
    x : object
        Any object.

    Returns
    -------
    bool
        False for a `lil_array`.
    """
    return isspmatrix(x) and x.format == "lil"
