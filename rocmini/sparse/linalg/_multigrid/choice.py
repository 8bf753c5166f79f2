"""Chooses the method. Each candidate's cycle is tried, and the first good one is kept."""

from collections.abc import Iterator
from typing import NamedTuple

from rocmini.primitives.vectors import ramp
from rocmini.runtime.executor import Array
from rocmini.sparse._storage.entries import Csr

from .coarsening import Coarsening, Space
from .convergence import rate_of
from .hierarchy import DENSE_ROWS, Hierarchy, by_aggregation, by_reduction
from .kernel_list import reduction_kernels, system_kernels, trial_kernels
from .nodes import Layout, layout_of
from .reduction import Accuracy
from .survey import check_entries, is_convective, is_dominant_and_hermitian, is_hermitian

# The rates that are good enough to end the search. AIR is the more robust for a strong flow.
_IN_A_FLOW, _STEADY, STABLE = 0.5, 0.75, 1.01
_TOLERANCE = 1e-2  # of AIR
_EARLY = 0.1  # the share of the rows that is left where coarsening stalls
_LEAN = 10  # a complexity, which about doubles with each tenth of that tolerance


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
        if not is_symmetric:
            backend.compile_ahead(reduction_kernels, *types)
    if layout.components > 1 or (modes is not None and len(modes) > 1):
        backend.compile_ahead(system_kernels, *types)
    if modes is None and layout.components > 1:
        modes = layout.translations(backend, dtype)
    modes = ramp(backend, rows, dtype, 1, 0)[None] if modes is None else modes
    if rows <= DENSE_ROWS or (is_semidefinite and len(modes) == 1):
        return Choice(by_aggregation(A, Space(modes, None), known), modes, is_symmetric, None)
    space = Space(modes, layout.nodes(backend) if len(modes) > 1 else None)
    best, rate = _best(_candidates(A, space, is_symmetric, has_flow, known), is_symmetric)
    return Choice(best, modes, is_symmetric, rate)


def _best(
    candidates: Iterator[tuple[Hierarchy, float]], is_symmetric: bool
) -> tuple[Hierarchy, float]:
    def rank(hierarchy: Hierarchy, rate: float) -> tuple[bool, bool, float]:
        """Smoothing alone seems to converge well at first, so a stalled hierarchy ranks lower."""
        return rate > STABLE, hierarchy.has_stalled and rate > _STEADY, rate

    tried: list[tuple[Hierarchy, float]] = []
    for hierarchy, enough in candidates:
        tried.append((hierarchy, rate_of(hierarchy.levels, is_symmetric)))
        tried = [min(tried, key=lambda candidate: rank(*candidate))]
        del hierarchy  # before the next is built
        if tried[0][1] <= enough:
            break
    return tried[0]


def _candidates(
    A: Csr, space: Space, is_symmetric: bool, has_flow: bool, known: list[Coarsening] | None
) -> Iterator[tuple[Hierarchy, float]]:
    """In the order in which they are tried, each with the rate that then ends the search."""
    is_system = space.nodes is not None
    enough = STABLE if is_symmetric or is_system else _IN_A_FLOW if has_flow else _STEADY
    if known is not None:
        yield by_aggregation(A, space, known), enough
    yield by_aggregation(A, space), enough
    if is_system:
        yield by_aggregation(A, space, is_cautious=True), STABLE
    if not is_symmetric:
        yield from _reductions(A, None if is_system else space.modes[0])


def _reductions(A: Csr, mode: Array | None) -> Iterator[tuple[Hierarchy, float]]:
    """On closed streamlines with hardly any diffusion, AIR overshoots unless it is very accurate.

    Without lumping its coarse matrices are too stiff, which is slower but safer.
    """
    yield (first := by_reduction(A, mode, Accuracy(_TOLERANCE, lumps=True))), _STEADY
    if first.has_stalled and first.levels[-1].A.matrix.shape[0] > _EARLY * A.shape[0]:
        return  # it fills in, as on a random graph, and more accuracy would make that worse
    is_lean = sum(level.A.matrix.data.size for level in first.levels) < _LEAN * A.data.size
    tighter = [_TOLERANCE / 100] * is_lean + [_TOLERANCE / 10]
    del first
    yield by_reduction(A, mode, Accuracy(tighter[0], lumps=True)), _STEADY
    for tolerance in (*tighter, _TOLERANCE):
        yield by_reduction(A, mode, Accuracy(tolerance, lumps=False)), STABLE
