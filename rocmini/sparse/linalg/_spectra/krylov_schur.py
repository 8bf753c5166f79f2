"""The Krylov-Schur method, restarted until it has locked the wanted values with their repeats.

As in `thick_restart.py`, a new Krylov space then looks for a wanted value among the rest. What is
locked here is a Schur basis, since the eigenvectors need not be orthogonal.

See Stewart, "A Krylov-Schur algorithm for large eigenproblems", SIAM J. Matrix Anal. Appl., 2001.
"""

from typing import NamedTuple

import numpy as np

from rocmini.runtime.executor import Array

from .lanczos import ROUNDING, KrylovProcess
from .schur import Schur, conditions
from .thick_restart import GAP_RATIO, KEPT_FRACTIONS, WARM_GAP_RATIO, Score, Wanted

# Values on a ring hardly converge, so they cannot be ruled out one by one. But a better one would
# have shown once the products could have magnified it by e to this power.
_EXPOSURE = 40
_SPARE = 6  # vectors that a search needs besides those that it is converging


class Arnoldi(KrylovProcess):
    """The projected matrix is triangular in the locked vectors."""

    @property
    def locked_form(self) -> np.ndarray:
        return self.projections[0][: self.n_locked, : self.n_locked]

    def _clear(self) -> None:
        """It keeps the part among the locked vectors."""
        if not self.n_locked:
            super()._clear()
        self.projections[0][self.n_locked :] = self.projections[0][:, self.n_locked :] = 0

    def schur(self) -> Schur:
        return Schur.of(self.projections[0][self.n_locked : self.size, self.n_locked :])

    def couplings(self, form: Schur) -> np.ndarray:
        """A Schur vector's residual is this multiple of the next basis vector."""
        return self.projections[0][-1, self.n_locked :] @ form.Z

    def _leading(self, form: Schur, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The first Schur vectors' coefficients, and their Schur form with the locked ones."""
        locked, H = self.n_locked, self.projections[0]
        above = H[:locked, locked:] @ form.Z[:, :count]
        T = np.block(
            [[self.locked_form, above], [np.zeros((count, locked)), form.T[:count, :count]]]
        )
        return self._to_orthonormal[0][:, locked : self.size] @ form.Z[:, :count], T

    def truncate(self, form: Schur, count: int) -> None:
        """Restarts from the first Schur vectors, and the basis vector of their residuals."""
        (coefs, T), couplings = self._leading(form, count), self.couplings(form)[:count]
        self.bases[0].rotate(np.hstack([coefs, self._to_orthonormal[0][:, -1:]]), self.n_locked)
        self._clear()
        self._newest = size = len(T)
        self.projections[0][:size, :size] = T
        self.projections[0][size, self.n_locked : size] = couplings

    def lock_best(
        self, form: Schur, count: int, locked: np.ndarray, score: Score, k: int
    ) -> np.ndarray:
        """Locks the k best of the `locked` values and the first new ones, and returns them."""
        coefs, T = self._leading(form, count)
        values = np.append(locked, form.values[:count])
        whole, count = Schur(T, np.eye(len(T), dtype=T.dtype), values).led_by(
            ranked(values, score)[:k]
        )
        coefs = np.hstack([np.eye(len(coefs), self.n_locked), coefs])
        self.bases[0].rotate(coefs @ whole.Z[:, :count])
        self.projections[0][:count, :count], self.n_locked = whole.T[:count, :count], count
        return whole.values[:count]


def ranked(values: np.ndarray, score: Score, penalties: np.ndarray | float = 0) -> np.ndarray:
    """The best first. Ties go to the larger value, and then to the upper one of a pair."""
    return np.lexsort((-values.imag, -abs(values), penalties - score(values)))


class Search(NamedTuple):
    is_complete: bool
    radius: float  # the size of the largest Ritz value so far
    error: float  # the largest residual of a locked vector
    condition: float  # the most that a locked value magnifies an error, in the projected matrices
    others: np.ndarray  # the last Ritz values that were not wanted


def _worst_condition(form: Schur, count: int) -> float:
    values, numbers = conditions(form.T)
    return float(numbers[abs(values - form.values[:count, None]).argmin(axis=1)].max())


def _contenders(values: np.ndarray, wanted: Wanted) -> np.ndarray:
    """The best value. By magnitude, one side of the plane may converge long before the other."""
    order = ranked(values, wanted.ends[0][0])
    is_left = (values.real[order] < 0) & wanted.is_by_magnitude
    return np.concatenate([order[is_left][:1], order[~is_left][:1]])


def search(process: Arnoldi, wanted: Wanted, start: Array | None, checks: bool = True) -> Search:
    """If the restarts run out, the best estimates are locked. `checks` looks for missed values."""
    ((score, k),), eps = wanted.ends, float(np.finfo(process.bases[0].dtype).eps)
    gap_ratio = GAP_RATIO if start is None else WARM_GAP_RATIO
    locked, radius, error, condition, spent = np.zeros(0, complex), 0.0, 0.0, 1.0, 0
    while True:
        process.begin(start)
        start, idle, free = None, 0, process.size - process.n_locked
        exposure, steps = 0.0, free
        while True:
            process.expand()
            form = process.schur()
            radius = max(radius, float(abs(form.values).max()))
            floor = ROUNDING * eps * radius
            # A value that only ties with a locked one does not replace it.
            slack = 4 * np.maximum(wanted.tol * abs(form.values), floor * condition)
            best = ranked(np.append(locked, form.values), score, np.append(0 * locked.real, slack))
            new = best[:k][best[:k] >= len(locked)] - len(locked)
            new = new if process.is_full_space else new[: free - _SPARE]
            watched = new if new.size else _contenders(form.values, wanted)
            form, count = form.led_by(watched)
            values, errors = form.values[:count], abs(process.couplings(form)[:count])
            asked = wanted.tol * abs(values).min()
            if not new.size:
                gaps = score(locked).min() - score(values)
                is_decided = (errors <= np.maximum(max(asked, floor), gap_ratio * gaps)).all()
                exposure += steps * np.log1p(max(0, gaps.min()) / (abs(form.values).max() or 1))
                if is_decided or (exposure >= _EXPOSURE and not wanted.is_interior):
                    return Search(True, radius, error, condition, form.values)
            elif errors.max() <= max(asked, floor):
                found = _worst_condition(form, count)
                if errors.max() <= max(asked / found, floor):
                    error, condition = max(error, errors.max(), floor), max(condition, found)
                    break
            spent, idle = (spent + 1, idle) if new.size else (spent, idle + 1)
            if max(spent, idle) >= wanted.max_restarts:
                if new.size:
                    process.lock_best(form, len(form.T), locked, score, k)
                return Search(False, radius, max(error, floor), condition, form.values)
            fraction = KEPT_FRACTIONS[(spent + idle) % len(KEPT_FRACTIONS)]
            extra = count + ranked(form.values[count:], score)[: int(fraction * (free - 3 - count))]
            form, count = form.led_by(np.append(np.arange(count), extra))
            process.truncate(form, count)
            exposure, steps = 0 if new.size else exposure, free - count
        locked = process.lock_best(form, count, locked, score, k)
        if process.is_full_space or (not checks and len(locked) >= k):
            return Search(True, radius, error, condition, form.values[count:])
