"""Eigenvalue and singular value problems, as processes on an executor's kernels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse.linalg

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._spmv.update import wide_dtype
from rocmini.sparse.linalg._basis.basis import Basis, inverse_of_upper
from rocmini.sparse.linalg._problem.actions import Action
from rocmini.sparse.linalg._problem.tolerances import noise, norm_of, power_of_two_near, times

from .processes import Apply, Bidiagonalisation, Exhausted, Lanczos, failure
from .search import Wanted, search
from .transforms import Transformed

_BAD_WEIGHT = "M is not positive definite, has too low a rank, or holds NaN or infinity"


class Request(NamedTuple):
    executor: Executor
    dtype: np.dtype
    k: int
    ncv: int | None
    wanted: Wanted
    start: Array | None
    rng: np.random.Generator

    def basis_size(self, n: int) -> int:
        """With room beside the k vectors to look for further copies of their values."""
        return min(
            n, max(2 * self.k, self.k + 24) if self.ncv is None else max(self.ncv, self.k + 6)
        )


class Found(NamedTuple):
    """In rising order of the values. Fewer than were wanted, unless it `has_converged`."""

    values: np.ndarray
    has_converged: bool
    vectors: list[Callable[[], Array]]  # each makes one side's vectors, as rows

    def error(self, request: Request, *partial: Array) -> Exception:
        message = (
            f"No convergence ({request.wanted.most_restarts} iterations, "
            f"{len(self.values)}/{request.k} eigenvectors converged)"
        )
        return scipy.sparse.linalg.ArpackNoConvergence(message, *partial)


def _in_order(values: np.ndarray, has_converged: bool, bases: list[Basis]) -> Found:
    order = np.argsort(values, kind="stable")
    factors = np.eye(len(order))[:, order]
    return Found(values[order], has_converged, [lambda b=b: b.combined(factors) for b in bases])  # type: ignore[misc]


def _lanczos(request: Request, n: int, problem: Transformed, rank: int | None = None) -> Lanczos:
    size = rank or request.basis_size(n)
    basis = Basis(request.executor, n, size + 1, request.dtype, problem.weight)
    process = Lanczos([basis], [problem.operator], request.rng)
    process.is_whole |= bool(rank)
    return process


def eigenpairs(request: Request, n: int, problem: Transformed, rank: int | None = None) -> Found:
    """`rank` is that of the weight, once it has proved too low for the basis."""
    process = _lanczos(request, n, problem, rank)
    try:
        values, has_converged = search(process, request.wanted, request.start)
    except Exhausted as end:
        if rank or not problem.may_be_singular or end.args[0] < request.k:
            raise failure(_BAD_WEIGHT) from None
        return eigenpairs(request, n, problem, end.args[0])
    (basis,) = process.bases
    eps, gain = np.finfo(request.dtype).eps, process.gain
    if problem.may_be_singular and len(values):
        # Purifying values that are small for the operator loses digits, so it must be needed.
        if abs(values).max() > 1 or not _worst_residual(process, problem, values) <= 1000 * eps:
            values = _purified(basis, problem.operator, values, gain)
        # An indefinite weight ends a space as one of low rank does.
        if rank and not _worst_residual(process, problem, values) <= eps**0.5 * abs(values).max():
            raise failure(_BAD_WEIGHT)
    with np.errstate(all="ignore"):
        return _in_order(problem.restored(values / gain), has_converged, [basis])


def _worst_residual(process: Lanczos, problem: Transformed, values: np.ndarray) -> float:
    """In the plain norm, which sees the weight's null space too. The values have the gain."""
    rows, errors = process.bases[0].rows, []
    for value, vector in zip((values / process.gain).tolist(), rows):
        problem.operator(vector, rows[-1])
        errors.append(norm_of(rows[-1] - value * vector) * process.gain / norm_of(vector))
    return max(errors)


