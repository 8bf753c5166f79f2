"""Iterates LOBPCG until it has converged, and to the wanted eigenvalues."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rocmini.primitives.random import uniform_random
from rocmini.runtime.executor import Array

from .subspace import Pencil, Subspace

_SMALL = 0.01  # a residual is small at this fraction of the eigenvalues, or of a gap between them
_MIN_ITERATIONS = 300  # allowed for the check for a missed eigenvalue
_REFRESH = 100  # iterations between recomputations of the products
_DENSE_RATIO = 5  # with fewer rows for each vector, the first subspace is the whole space

Report = Callable[[np.ndarray, np.ndarray], object]  # takes the values and the residuals' norms


class BlockResult(NamedTuple):
    values: np.ndarray
    vectors: Array  # as rows
    warning: str | None


def _iterate(
    space: Subspace, bound: Callable[[Subspace], float], max_steps: int, report: Report | None
) -> float:
    """Returns the largest residual, from fresh products."""
    steps = 0
    while True:
        norms = space.residual_norms()
        if report:
            report(space.values, norms)
        active = np.flatnonzero(norms > bound(space))
        if active.size and steps < max_steps and space.step(active):
            if not (steps := steps + 1) % _REFRESH:
                space.refresh()
        elif space.is_fresh:
            return float(norms.max())
        else:
            space.refresh()


def _default_tol(space: Subspace) -> float:
    """SciPy's default grows with n and ignores A's scale, so that a random X can meet it."""
    eps, n = float(np.finfo(space.vectors.dtype).eps), space.vectors.shape[1]
    small = _SMALL * abs(space.values).max() * space.weighted_length
    rounding = eps ** (2 / 3) * space.length / space.pencil.scale
    return min(n * max(eps, 1e-15) ** 0.5, max(small, rounding))


def _find_missed(
    space: Subspace, tol: float, steps: int, rng: np.random.Generator
) -> tuple[Array | None, bool]:
    """Returns any orthogonal vector whose value beats the worst, and whether that is conclusive."""
    pencil, Y, worst = space.pencil, space.vectors_and_constraints, space.values[-1]
    guess = uniform_random(pencil.A.backend, rng, Y.shape[1], Y.dtype)[None]
    tol *= 2 * math.sqrt(space.k)  # the errors of the vectors that it is orthogonal to

    def lead(other: Subspace) -> float:
        return pencil.sign * (worst - other.values[0]) * other.weighted_length

    def bound(other: Subspace) -> float:
        return math.inf if lead(other) > tol else max(tol, -_SMALL * lead(other))

    error = _iterate(other := Subspace(pencil, Y, guess, 1, rng), bound, steps, None)
    return other.vectors if lead(other) > tol else None, error <= bound(other)


def extreme_pairs(
    pencil: Pencil, Y: Array, X: Array, tol: float | None, max_steps: int, report: Report
) -> BlockResult:
    """LOBPCG never leaves an invariant subspace that holds X, so a random start checks others."""
    rng, (k, n) = np.random.default_rng(0), X.shape
    if n - len(Y) < _DENSE_RATIO * k:
        space = Subspace(pencil, Y, X, n, rng)
        space.refresh()  # the whole space may be only nearly orthonormal
        report(space.values, space.residual_norms())
        return BlockResult(space.values, space.vectors, None)
    bound = _default_tol if tol is None else lambda _: tol
    while True:
        space = Subspace(pencil, Y, X, k, rng)
        error, warning = _iterate(space, bound, max_steps, report), None
        if error > bound(space):
            warning = (
                f"lobpcg has not converged: a residual is {error:.1e}, and the tolerance is "
                f"{bound(space):.1e}; raise maxiter, or give tol or M"
            )
            return BlockResult(space.values, space.vectors, warning)
        better, is_decided = _find_missed(space, bound(space), max(_MIN_ITERATIONS, max_steps), rng)
        if better is None:
            warning = "lobpcg has converged, but may have missed a wanted eigenvalue; raise maxiter"
            return BlockResult(space.values, space.vectors, None if is_decided else warning)
        X = space.vectors.copy()
        X[-1] = better[0]
