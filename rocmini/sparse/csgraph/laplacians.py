"""The Laplacian of a graph."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rocmini.primitives.reductions import any_true, min_max
from rocmini.runtime.declarations import I64
from rocmini.runtime.executor import Array, ArrayLike
from rocmini.sparse._matrix.assembly import SparseLike, stored_dtype
from rocmini.sparse._matrix.matrix import from_csr
from rocmini.sparse._matrix.operands import as_matrix, is_any_sparse, is_array_class
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse.linalg import aslinearoperator

from ._graphs import checked_graph


def laplacian(
    csgraph: SparseLike | ArrayLike,
    normed: bool = False,
    return_diag: bool = False,
    use_out_degree: bool = False,
    *,
    copy: bool = True,
    form: str = "array",
    dtype: DTypeLike | None = None,
    symmetrized: bool = False,
) -> Any:
    """The Laplacian ``D - A`` of a graph, computed on the graph's device. It synchronizes.

    Parameters
    ----------
    csgraph : sparse matrix or array_like
        The square matrix of the edges' weights. Its diagonal is ignored.
    normed : bool
        Whether to divide the rows and columns by the square roots of the degrees.
    return_diag : bool
        Whether to return the degrees, or if `normed` their roots, with 1 for an isolated node.
    use_out_degree : bool
        Whether a degree is the sum of a row, and not of a column.
    copy : bool
        Ignored. The graph is never modified.
    form : {"array", "function", "lo"}
        Whether to return a matrix, a function that multiplies by it, or a ``LinearOperator``.
    dtype : dtype, optional
        The default is the graph's. Integers become float64 if `normed`, and int64 if their own
        type cannot hold the result.
    symmetrized : bool
        Whether to use ``A + A.conj().T`` as the graph.

    Returns
    -------
    L : sparse matrix, array, function or LinearOperator
        The matrix is COO if `csgraph` is sparse, and otherwise dense.
    diag : array
        Only with `return_diag`.

    Examples
    --------
    >>> print(sparse.csgraph.laplacian(sparse.csr_array([[0, 2], [2, 0]])).toarray())
    [[ 2 -2]
     [-2  2]]
    """
    if form not in ("array", "function", "lo"):
        raise ValueError(f"Invalid form: {form!r}; it must be 'array', 'function' or 'lo'")
    dtype = None if dtype is None else stored_dtype("dtype", dtype)
    backend, graph = checked_graph(csgraph)
    with backend.scope():
        given = as_matrix(backend, graph).tocsr()
        is_integer = given.dtype.kind in "biu"
        A = given.astype(float if normed else I64) if is_integer else given
        L, diag = _laplacian(A + A.conj().T if symmetrized else A, normed, int(use_out_degree))
        if dtype is None:
            dtype = given.dtype if L.data.dtype == I64 and _fits(L, given.dtype) else L.data.dtype
        is_matrix = is_any_sparse(csgraph) and not is_array_class(csgraph)
        keeps_fractions = form != "array" and normed and dtype.kind in "biu"
        result = from_csr(L if keeps_fractions else L.astype(dtype), False, is_matrix)
        if form == "array":
            result = result.tocoo() if is_any_sparse(graph) else result.toarray()
        else:
            result = aslinearoperator(result) if form == "lo" else result.__matmul__
        return (result, diag.astype(dtype)) if return_diag else result


def _laplacian(A: Any, normed: bool, axis: int) -> tuple[Csr, Array]:
    backend, stored = A._backend(), A._csr().summed()
    _, _, row, column, *_ = stored.triplets()
    edges = stored.where(row != column)
    diagonal = degrees = from_csr(edges, False, False).sum(axis=axis).astype(A.dtype)
    if normed:
        if A.dtype.kind != "c" and any_true(backend, degrees < 0):
            raise ValueError("csgraph has a node of negative degree, so it cannot be normed")
        _, weights, row, column, *_ = edges.triplets()
        diagonal = (degrees != 0).astype(A.dtype)
        degrees = backend.xp.sqrt(degrees + (1 - diagonal))
        edges = edges._replace(data=weights / degrees[row] / degrees[column])
    L = from_csr(Csr.diagonal(backend, diagonal), False, False) - from_csr(edges, False, False)
    return L._csr(), degrees


def _fits(L: Csr, dtype: np.dtype) -> bool:
    if dtype.kind != "i":
        return False
    low, high = min_max(L.backend, L.data) if L.data.size else (0, 0)
    return np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max