def _purified(basis: Basis, operator: Apply, values: np.ndarray, gain: float) -> np.ndarray:
    """The process cannot see parts in its weight's null space. One more product removes them.

    That magnifies errors along the vectors of larger values, so those go first and are taken off.
    """
    order, count = np.argsort(-abs(values), kind="stable"), len(values)
    basis.rotate(np.eye(count)[:, order])
    basis.settled = 0
    for j, value in enumerate(values[order]):
        if value:
            operator(basis.rows[j].copy(), basis.rows[j])
        basis.orthogonalise(j, gain / value if value else 1)
    if (reading := basis.read(count)).sound < count:
        raise failure(_BAD_WEIGHT)
    basis.rotate(inverse_of_upper(reading.factor))
    return values[order]


def largest_triplets(request: Request, A: Action) -> Found:
    """Of an A with no more columns than rows. The right vectors come first."""
    (rows, columns), size = A.shape, request.basis_size(A.shape[1])
    right = Basis(request.executor, columns, size + 1, request.dtype)
    left = Basis(request.executor, rows, size, request.dtype)
    process = Bidiagonalisation([right, left], [A.adjoint().apply, A.apply], request.rng)
    values, has_converged = search(process, request.wanted, request.start)
    return _in_order(values / process.gain, has_converged, [right, left])


def _flattest(request: Request, A: Action, gain: float) -> tuple[Basis, np.ndarray, bool]:
    """The lowest eigenvectors of `A.H @ A`, their values, and whether they are all there."""
    adjoint, image = A.adjoint(), request.executor.empty(A.shape[0], request.dtype)

    def normal(x: Array, out: Array) -> None:
        A.apply(x, image)
        adjoint.apply(times(image, gain, request.dtype), out)

    process = _lanczos(request, A.shape[1], Transformed(normal))
    return process.bases[0], *search(process, request.wanted, request.start)


def _settle(request: Request, basis: Basis, j: int, gain: float = 1) -> np.ndarray:
    """Makes row j orthonormal to those before, at random if need be. Returns its coordinates."""
    basis.orthogonalise(j, gain)
    reading = basis.read(j + 1)
    coordinates = reading.factor @ reading.recipes[: reading.sound, j]
    if reading.sound == j:
        basis.rows[j][...] = noise(request.executor, request.rng, basis.n, basis.dtype)
        basis.orthogonalise(j)
        reading = basis.read(j + 1)
    basis.rotate(inverse_of_upper(reading.factor)[:, j:], j)
    return coordinates


def smallest_triplets(request: Request, A: Action) -> Found:
    """From `A.H @ A`, since a bidiagonalisation's left vectors never leave the range of A."""
    (rows, columns), executor, dtype = A.shape, request.executor, request.dtype
    probe = noise(executor, request.rng, columns, dtype)
    gain = 1 / power_of_two_near(norm_of(A(probe)) / norm_of(probe))
    right, squares, has_converged = _flattest(request, A, gain)
    if not (count := len(squares)):
        return Found(squares, False, [lambda: executor.empty((0, columns), dtype)])

    # The values of A on that space are far more exact than the roots of those squares.
    left, small = Basis(executor, rows, count, dtype), np.zeros((count, count), wide_dtype(dtype))
    for j, source in enumerate(np.argsort(-squares)):
        A.apply(right.rows[source], left.rows[j])
        coordinates = _settle(request, left, j, gain)
        small[: len(coordinates), source] = coordinates
    u, values, vh = np.linalg.svd(small)

    def left_vectors() -> Array:
        left.rotate(u)
        # The images of these right vectors are mostly rounding.
        if nulls := int((values < np.finfo(dtype).eps ** 0.5).sum()):
            wanted = request.wanted._replace(ends=[(np.negative, nulls)])
            other = request._replace(k=nulls, wanted=wanted, start=None)
            basis, found, _ = _flattest(other, A.adjoint(), gain)
            for j, vector in zip(range(count - len(found), count), basis.rows):
                left.rows[j][...], left.settled = vector, j
                _settle(request, left, j)
        return left.combined(np.eye(count)[:, ::-1])

    vectors = [lambda: right.combined(vh[::-1].conj().T), left_vectors]
    return Found(values[::-1] / gain, has_converged, vectors)
