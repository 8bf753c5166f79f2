"""Chooses the method. Each candidate's cycle is tried, and the first good one is kept."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.primitives.vectors import ramp
from rocmini.runtime.executor import Array
from rocmini.sparse._storage.entries import Csr

from .aggregation import noise_vector
from .coarsening import Coarsening, Space
from .cycle import Level, cycle
from .hierarchy import DENSE_ROWS, Hierarchy, by_aggregation, by_reduction
from .kernel_list import reduction_kernels, system_kernels, trial_kernels
from .nodes import Layout, layout_of
from .reduction import Accuracy
from .survey import check_entries, is_convective, is_dominant_and_hermitian, is_hermitian

_CYCLES, _RATED_CYCLES = 12, 3
_VANISHED = 1e-5  # relative to the first correction. Later ones may be mere rounding
# The rates that are good enough to end the search.
_STEADY, STABLE = 0.75, 1.01
# On closed streamlines with hardly any diffusion, AIR overshoots unless it is very accurate.
# Without lumping its coarse matrices are too stiff, which is slower but safer.
_ATTEMPTS = [
    (Accuracy(1e-2, lumps=True), _STEADY),
    (Accuracy(1e-4, lumps=True), _STEADY),
    (Accuracy(1e-3, lumps=False), STABLE),
    (Accuracy(1e-2, lumps=False), STABLE),
]


class Choice(NamedTuple):
    hierarchy: Hierarchy
    modes: Array
    is_hermitian: bool
    rate: float | None  # what a cycle multiplies the error by; None if it is known to converge


def choose(A: Csr, modes: Array | None, known: list[Coarsening] | None = None) -> Choice:
    """A must be canonical. The `known` coarsenings are kept if their cycle still converges."""
    backend, rows, dtype = A.backend, A.shape[0], A.data.dtype
    if not (is_semidefinite := is_dominant_and_hermitian(A)):
        check_entries(A)
    types, layout = (dtype, A.pattern.indices.dtype), Layout(rows)
    is_symmetric, has_flow = is_semidefinite or is_hermitian(A), False
    if not is_semidefinite and rows > DENSE_ROWS:
        backend.compile_ahead(trial_kernels, *types)
        has_flow = not is_symmetric and is_convective(A)
        # The couplings across a flow cancel too, as those between components do.
        if not has_flow if modes is None else len(modes) > 1:
            layout = layout_of(A)
    if layout.components > 1 or (modes is not None and len(modes) > 1):
        backend.compile_ahead(system_kernels, *types)
    if modes is None and layout.components > 1:
        modes = layout.translations(backend, dtype)
    modes = ramp(backend, rows, dtype, 1, 0)[None] if modes is None else modes
    if rows <= DENSE_ROWS or (is_semidefinite and len(modes) == 1):
        return Choice(by_aggregation(A, Space(modes, None), known), modes, is_symmetric, None)
    space = Space(modes, layout.nodes(backend) if len(modes) > 1 else None)
    best, rate = _best(_candidates(A, space, is_symmetric, has_flow, known))
    return Choice(best, modes, is_symmetric, rate)


def _best(candidates: Iterator[tuple[Hierarchy, float]]) -> tuple[Hierarchy, float]:
    """Smoothing alone seems to converge well at first, so a stalled hierarchy ranks lower."""
    tried: list[tuple[Hierarchy, float]] = []
    for hierarchy, enough in candidates:
        tried.append((hierarchy, _rate(hierarchy.levels)))
        tried = [
            min(tried, key=lambda t: (t[1] > STABLE, t[0].has_stalled and t[1] > _STEADY, t[1]))
        ]
        del hierarchy  # before the next is built
        if tried[0][1] <= enough:
            break
    return tried[0]


def _candidates(
    A: Csr, space: Space, is_symmetric: bool, has_flow: bool, known: list[Coarsening] | None
) -> Iterator[tuple[Hierarchy, float]]:
    """In the order in which they are tried, each with the rate that is good enough for it."""
    is_system = space.nodes is not None
    is_deferred = has_flow and not is_system
    for reused in [] if is_deferred else [None] if known is None else [known, None]:
        yield by_aggregation(A, space, reused), STABLE if is_symmetric or is_system else _STEADY
    if is_system:
        yield by_aggregation(A, space, is_cautious=True), STABLE
    if not is_symmetric:
        A.backend.compile_ahead(reduction_kernels, A.data.dtype, A.pattern.indices.dtype)
        for accuracy, enough in _ATTEMPTS:
            yield by_reduction(A, None if is_system else space.modes[0], accuracy), enough
    if is_deferred:
        yield by_aggregation(A, space), _STEADY


def _rate(levels: list[Level]) -> float:
    """By power iteration. It measures the corrections, which leave out the null space of A."""
    A = levels[0].A
    error, sizes = noise_vector(A.matrix.backend, A.matrix.shape[0], A.matrix.data.dtype), []
    with np.errstate(all="ignore"):
        for _ in range(_CYCLES):
            sizes.append(norm2(correction := cycle(levels, A(1, error))))
            if not math.isfinite(sizes[-1]):
                return math.inf
            if sizes[-1] <= _VANISHED * sizes[0]:
                break
            error = A(1, None, correction, base=error)
    if not sizes[-1]:
        return 0
    count = min(_RATED_CYCLES, len(sizes) - 1)
    return (sizes[-1] / sizes[-1 - count]) ** (1 / count)
