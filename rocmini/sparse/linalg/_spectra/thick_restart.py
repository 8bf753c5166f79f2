"""Restarts a Lanczos process until it has locked the wanted values, with their multiplicities.

A Krylov space holds one vector for each distinct eigenvalue. So converged wanted pairs are locked,
and a new space is started orthogonal to them, until one finds no further wanted value. That also
finds the eigenvectors that the caller's starting vector is orthogonal to.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .lanczos import ROUNDING, Ritz, RitzProcess

_MAX_TOL = 0.01  # a looser tolerance would make all values tie
GAP_RATIO = 0.01  # the next value is ruled out once its residual is this fraction of its gap
WARM_GAP_RATIO = 1e-4  # the same after the caller's v0, which may have missed any eigenvector
_GRADE = 1e-3  # in a graded spectrum, a value this far below the largest waits until that is locked
_SLOWDOWN, _EXTRA_RESTARTS = 3, 300  # what double precision may take, relative to single
KEPT_FRACTIONS = 0.3, 0.5, 0.7, 0.4, 0.6  # of the spare vectors; a fixed one can stagnate

Score = Callable[[np.ndarray], np.ndarray]


class PrecisionTooLow(Exception):
    """A wanted value is too small, relative to the operator's norm, for this precision."""


class Wanted(NamedTuple):
    ends: list[tuple[Score, int]]  # for each end of the spectrum: a score to maximise, and a count
    tol: float
    max_restarts: int
    is_graded: bool = False  # small values are as accurate as large ones, as with shift-invert
    is_by_magnitude: bool = False
    is_interior: bool = False  # the wanted values may be surrounded by others
    min_digits: float = 0  # `PrecisionTooLow` is raised if rounding leaves a value fewer
    coarse_eps: float = 0  # a lower precision's eps, which is accepted if convergence is far slower

    @classmethod
    def of(cls, which: str, k: int, tol: float, max_restarts: int) -> "Wanted":
        scores = {"LM": np.abs, "SM": lambda v: -np.abs(v), "LA": np.positive, "SA": np.negative}
        scores |= {"LR": np.real, "SR": lambda v: -v.real, "LI": np.imag, "SI": lambda v: -v.imag}
        both = [(np.positive, k - k // 2), (np.negative, k // 2)]
        ends = both if which == "BE" else [(scores[which], k)]
        ends = [end for end in ends if end[1]]
        return cls(ends, min(tol, _MAX_TOL), max_restarts, is_by_magnitude=which[1] == "M")  # type: ignore[arg-type]

    def best(self, values: np.ndarray, penalties: np.ndarray | float = 0) -> np.ndarray:
        chosen = np.zeros(0, int)
        for score, count in self.ends:
            order = np.argsort(penalties - score(values), kind="stable")
            chosen = np.append(chosen, order[~np.isin(order, chosen)][:count])
        return chosen

    def ranked(self, values: np.ndarray) -> np.ndarray:
        """The indices of the values, from the wanted ends of the spectrum inwards."""
        ranks = [np.argsort(np.argsort(-score(values))) for score, _ in self.ends]
        return np.argsort(np.minimum.reduce(ranks), kind="stable")


class LockedPairs(NamedTuple):
    """The values of the locked vectors. If the restarts ran out, they are the best estimates."""

    values: np.ndarray
    has_converged: np.ndarray  # for each value
    is_complete: bool  # all have converged, and no wanted value was missed
    others: np.ndarray  # the Ritz values of the last, deflated space
    eps: float  # the machine epsilon of the convergence test


class _Convergence(NamedTuple):
    new: np.ndarray  # the indices of the Ritz values that should be locked
    monitored: np.ndarray  # those, or if there are none, the best of the unwanted ones
    has_converged: np.ndarray  # for every Ritz value
    is_decided: bool


def _test_convergence(
    wanted: Wanted, locked: np.ndarray, ritz: Ritz, eps: float, room: int, gap_ratio: float
) -> _Convergence:
    sizes, errors = abs(ritz.values), abs(ritz.couplings)
    norm = sizes.max() if wanted.is_graded else max(sizes.max(), abs(locked).max(initial=0))
    bounds = np.maximum(wanted.tol * sizes, ROUNDING * eps * norm)
    # A value that only ties with a locked one does not replace it.
    values = np.append(locked, ritz.values)
    best = wanted.best(values, np.append(0 * locked, 4 * bounds))
    new = best[best >= len(locked)] - len(locked)
    digits = wanted.min_digits
    if digits and (sizes[new] < ROUNDING * eps * norm * 10**digits).any():
        raise PrecisionTooLow
    if wanted.is_graded and (is_large := sizes[new] >= _GRADE * norm).any():
        new = new[is_large]
    if new.size:
        new = new[:room]
        return _Convergence(new, new, errors <= bounds, (errors <= bounds)[new].all())
    # By magnitude, the values of one sign may converge long before a wanted one of the other.
    is_negative, monitored, is_decided = (ritz.values < 0) & wanted.is_by_magnitude, [], True
    for score, _ in wanted.ends:
        for side in filter(len, map(np.flatnonzero, (is_negative, ~is_negative))):
            monitored.append(next_best := side[score(ritz.values[side]).argmax()])
            distance = abs(score(locked) - score(ritz.values[next_best])).min()
            is_decided &= errors[next_best] <= max(bounds[next_best], gap_ratio * distance)
    return _Convergence(new, np.array(monitored), errors <= bounds, is_decided)


def restart_until_converged(process: RitzProcess, wanted: Wanted, start: object) -> LockedPairs:
    """Each check for a missed value may take as many restarts as all the wanted ones together."""
    eps, locked, spent = float(np.finfo(process.bases[0].dtype).eps), np.zeros(0), 0
    gap_ratio, restarts = GAP_RATIO if start is None else WARM_GAP_RATIO, 0
    has_converged, is_decided, others = np.zeros(0, bool), True, np.zeros(0)
    while is_decided and process.n_locked < process.size:
        process.begin(start)
        start, checks, free = None, 0, process.size - process.n_locked
        deadline = math.inf
        while True:
            process.expand(locally=restarts > 0 and not wanted.is_graded)
            ritz, restarts = process.ritz(), restarts + 1
            room = free if process.is_full_space else free - 2
            test = _test_convergence(wanted, locked, ritz, eps, room, gap_ratio)
            if eps < wanted.coarse_eps and not test.is_decided:
                coarse = _test_convergence(wanted, locked, ritz, wanted.coarse_eps, room, gap_ratio)
                if coarse.is_decided:
                    deadline = min(deadline, _SLOWDOWN * restarts + _EXTRA_RESTARTS)
                    if restarts >= deadline or max(spent, checks) + 1 >= wanted.max_restarts:
                        eps, test = wanted.coarse_eps, coarse
            new, monitored, is_decided = test.new, test.monitored, bool(test.is_decided)
            spent, checks = (spent + 1, checks) if new.size else (spent, checks + 1)
            if is_decided or (spent if new.size else checks) >= wanted.max_restarts:
                break
            needed = max(monitored.size, len(wanted.ends))
            fraction = KEPT_FRACTIONS[restarts % len(KEPT_FRACTIONS)]
            count = needed + int(fraction * (free - 1 - needed))
            order = wanted.ranked(ritz.values)
            process.restart(ritz, np.append(monitored, order[~np.isin(order, monitored)])[:count])
        if not new.size:
            others = ritz.values
            break
        values = np.append(locked, ritz.values)
        known = np.append(np.arange(len(locked)), len(locked) + new)
        known = known if is_decided else np.arange(len(values))
        chosen = known[wanted.best(values[known])]
        process.lock(ritz, chosen)
        locked = values[chosen]
        has_converged = np.append(has_converged, test.has_converged)[chosen]
    return LockedPairs(locked, has_converged, is_decided, others, eps)
