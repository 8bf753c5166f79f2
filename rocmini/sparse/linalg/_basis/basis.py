"""Vectors that are made nearly orthonormal as they come, with no wait for the host.

Each new vector costs two kernels, which each read the earlier ones once. They record how it was
made and how far from orthonormal the vectors are, and the host corrects its small problem for that.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from rocmini.runtime.arrays import check_size
from rocmini.runtime.declarations import Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._spmv.update import wide_dtype
from rocmini.sparse.linalg._problem.actions import Action

_THREADS, _SUBTRACTING_THREADS = 256, 512
_MOST_OVERLAP = 0.1  # a vector with more of itself along the others is nothing but rounding
_LEAST_SLAB = 2**16  # items of each vector that a rotation moves at once


def _kernel(name: str, dtype: np.dtype, threads: int = _THREADS, **rest: Any) -> Kernel:
    file = f"sparse/linalg/_basis/kernels/{name}.cu"
    return Kernel.of(f"basis_{name}_{dtype.name}", file, threads=threads, T=dtype, **rest)


def _rows(dtype: np.dtype) -> int:
    """The vectors whose sums one thread holds."""
    return 4 if dtype.kind == "c" else 8


@functools.cache
def plan_project(dtype: np.dtype, wave: int) -> Kernel:
    wide, rows = wide_dtype(dtype), _rows(dtype)
    lds = Struct.of("Sums", by_wave=Repeated(Repeated(wide, _THREADS // wave), 2 * rows))
    return _kernel("project", dtype, lds=lds, WAVE=wave, ROWS=rows, Wide=wide)


@functools.cache
def plan_subtract(dtype: np.dtype, wave: int) -> Kernel:
    threads, wide, real = _SUBTRACTING_THREADS, wide_dtype(dtype), np.finfo(dtype).dtype
    lds = Struct.of("Sums", by_wave=Repeated(np.dtype(float), threads // wave))
    return _kernel("subtract", dtype, threads, lds=lds, WAVE=wave, Wide=wide, Real=real)


@functools.cache
def plan_combine(dtype: np.dtype, rows: int) -> Kernel:
    return _kernel("combine", dtype, ROWS=rows, ITEMS=4)


class Reading(NamedTuple):
    """Of the first vectors, V. Then `V = Q @ factor` for an orthonormal Q."""

    recipes: np.ndarray  # what became vector j was `V @ recipes[:, j]`, with the gain
    factor: np.ndarray  # upper triangular. It ends before the first vector that is only rounding

    @property
    def sound(self) -> int:
        return len(self.factor)


class Basis:
    """Write a vector to `rows[j]`, then call `orthogonalise(j)`. `weight` defines dot products."""

    def __init__(
        self, executor: Executor, n: int, size: int, dtype: np.dtype, weight: Action | None = None
    ) -> None:
        check_size("the basis", (size, n))
        self.executor, self.n, self.dtype, self._weight = executor, n, dtype, weight
        target, wide = executor.target, wide_dtype(dtype)
        per_line = target.line_bytes // dtype.itemsize
        self._pitch, self._capacity = ceil_div(n, per_line) * per_line, size + 1
        self._vectors = executor.empty((size, self._pitch), dtype)
        self.rows = list(self._vectors[:, :n])
        self._weighted = list(executor.empty((2, n), dtype)) if weight else []
        # Every block of one kernel adds up the shares of all the other's, so both stay few.
        self._blocks = min(ceil_div(n, 2 * _SUBTRACTING_THREADS), 3 * target.compute_units)
        self._parts = min(
            ceil_div(n, 4 * _THREADS), math.isqrt(n) // 4 + 1, 4 * target.compute_units
        )
        self._shares = executor.empty((2 * size, self._parts), wide)
        self._scratch = executor.empty((self._blocks, 4, self._capacity), wide)
        self._records = executor.xp.zeros((size, 2, self._capacity), wide)
        self.settled = 0  # the first vectors, which are orthonormal
        self._project = executor.launcher(plan_project(dtype, target.wave))
        self._subtract = executor.launcher(plan_subtract(dtype, target.wave))

    def _launch(self, count: int, last: int, gain: float) -> None:
        """Dot products of `count` vectors. Subtracts from vector `last`, if it is one of them."""
        pair, factor = [self.rows[count - 1], self.rows[max(0, last - 1)]], np.float64(gain)
        if self._weight:
            for vector, weighted in zip(pair, self._weighted):
                self._weight.apply(vector, weighted)
            pair = self._weighted
        basis, shares = (self._vectors, self._pitch), (self._shares, self._parts)
        blocks = ceil_div(count, _rows(self.dtype)) * self._parts
        self._project(blocks, (*basis, count, self.n, *pair, factor, *shares))
        blocks, n = (self._blocks, self.n) if last < count else (1, 0)
        records = self._records, self._capacity, self.settled, self._scratch
        self._subtract(blocks, (*basis, last, n, factor, *shares, *records))

    def orthogonalise(self, row: int, gain: float = 1) -> None:
        """`gain` should bring the vector near to 1, so that its square is in range."""
        self._launch(row + 1, row, gain)

    def read(self, count: int) -> Reading:
        """Waits for the device. The recipes are not finite if a vector was not."""
        if not count:
            return Reading(np.zeros((0, 0)), np.zeros((0, 0)))
        self._launch(count, count, 1)
        records = self.executor.download(self._records[:count])[:, :, :count]
        recipes, gram = np.triu(records[:, 0].T), records[:, 1].T.copy()
        gram[: self.settled, : self.settled] = np.eye(min(count, self.settled))
        (factorise,) = scipy.linalg.get_lapack_funcs(["potrf"], [gram])
        factor, failed_at = factorise(gram)
        own, whole = (
            part.diagonal().real[: failed_at - 1 if failed_at else count] for part in (factor, gram)
        )
        with np.errstate(all="ignore"):
            is_sound = own * own > (1 - _MOST_OVERLAP**2) * whole
        sound = int(np.append(is_sound, False).argmin())
        return Reading(recipes, factor[:sound, :sound])

    def _combined(self, factors: np.ndarray, start: int, stop: int) -> Array:
        (count, results), n = factors.shape, stop - start
        kernel = plan_combine(self.dtype, rows := 1 if results == 1 else _rows(self.dtype))
        groups, out = ceil_div(results, rows), self.executor.empty((results, n), self.dtype)
        padded = np.zeros((count, groups * rows), self.dtype)
        padded[:, :results] = factors
        arguments = self._pitch, count, n, self.executor.upload(padded), out, results
        blocks = ceil_div(n, 4 * _THREADS) * groups
        self.executor.launch(kernel, blocks, self.rows[0][start:], *arguments)
        return out

    def combined(self, factors: np.ndarray) -> Array:
        """A new array, with a row for each column of `factors`."""
        return self._combined(factors, 0, self.n)

    def rotate(self, factors: np.ndarray, first: int = 0) -> None:
        """Puts those combinations in the rows from `first`, which makes all so far orthonormal."""
        results = factors.shape[1]
        # In slabs, so that the scratch is that of a few vectors.
        slab = max(_LEAST_SLAB, ceil_div(4 * self.n, max(1, results) * _LEAST_SLAB) * _LEAST_SLAB)
        for start in range(0, self.n if results else 0, slab):
            stop = min(self.n, start + slab)
            combinations = self._combined(factors, start, stop)
            self._vectors[first : first + results, start:stop] = combinations
        self._records.fill(0)
        self.settled = first + results
