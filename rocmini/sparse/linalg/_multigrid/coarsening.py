"""From one level to the next: the patterns, which are chosen once, and the values on them."""

from typing import NamedTuple

from rocmini.primitives.vectors import ramp, take
from rocmini.runtime.executor import Array, Backend
from rocmini.sparse._algorithms.known_product import count_products, product_on, product_pattern
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse._storage.structures import CsrPattern

from .aggregation import aggregates_of
from .prolongation import Filter, tentative_prolongator
from .strength import strong_entries

_STALLED = 0.8  # a coarse level with a larger fraction of the rows is not worth having
_PRODUCTS_PER_ENTRY = 16  # for each mode; meshes take 2 to 6, and graphs with hubs far more
_SMALL_PRODUCT = 2**20


class Patterns(NamedTuple):
    """The sparsity patterns of the prolongator P, its adjoint R, `A @ P` and `R @ A @ P`."""

    P: CsrPattern
    R: CsrPattern
    order: Array  # where each entry of R is in P
    AP: CsrPattern
    coarse: CsrPattern


class Coarsening(NamedTuple):
    tentative: Csr
    filter: Filter | None  # None if smoothing would fill the coarse matrix in
    patterns: Patterns

    def galerkin(self, A: Csr, scales: Array) -> tuple[Csr, Csr, Csr]:
        """Returns P, R and the Galerkin coarse matrix, for these values of A."""
        P, patterns = self.tentative, self.patterns
        if self.filter is not None:
            P = product_on(patterns.P, self.filter.jacobi_step(A, scales), P)
        R = Csr(A.backend, take(A.backend, P.data, patterns.order).conj(), patterns.R)
        return P, R, product_on(patterns.coarse, R, product_on(patterns.AP, A, P))


def coarsening_of(A: Csr, scales: Array, modes: Array) -> tuple[Coarsening, Array] | None:
    """Returns the coarsening and the coarse near-nullspace modes, or None if coarsening stalls."""
    backend, is_strong = A.backend, strong_entries(A, scales, modes)
    graph = A._replace(data=is_strong).where(is_strong)
    T, coarse_modes = tentative_prolongator(backend, *aggregates_of(graph), modes)
    if not 0 < T.shape[1] <= _STALLED * A.shape[0]:
        return None
    is_system = len(modes) > 1  # filtering its weak connections would spoil all the modes but one
    smoothed = product_pattern(backend, (A if is_system else graph).pattern, T.pattern)
    del graph  # the products that follow are the peak of memory
    budget = _PRODUCTS_PER_ENTRY * len(modes) * A.data.size + _SMALL_PRODUCT
    patterns = _patterns(backend, A.pattern, smoothed, budget)
    if patterns and patterns.coarse.entries <= A.data.size:
        used = backend.xp.ones_like(is_strong) if is_system else is_strong
        return Coarsening(T, Filter(used, modes[0]), patterns), coarse_modes
    patterns = _patterns(backend, A.pattern, T.pattern, budget)
    return patterns and (Coarsening(T, None, patterns), coarse_modes)


def _patterns(backend: Backend, A: CsrPattern, P: CsrPattern, budget: int) -> Patterns | None:
    if count_products(backend, A, P) > budget:
        return None
    _, order, R = Csr(backend, ramp(backend, P.entries, P.indices.dtype, 0, 1), P).transposed()
    AP = product_pattern(backend, A, P)
    if count_products(backend, R, AP) > budget:
        return None
    return Patterns(P, R, order, AP, product_pattern(backend, R, AP))
