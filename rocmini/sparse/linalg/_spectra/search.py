"""Restarts a process until it has locked the wanted values, each as often as it occurs.

One Krylov space holds one vector for each distinct value. So when the wanted ones have converged
they are locked, and a new space is started beside them, until one finds nothing better.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .processes import Process, Ritz

_ROUNDING = 4  # eps times the operator's norm: the least residual that is asked for
_LOOSEST = 0.01  # a looser tolerance would make all values tie
_CERTAINTY = 0.01  # a runner-up settles it once its residual is this much of its distance
_GRADE = 1e-3  # in a graded spectrum, a value so far below the largest awaits a space without that
_KEPT_SHARES = 0.3, 0.5, 0.7, 0.4, 0.6  # of the spare room. Equal restarts can fall into a cycle

Score = Callable[[np.ndarray], np.ndarray]


class Budget(int):
    """A `maxiter` at whose end the estimates so far are the answer, as in CuPy."""


class Wanted(NamedTuple):
    ends: list[tuple[Score, int]]  # so many values with the highest of this score
    tol: float
    most_restarts: int
    is_graded: bool = False  # small values are known as exactly as large ones, as after a shift

    @classmethod
    def of(cls, which: str, k: int, tol: float, most_restarts: int) -> "Wanted":
        scores = {"LM": np.abs, "SM": lambda v: -np.abs(v), "LA": np.positive, "SA": np.negative}
        both = [(np.positive, k - k // 2), (np.negative, k // 2)]
        ends = both if which == "BE" else [(scores[which], k)]
        tol = min(tol, _LOOSEST)
        return cls([end for end in ends if end[1]], tol, most_restarts)  # type: ignore[misc]

    def best(self, values: np.ndarray, handicaps: np.ndarray | float = 0) -> np.ndarray:
        chosen = np.zeros(0, int)
        for score, count in self.ends:
            order = np.argsort(handicaps - score(values), kind="stable")
            chosen = np.append(chosen, order[~np.isin(order, chosen)][:count])
        return chosen

    def ranked(self, values: np.ndarray) -> np.ndarray:
        """From the ends inwards."""
        ranks = [np.argsort(np.argsort(-score(values))) for score, _ in self.ends]
        return np.argsort(np.minimum.reduce(ranks), kind="stable")


class _Verdict(NamedTuple):
    fresh: np.ndarray  # the Ritz values that this space should add
    has_converged: np.ndarray  # for every Ritz value
    is_settled: bool


def _judged(wanted: Wanted, locked: np.ndarray, ritz: Ritz, eps: float, room: int) -> _Verdict:
    sizes, errors = abs(ritz.values), abs(ritz.couplings)
    norm = sizes.max() if wanted.is_graded else max(sizes.max(), abs(locked).max(initial=0))
    bounds = np.maximum(wanted.tol * sizes, _ROUNDING * eps * norm)
    # A value that only ties with a locked one does not take its place.
    values = np.append(locked, ritz.values)
    best = wanted.best(values, np.append(0 * locked, 4 * bounds))
    fresh = best[best >= len(locked)] - len(locked)
    if wanted.is_graded and (is_large := sizes[fresh] >= _GRADE * norm).any():
        fresh = fresh[is_large]
    if fresh.size:
        return _Verdict(fresh[:room], errors <= bounds, (errors <= bounds)[fresh[:room]].all())
    is_settled = True
    for score, _ in wanted.ends:
        next_best = score(ritz.values).argmax()
        distance = abs(score(locked) - score(ritz.values)[next_best]).min()
        is_settled &= errors[next_best] <= max(bounds[next_best], _CERTAINTY * distance)
    return _Verdict(fresh, errors <= bounds, is_settled)


def search(process: Process, wanted: Wanted, start: object) -> tuple[np.ndarray, bool]:
    """The values of the vectors that are left locked, and whether they are all that was wanted."""
    eps, locked, restarts = float(np.finfo(process.bases[0].dtype).eps), np.zeros(0), 0
    while process.locked < process.size:
        process.begin(start)
        start, earlier, free = None, restarts, process.size - process.locked
        while True:
            process.fill(locally=restarts > 0 and not wanted.is_graded)
            ritz, restarts = process.ritz(), restarts + 1
            room = free if process.is_whole else free - 2
            fresh, has_converged, is_settled = _judged(wanted, locked, ritz, eps, room)
            # A look for further copies ends once it has taken as long as the search did.
            is_late = not fresh.size and restarts > 2 * earlier + 1
            if is_settled or is_late or restarts >= wanted.most_restarts:
                break
            needed = max(fresh.size, len(wanted.ends))
            count = needed + int(_KEPT_SHARES[restarts % len(_KEPT_SHARES)] * (free - 1 - needed))
            order = wanted.ranked(ritz.values)
            process.restart(ritz, np.append(fresh, order[~np.isin(order, fresh)])[:count])
        if not fresh.size:
            break
        values = np.append(locked, ritz.values)
        known = np.append(np.arange(len(locked)), len(locked) + fresh[has_converged[fresh]])
        estimates = not is_settled and isinstance(wanted.most_restarts, Budget)
        known = np.arange(len(values)) if estimates else known
        chosen = known[wanted.best(values[known])]
        process.lock(ritz, chosen)
        locked = values[chosen]
        if not is_settled:
            return locked, estimates
    return locked, True
