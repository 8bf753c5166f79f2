"""Low-synchronization Gram-Schmidt: builds a nearly orthonormal basis without the host.

Each new vector costs two kernels, which each read the earlier vectors once. They record its
coefficients and the Gram matrix, with which the host later corrects the projected problem.

A vector may therefore be orthogonalised locally, against only the last two. The Gram matrix then
comes from one pass at the end; if it is ill-conditioned, the caller orthogonalises fully again.

For related methods see "Low synchronization GMRES algorithms", arXiv:1809.05805.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from rocmini.runtime.arrays import check_size, wide_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse.linalg._problem.actions import Action

from .blocks import (
    GRAM_THREADS,
    THREADS,
    TILE_COLUMNS,
    basis_kernel,
    combine_rows,
    gram_parts,
    plan_combine,
    plan_gram,
    tile_rows,
)

_SUBTRACTING_THREADS = 512
_NEIGHBOURS = 2  # as in Lanczos's recurrence
_MIN_LOCAL_BYTES = 2**23  # a smaller basis is read in about the time of a launch
MAX_OVERLAP = 0.1  # a vector with a larger part along the others has lost orthogonality


@functools.cache
def plan_project(dtype: np.dtype, wave: int) -> Kernel:
    wide, rows = wide_dtype(dtype), tile_rows(dtype)
    lds = Struct.of("Sums", by_wave=Repeated(Repeated(wide, THREADS // wave), 2 * rows))
    return basis_kernel("project", dtype, lds=lds, WAVE=wave, ROWS=rows, Wide=wide)


@functools.cache
def plan_subtract(dtype: np.dtype, wave: int) -> Kernel:
    threads, wide, real = _SUBTRACTING_THREADS, wide_dtype(dtype), np.finfo(dtype).dtype
    lds = Struct.of("Sums", by_wave=Repeated(np.dtype(float), threads // wave))
    return basis_kernel("subtract", dtype, threads, lds=lds, WAVE=wave, Wide=wide, Real=real)


def basis_kernels(dtype: np.dtype, target: Target) -> list[Kernel]:
    """Those that every basis needs, besides the first."""
    return [plan_subtract(dtype, target.wave), plan_combine(dtype, 1)]


def inverse_of_upper(upper: np.ndarray) -> np.ndarray:
    return scipy.linalg.get_lapack_funcs("trtri", [upper])(upper)[0] if upper.size else upper


class BasisState(NamedTuple):
    """Describes the first basis vectors V, with `V = Q @ factor` for an orthonormal Q."""

    coefficients: np.ndarray  # the scaled input for vector j was `V @ coefficients[:, j]`
    factor: np.ndarray  # the Gram matrix's Cholesky factor, up to the first loss of orthogonality

    @property
    def n_valid(self) -> int:
        return len(self.factor)


class Basis:
    """Write a vector to `rows[j]`, then `orthogonalise(j)`. `weight` defines the inner product."""

    def __init__(
        self, executor: Executor, n: int, size: int, dtype: np.dtype, weight: Action | None = None
    ) -> None:
        check_size("the basis", (size, n))
        self.backend, self.n, self.dtype, self._weight = executor, n, dtype, weight
        target, wide = executor.target, wide_dtype(dtype)
        per_line = target.line_bytes // dtype.itemsize
        self._pitch, self._capacity = ceil_div(n, per_line) * per_line, size + 1
        self._vectors = executor.empty((size, self._pitch), dtype)
        self.rows = list(self._vectors[:, :n])
        self._weighted = list(executor.empty((2, n), dtype)) if weight else []
        # Each block of `subtract` adds up the partial sums of all of `project`'s, so both are few.
        units = target.compute_units
        self._blocks = min(ceil_div(n, 2 * _SUBTRACTING_THREADS), 3 * units)
        self._parts = min(ceil_div(n, 4 * THREADS), math.isqrt(n) // 4 + 1, 4 * units)
        self._partials = executor.empty((2 * size, self._parts), wide)
        self._scratch = executor.empty((self._blocks, 4, self._capacity), wide)
        self._records = executor.xp.zeros((size, 2, self._capacity), wide)
        self.n_orthonormal = 0  # leading vectors that are known to be orthonormal
        self.favours_local = weight is None and self._vectors.nbytes >= _MIN_LOCAL_BYTES
        self._has_gaps = False  # the recorded Gram matrix lacks some entries
        executor.compile_ahead(basis_kernels, dtype)
        self._project = executor.launcher(plan_project(dtype, target.wave))
        self._subtract = executor.launcher(plan_subtract(dtype, target.wave))

    def _launch(self, first: int, count: int, last: int, scale: float) -> None:
        """Takes dot products of vectors `first:count`, and orthogonalises `last` if it is one."""
        pair, factor = [self.rows[count - 1], self.rows[max(0, last - 1)]], np.float64(scale)
        if self._weight:
            for vector, weighted in zip(pair, self._weighted):
                self._weight.apply(vector, weighted)
            pair = self._weighted
        some = self.rows[first], self._pitch, count - first
        partials = self._partials, self._parts
        blocks = ceil_div(count - first, tile_rows(self.dtype)) * self._parts
        self._project(blocks, (*some, self.n, *pair, factor, *partials))
        blocks, n = (self._blocks, self.n) if last < count else (1, 0)
        records = self._records, self._capacity, self.n_orthonormal, self._scratch
        vectors = self._vectors, self._pitch, first, last, n
        self._subtract(blocks, (*vectors, factor, *partials, *records))

    def orthogonalise(self, row: int, scale: float = 1, locally: bool = False) -> None:
        """`scale` should bring the vector's norm near 1, so that its square is in range.

        `locally` allows no weight, and needs a `read` before the next call without it.
        """
        first = max(0, row - _NEIGHBOURS) if locally else 0
        self._has_gaps |= first > 0
        self._launch(first, row + 1, row, scale)

    def _compute_gram(self, count: int) -> None:
        """Records the Gram matrix, except among the vectors known to be orthonormal."""
        executor, rows, wave = self.backend, tile_rows(self.dtype), self.backend.target.wave
        strips = range(self.n_orthonormal, count, TILE_COLUMNS)
        tiles = sum(ceil_div(min(column + TILE_COLUMNS, count), rows) for column in strips)
        waves, dots = GRAM_THREADS // wave, tiles * rows * TILE_COLUMNS
        parts = gram_parts(self.n, tiles, executor.target)
        kernel = plan_gram(self.dtype, wave)
        partials = executor.empty(dots * parts, self._partials.dtype)
        vectors = self._vectors, self._pitch, self.n_orthonormal, count, self.n
        shared = *vectors, tiles, parts, partials
        executor.launch(kernel, ceil_div(tiles * parts, waves), *shared, None, 0)
        executor.launch(kernel, ceil_div(dots, waves), *shared, self._records, self._capacity)

    def read(self, count: int, max_overlap: float = MAX_OVERLAP) -> BasisState:
        """Downloads the state, which synchronizes. A non-finite vector shows in its coefficients.

        A vector is invalid if over `max_overlap` of its norm lies in the span of the earlier ones.
        """
        if not count:
            return BasisState(np.zeros((0, 0)), np.zeros((0, 0)))
        if self._has_gaps:
            self._compute_gram(count)
        else:
            self._launch(0, count, count, 1)
        self._has_gaps = False
        records = self.backend.download(self._records[:count])[:, :, :count]
        coefficients, gram = records[:, 0].T, records[:, 1].T
        np.fill_diagonal(gram[: self.n_orthonormal], 1)
        factor, failed_at = scipy.linalg.get_lapack_funcs("potrf", [gram])(gram)
        sizes = zip(factor.diagonal().real.tolist(), gram.diagonal().real.tolist())
        is_valid = [pivot * pivot > (1 - max_overlap**2) * square for pivot, square in sizes]
        n_valid = [*is_valid[: failed_at - 1 if failed_at else count], False].index(False)
        return BasisState(coefficients, factor[:n_valid, :n_valid])

    def combine(self, coefs: np.ndarray) -> Array:
        """Linear combinations of the vectors: a new array with a row for each column of `coefs`."""
        out = self.backend.empty((coefs.shape[1], self.n), self.dtype)
        combine_rows(self.backend, self._vectors, coefs, out)
        return out

    def rotate(self, coefs: np.ndarray, first: int = 0) -> None:
        """Stores orthonormal combinations in the rows from `first`, after orthonormal ones."""
        self.n_orthonormal = first + coefs.shape[1]
        rows = self._vectors[first : self.n_orthonormal, : self.n]
        combine_rows(self.backend, self._vectors, coefs, rows, in_place=True)
        self._records.fill(0)
