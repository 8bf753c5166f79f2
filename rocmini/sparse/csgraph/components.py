"""The connected components of a graph."""

from typing import Any

import numpy as np

from rocmini.runtime.executor import ArrayLike, Executor
from rocmini.runtime.importing import scipy
from rocmini.sparse._matrix.assembly import SparseLike
from rocmini.sparse._matrix.operands import as_matrix, is_any_sparse
from rocmini.sparse._storage.entries import Coo

from ._graphs import checked_graph
from ._hooking import weak_components

_MAX_NODES = 2**31 - 1  # the labels are int32, as SciPy's are


def connected_components(
    csgraph: SparseLike | ArrayLike,
    directed: bool = True,
    connection: str = "weak",
    return_labels: bool = True,
) -> Any:
    """The connected components of a graph, with SciPy's labels.

    Weak components are found on the graph's device, with a few synchronizations. Strong ones are
    found by SciPy on the host. The result is the same on every run.

    Parameters
    ----------
    csgraph : sparse matrix or array_like
        Square. Each stored entry of a sparse matrix is an edge, even if it is zero. In a dense
        array, an entry is an edge unless it is zero, infinite, NaN or masked.
    directed : bool
        If false, every edge leads both ways.
    connection : {"weak", "strong"}
        In a strong component, a path leads from each node to every other. A weak component
        ignores the directions of the edges.
    return_labels : bool
        Whether to return the labels.

    Returns
    -------
    n_components : int
        The number of components.
    labels : array of int32
        Each node's component, on the graph's device. Weak components are numbered in the order of
        their first nodes.

    Examples
    --------
    >>> A = sparse.coo_array(([1, 1], ([0, 3], [2, 1])), shape=(5, 5))
    >>> print(*sparse.csgraph.connected_components(A))
    3 [0 1 0 1 2]
    """
    if (connection := str(connection).lower()) not in ("weak", "strong"):
        raise ValueError(f"connection must be 'weak' or 'strong'; got {connection!r}")
    if isinstance(csgraph, np.ma.MaskedArray):
        csgraph = ~np.ma.getmaskarray(csgraph)
    backend, graph = checked_graph(csgraph)
    if (n := graph.shape[0]) > _MAX_NODES:
        raise ValueError(f"csgraph has {n} nodes; the limit is 2**31 - 1")
    connection = connection if directed else "weak"
    with backend.scope():
        if not is_any_sparse(graph):
            graph = (graph != 0) & backend.xp.isfinite(graph)
        edges = as_matrix(backend, graph)._coo()
        if getattr(graph, "format", None) == "bsr":  # whose zeros only fill up its blocks
            edges = edges.where(edges.data != 0)
        if not n:
            count, labels = 0, backend.empty(0, np.int32)
        elif isinstance(backend, Executor) and connection == "weak":
            count, labels = weak_components(backend, n, edges.row, edges.col)
        else:
            count, labels = _on_host(edges, connection)
    return (count, labels) if return_labels else count


def _on_host(edges: Coo, connection: str) -> tuple[int, Any]:
    """The conversion merges repeated edges, on which SciPy's strong components go wrong."""
    coordinates = edges.backend.download(edges.row), edges.backend.download(edges.col)
    graph = scipy.sparse.csr_array((np.ones(edges.row.size), coordinates), edges.shape)
    count, labels = scipy.sparse.csgraph.connected_components(graph, connection=connection)
    return int(count), edges.backend.upload(labels)
