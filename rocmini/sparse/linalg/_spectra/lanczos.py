"""The Lanczos and Golub-Kahan processes: expansion, Rayleigh-Ritz, thick restart and locking."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.random import uniform_random
from rocmini.primitives.reductions import norm2
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array
from rocmini.runtime.importing import scipy
from rocmini.sparse.linalg._basis.basis import BasisState, inverse_of_upper
from rocmini.sparse.linalg._basis.on_host import AnyBasis
from rocmini.sparse.linalg._problem.scaling import power_of_two_near, scale_by

ROUNDING = 4  # in eps times the operator's norm: the smallest residual that is asked for

Apply = Callable[[Array, Array], Any]  # `apply(x, out)` writes the product with x to `out`


def arpack_error(message: str) -> Exception:
    return scipy.sparse.linalg.ArpackError(-9999, {-9999: message})


class Breakdown(Exception):
    """A random vector was in the span of the basis. The argument is the size of the basis."""


class Ritz(NamedTuple):
    """The Ritz pairs of the vectors that are not locked, for the scaled operator."""

    values: np.ndarray
    couplings: np.ndarray  # a pair's residual is this multiple of the next basis vector
    vectors: tuple[np.ndarray, ...]  # for each basis, the Ritz vectors' coordinates as columns


class KrylovProcess:
    """Extends its bases in turn: each new vector is an operator's image of the one before.

    `operators[b]` maps into basis b, and `projections[b]` is its matrix in the bases. The first
    basis has `size + 1` vectors. Locked vectors have converged, and serve only for deflation.
    """

    def __init__(
        self, bases: list[AnyBasis], operators: list[Apply], rng: np.random.Generator
    ) -> None:
        self.bases, self._operators, self._rng = bases, operators, rng
        self.size, self.n_locked = len(bases[0].rows) - 1, 0
        self.is_full_space = self.size == bases[0].n  # then a single expansion is exact
        self._wide, self._n_bases = wide_dtype(bases[0].dtype), len(bases)
        self._clear()
        self._newest = 0  # the last vector's number, counted through all the bases in turn
        self._batch = self._n_bases * self.size  # the limit on new vectors between synchronizations
        self._may_be_local = any(basis.favours_local for basis in bases)
        self._to_orthonormal: list[np.ndarray] = []
        first, image = bases[0], bases[-1].rows[1 if len(bases) == 1 else 0]
        first.rows[0][...] = self._random_vector(first)
        operators[-1](first.rows[0], image)
        self.scale = 1 / power_of_two_near(norm2(image) / norm2(first.rows[0]))

    def _random_vector(self, basis: AnyBasis) -> Array:
        return uniform_random(basis.backend, self._rng, basis.n, basis.dtype)

    def _clear(self) -> None:
        self.projections = [np.zeros((len(b.rows), self.size), self._wide) for b in self.bases]

    def _position(self, number: int) -> tuple[AnyBasis, int]:
        return self.bases[number % self._n_bases], number // self._n_bases

    def _insert(self, number: int, vector: Array | None = None) -> None:
        basis, row = self._position(number)
        basis.rows[row][...] = self._random_vector(basis) if vector is None else vector
        basis.orthogonalise(row)
        self._newest = number

    def begin(self, vector: Array | None = None) -> None:
        """Starts a Krylov space orthogonal to the locked vectors, by default from a random one."""
        if vector is not None:
            vector = scale_by(vector, 1 / power_of_two_near(norm2(vector)), vector.dtype)
        self._clear()
        self._insert(self._n_bases * self.n_locked, vector)

    def expand(self, locally: bool = False) -> None:
        """Fills the bases. `locally` uses the short recurrence until that loses orthogonality."""
        last = self._n_bases * self.size
        while True:
            start, stop = self._newest, min(last, self._newest + self._batch)
            for number in range(start + 1, stop + 1):
                source, row_before = self._position(number - 1)
                basis, row = self._position(number)
                self._operators[number % self._n_bases](source.rows[row_before], basis.rows[row])
                # The first may follow a restart, and then has a part along every retained vector.
                is_local = locally and self._may_be_local and number > start + 1
                basis.orthogonalise(row, self.scale, is_local)
            counts = [(stop - b) // self._n_bases + 1 for b in range(self._n_bases)]
            states = [basis.read(count) for basis, count in zip(self.bases, counts)]
            invalid = min(r.n_valid * self._n_bases + b for b, r in enumerate(states))
            # An invalid vector after the batch's first may only have inherited earlier errors.
            is_invariant = invalid == start + 1
            self._project(states, start, min(stop, invalid - 1 + is_invariant), invalid)
            self._may_be_local &= not locally or invalid > stop
            if invalid > last or (is_invariant and invalid == last):
                return
            for basis, coefs in zip(self.bases, self._to_orthonormal):
                first = min(basis.n_orthonormal, len(coefs))
                basis.rotate(coefs[:, first:], first)
            self._newest, self._batch = invalid - 1, 2 * (invalid - start)
            if is_invariant:
                self._insert(invalid)

    def _project(self, states: list[BasisState], start: int, stop: int, invalid: int) -> None:
        """Adds the columns for the vectors after `start`, in orthonormal coordinates."""
        if invalid <= start:
            raise Breakdown(invalid)
        factors = []
        for b, (coefficients, factor) in enumerate(states):
            n_valid = (invalid - 1 - b) // self._n_bases + 1
            rows = np.arange((start - b) // self._n_bases + 1, (stop - b) // self._n_bases + 1)
            if not np.isfinite(coefficients[:, rows]).all():
                raise arpack_error("a product with the matrix gave NaN or infinity")
            self.projections[b][:n_valid, rows - (b == 0)] = coefficients[:n_valid, rows]
            factors.append(factor[:n_valid, :n_valid])
        self._to_orthonormal = [inverse_of_upper(factor) for factor in factors]
        for b, factor in enumerate(factors):
            sources = (stop - b) // self._n_bases + (b > 0)
            block = self.projections[b][: len(factor), :sources]
            block[...] = factor @ block @ self._to_orthonormal[b - 1][:sources, :sources]


class RitzProcess(KrylovProcess, ABC):
    """A process whose projected matrices become diagonal in its Ritz vectors."""

    @abstractmethod
    def ritz(self) -> Ritz: ...

    def coefs(self, ritz: Ritz, chosen: np.ndarray, b: int) -> np.ndarray:
        """The chosen Ritz vectors' coefficients in basis b as stored, which is not orthonormal."""
        return self._to_orthonormal[b][:, self.n_locked : self.size] @ ritz.vectors[b][:, chosen]

    def restart(self, ritz: Ritz, kept: np.ndarray) -> None:
        """A thick restart, from these Ritz vectors and the basis vector of their residuals."""
        for b, basis in enumerate(self.bases):
            coefs = self.coefs(ritz, kept, b)
            coefs = coefs if b else np.hstack([coefs, self._to_orthonormal[0][:, -1:]])
            basis.rotate(coefs, self.n_locked)
        self._clear()
        diagonal = self.n_locked + np.arange(len(kept))
        for projections in self.projections:
            projections[diagonal, diagonal] = ritz.values[kept]
        self.projections[0][self.n_locked + len(kept), diagonal] = ritz.couplings[kept]
        self._newest = self._n_bases * (self.n_locked + len(kept))

    def lock(self, ritz: Ritz, chosen: np.ndarray) -> None:
        """Locks the chosen vectors and drops the rest. The indices count locked vectors first."""
        for b, basis in enumerate(self.bases):
            active = self.coefs(ritz, np.arange(len(ritz.values)), b)
            basis.rotate(np.hstack([np.eye(len(active), self.n_locked), active])[:, chosen])
        self.n_locked = len(chosen)


