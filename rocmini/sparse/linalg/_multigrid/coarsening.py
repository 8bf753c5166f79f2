"""One level of smoothed aggregation: its patterns, which are chosen once, and their values."""

from typing import NamedTuple

from rocmini.primitives.vectors import ramp, take
from rocmini.runtime.executor import Array, Backend
from rocmini.sparse._algorithms.known_product import count_products, product_on, product_pattern
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse._storage.structures import CsrPattern

from .aggregation import aggregates_of, aggregates_of_rows
from .nodes import Nodes
from .prolongation import Filter, jacobi_step, tentative_prolongator
from .strength import strong_entries, strong_nodes

_STALLED = 0.8  # a coarse level with a larger fraction of the rows is not worth having
_PRODUCTS_PER_ENTRY = 16  # for each mode; meshes take 2 to 6, and graphs with hubs far more
_SMALL_PRODUCT = 2**20
_SYSTEM_GROWTH = 2  # in entries, from one level to the next; a thin solid needs this once


class Patterns(NamedTuple):
    """The sparsity patterns of the prolongator P, its adjoint R, `A @ P` and `R @ A @ P`."""

    P: CsrPattern
    R: CsrPattern
    order: Array  # where each entry of R is in P
    AP: CsrPattern
    coarse: CsrPattern


class Coarsening(NamedTuple):
    tentative: Csr
    is_smoothed: bool  # it is not if that would fill the coarse matrix in
    filter: Filter | None  # a system has none, since it would spoil all the modes but one
    patterns: Patterns

    def galerkin(self, A: Csr, scales: Array, weights: Array) -> tuple[Csr, Csr, Csr]:
        """Returns P, R and the Galerkin coarse matrix, for these values of A."""
        P, is_smoothed, filter, patterns = self
        if is_smoothed:
            step = filter.jacobi_step(A, scales) if filter else jacobi_step(A, weights)
            P = product_on(patterns.P, step, P)
            del step
        R = Csr(A.backend, take(A.backend, P.data, patterns.order).conj(), patterns.R)
        return P, R, product_on(patterns.coarse, R, product_on(patterns.AP, A, P))


class Space(NamedTuple):
    """A level's near-nullspace modes, as rows, and for a system its nodes."""

    modes: Array
    nodes: Nodes | None
    is_coarse: bool = False


def coarsening_of(A: Csr, scales: Array, space: Space) -> tuple[Coarsening, Space] | None:
    """Also returns the coarse level's space. It is None if coarsening stalls."""
    backend, (modes, nodes, is_coarse) = A.backend, space
    if nodes:
        graph, filter = A, None
        group, count = aggregates_of(strong_nodes(A, scales, nodes, is_coarse))
        group = aggregates_of_rows(backend, group, nodes.of_rows, scales)
    else:
        filter = Filter(is_strong := strong_entries(A, scales, modes[0]), modes[0])
        group, count = aggregates_of(graph := A._replace(data=is_strong).where(is_strong))
    T, coarse_modes, columns = tentative_prolongator(backend, group, count, modes)
    if not 0 < T.shape[1] <= _STALLED * A.shape[0]:
        return None
    coarse_nodes = nodes and Nodes.numbered(backend, columns, len(modes), count + 1)
    space = Space(coarse_modes, coarse_nodes, is_coarse=True)
    smoothed = product_pattern(backend, graph.pattern, T.pattern)
    del graph, group  # the products that follow are the peak of memory
    budget = _PRODUCTS_PER_ENTRY * len(modes) * A.data.size + _SMALL_PRODUCT
    patterns = _patterns(backend, A.pattern, smoothed, budget)
    if patterns and patterns.coarse.entries <= A.data.size * (_SYSTEM_GROWTH if nodes else 1):
        return Coarsening(T, True, filter, patterns), space
    patterns = _patterns(backend, A.pattern, T.pattern, budget)
    return patterns and (Coarsening(T, False, None, patterns), space)


def _patterns(backend: Backend, A: CsrPattern, P: CsrPattern, budget: int) -> Patterns | None:
    if count_products(backend, A, P) > budget:
        return None
    _, order, R = Csr(backend, ramp(backend, P.entries, P.indices.dtype, 0, 1), P).transposed()
    AP = product_pattern(backend, A, P)
    if count_products(backend, R, AP) > budget:
        return None
    return Patterns(P, R, order, AP, product_pattern(backend, R, AP))
