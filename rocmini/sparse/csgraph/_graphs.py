"""The argument of a graph routine."""

from typing import Any

from rocmini.runtime.executor import Backend
from rocmini.sparse._matrix.snapshot import Snapshot
from rocmini.sparse.linalg.engine import backend_of, checked_operator, is_stored


def checked_graph(csgraph: Any) -> tuple[Backend, Any]:
    """A square matrix, which is dense if it was given so, and the backend that holds it."""
    graph = checked_operator("csgraph", csgraph)
    if not is_stored(graph):
        raise TypeError(f"csgraph must be a matrix with stored entries; got {type(graph).__name__}")
    if graph.shape[0] != graph.shape[1] or getattr(csgraph, "ndim", 2) != 2:
        shape = getattr(csgraph, "shape", graph.shape)
        raise ValueError(f"csgraph must be a square matrix; got shape {shape}")
    return backend_of(graph), graph.tocsr() if isinstance(graph, Snapshot) else graph
