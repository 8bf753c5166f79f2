"""Restarts a process until it has locked the wanted values, each as often as it occurs.

One Krylov space holds one vector for each distinct value. So when the wanted ones have converged
they are locked, and a new space is started beside them, until one finds nothing better. That also
finds the values that the caller's starting vector has no part in.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .processes import ROUNDING, Process, Ritz

_LOOSEST = 0.01  # a looser tolerance would make all values tie
_CERTAINTY = 0.01  # a runner-up settles it once its residual is this much of its distance
_WARM_CERTAINTY = 1e-4  # after a start that was not random, and so vouches for nothing
_GRADE = 1e-3  # in a graded spectrum, a value so far below the largest awaits a space without that
_SLOWER, _SPARE_RESTARTS = 3, 300  # what a finer precision may take beyond a coarse one
_KEPT_SHARES = 0.3, 0.5, 0.7, 0.4, 0.6  # of the spare room. Equal restarts can fall into a cycle

Score = Callable[[np.ndarray], np.ndarray]


class Unresolved(Exception):
    """A wanted value is too small beside the operator's norm for this precision."""


class Wanted(NamedTuple):
    ends: list[tuple[Score, int]]  # so many values with the highest of this score
    tol: float
    most_restarts: int
    is_graded: bool = False  # small values are known as exactly as large ones, as after a shift
    is_by_magnitude: bool = False
    fewest_digits: float = 0  # `Unresolved` is raised if rounding leaves a value fewer
    coarse_eps: float = 0  # of a lower precision, which will do if the process's own is far slower

    @classmethod
    def of(cls, which: str, k: int, tol: float, most_restarts: int) -> "Wanted":
        scores = {"LM": np.abs, "SM": lambda v: -np.abs(v), "LA": np.positive, "SA": np.negative}
        both = [(np.positive, k - k // 2), (np.negative, k // 2)]
        ends = both if which == "BE" else [(scores[which], k)]
        ends = [end for end in ends if end[1]]
        return cls(ends, min(tol, _LOOSEST), most_restarts, is_by_magnitude=which[1] == "M")  # type: ignore[arg-type]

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


class Outcome(NamedTuple):
    """Of the vectors that are left locked, which are the best estimates if restarts ran out."""

    values: np.ndarray
    has_converged: np.ndarray  # for each
    is_complete: bool  # all have, and no better value is left
    others: np.ndarray  # the last Ritz values beside them
    eps: float  # of the precision that they were judged by


class _Verdict(NamedTuple):
    fresh: np.ndarray  # the Ritz values that this space should add
    watched: np.ndarray  # those, or else the runners-up
    has_converged: np.ndarray  # for every Ritz value
    is_settled: bool


def _judged(
    wanted: Wanted, locked: np.ndarray, ritz: Ritz, eps: float, room: int, certainty: float
) -> _Verdict:
    sizes, errors = abs(ritz.values), abs(ritz.couplings)
    norm = sizes.max() if wanted.is_graded else max(sizes.max(), abs(locked).max(initial=0))
    bounds = np.maximum(wanted.tol * sizes, ROUNDING * eps * norm)
    # A value that only ties with a locked one does not take its place.
    values = np.append(locked, ritz.values)
    best = wanted.best(values, np.append(0 * locked, 4 * bounds))
    fresh = best[best >= len(locked)] - len(locked)
    digits = wanted.fewest_digits
    if digits and (sizes[fresh] < ROUNDING * eps * norm * 10**digits).any():
        raise Unresolved
    if wanted.is_graded and (is_large := sizes[fresh] >= _GRADE * norm).any():
        fresh = fresh[is_large]
    if fresh.size:
        fresh = fresh[:room]
        return _Verdict(fresh, fresh, errors <= bounds, (errors <= bounds)[fresh].all())
    # By magnitude, the values of one sign may converge long before a better one of the other.
    is_negative, watched, is_settled = (ritz.values < 0) & wanted.is_by_magnitude, [], True
    for score, _ in wanted.ends:
        for side in filter(len, map(np.flatnonzero, (is_negative, ~is_negative))):
            watched.append(next_best := side[score(ritz.values[side]).argmax()])
            distance = abs(score(locked) - score(ritz.values[next_best])).min()
            is_settled &= errors[next_best] <= max(bounds[next_best], certainty * distance)
    return _Verdict(fresh, np.array(watched), errors <= bounds, is_settled)


def search(process: Process, wanted: Wanted, start: object) -> Outcome:
    """Each look for a better value may take as many restarts as all the wanted ones."""
    eps, locked, spent = float(np.finfo(process.bases[0].dtype).eps), np.zeros(0), 0
    certainty, restarts = _CERTAINTY if start is None else _WARM_CERTAINTY, 0
    has_converged, is_settled, others = np.zeros(0, bool), True, np.zeros(0)
    while is_settled and process.locked < process.size:
        process.begin(start)
        start, looks, free = None, 0, process.size - process.locked
        deadline = math.inf
        while True:
            process.fill(locally=restarts > 0 and not wanted.is_graded)
            ritz, restarts = process.ritz(), restarts + 1
            room = free if process.is_whole else free - 2
            verdict = _judged(wanted, locked, ritz, eps, room, certainty)
            if eps < wanted.coarse_eps and not verdict.is_settled:
                coarse = _judged(wanted, locked, ritz, wanted.coarse_eps, room, certainty)
                if coarse.is_settled:
                    deadline = min(deadline, _SLOWER * restarts + _SPARE_RESTARTS)
                    if restarts >= deadline or max(spent, looks) + 1 >= wanted.most_restarts:
                        eps, verdict = wanted.coarse_eps, coarse
            fresh, watched, is_settled = verdict.fresh, verdict.watched, bool(verdict.is_settled)
            spent, looks = (spent + 1, looks) if fresh.size else (spent, looks + 1)
            if is_settled or (spent if fresh.size else looks) >= wanted.most_restarts:
                break
            needed = max(watched.size, len(wanted.ends))
            count = needed + int(_KEPT_SHARES[restarts % len(_KEPT_SHARES)] * (free - 1 - needed))
            order = wanted.ranked(ritz.values)
            process.restart(ritz, np.append(watched, order[~np.isin(order, watched)])[:count])
        if not fresh.size:
            others = ritz.values
            break
        values = np.append(locked, ritz.values)
        known = np.append(np.arange(len(locked)), len(locked) + fresh)
        known = known if is_settled else np.arange(len(values))
        chosen = known[wanted.best(values[known])]
        process.lock(ritz, chosen)
        locked, has_converged = (
            values[chosen],
            np.append(has_converged, verdict.has_converged)[chosen],
        )
    return Outcome(locked, has_converged, is_settled, others, eps)