class Lanczos(RitzProcess):
    """For one basis, and an operator that is Hermitian in that basis's inner product."""

    asymmetry: float | None = None  # of the first projected matrix, relative to its largest entry
    start_filter: Callable[[Array], Array] | None = None  # is applied to every starting vector

    def begin(self, vector: Array | None = None) -> None:
        super().begin(vector)
        if self.start_filter:
            basis = self.bases[0]
            super().begin(self.start_filter(basis.rows[self.n_locked]).astype(basis.dtype))

    def ritz(self) -> Ritz:
        active = slice(self.n_locked, self.size)
        block = self.projections[0][active, active]
        if self.asymmetry is None:
            self.asymmetry = float(abs(block - block.conj().T).max() / (abs(block).max() or 1))
        values, vectors = np.linalg.eigh(block, "L")
        return Ritz(values, self.projections[0][-1, active] @ vectors, (vectors,))


class Bidiagonalisation(RitzProcess):
    """For the right vectors and the left ones, and the operators `A.H` and `A`."""

    def ritz(self) -> Ritz:
        active = slice(self.n_locked, self.size)
        block = self.projections[1][active, active]
        left, values, right = scipy.linalg.svd(block, lapack_driver="gesvd", check_finite=False)
        return Ritz(values, self.projections[0][-1, active] @ left, (right.conj().T, left))


class SmallestTriplets(Bidiagonalisation):
    """For the smallest singular values. It locks a zero vector as the left vector of a value of 0.

    The true one is outside the range of A, which the left basis never leaves.
    """

    def ritz(self) -> Ritz:
        values, couplings, vectors = super().ritz()
        is_null = values <= ROUNDING * np.finfo(self.bases[0].dtype).eps * values[0]
        return Ritz(np.where(is_null, 0, values), np.where(is_null, 0, couplings), vectors)

    def lock(self, ritz: Ritz, chosen: np.ndarray) -> None:
        right, left = ritz.vectors
        super().lock(ritz._replace(vectors=(right, left * (ritz.values > 0))), chosen)
