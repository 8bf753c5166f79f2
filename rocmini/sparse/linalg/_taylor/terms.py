"""The terms of the Taylor series of `exp(h * (A - shift)) @ B`, and their sizes."""

import functools
from typing import NamedTuple

import numpy as np

from rocmini.primitives.reduce import Reduce
from rocmini.primitives.reductions import real_parts
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.spec import Kernel
from rocmini.sparse._matrix.matrix import SparseMatrix
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse.linalg._problem.actions import Action
from rocmini.sparse.linalg._problem.row_products import (
    BLOCK_COLUMNS,
    has_hubs,
    lanes_for,
    row_grid,
    row_kernel,
)

# NaN wins a comparison. A repeated term does no harm.
PEAKS = Reduce(
    "column_peaks",
    "raw R blocks, int64 width, int64 size",
    "raw R peaks",
    load="return blocks[r / width * size + i * width + r % width]",
    map="item < 0 ? -item : item",
    combine="(a < b) | (b != b) ? b : a",
    finish="peaks[r] = total",
    rounds=4,
)


@functools.cache
def plan_term(value: np.dtype, dtype: np.dtype, index: np.dtype, columns: int = 1) -> Kernel:
    return row_kernel("taylor_term", "_taylor/kernels/term.cu", value, dtype, index, columns)


def column_peaks(backend: Backend, blocks: Array) -> np.ndarray:
    """For blocks in C order, the largest real or imaginary part of each column. It synchronizes."""
    (count, rows, columns), parts = blocks.shape, real_parts(blocks)
    width = parts.size // (count * rows)
    if isinstance(backend, Executor):
        peaks, sizes = backend.empty(count * width, parts.dtype), (width, rows * width)
        PEAKS(backend, parts.dtype, peaks.size, rows, parts, *map(np.int64, sizes), peaks)
        peaks = backend.download(peaks)
    else:
        peaks = abs(parts.reshape(count, rows, width)).max(axis=1)
    return peaks.reshape(count, columns, -1).max(axis=2).astype(float)


class Generator(NamedTuple):
    """The operator, and its entries if a term's kernel can multiply by them itself."""

    action: Action
    matrix: Csr | None = None

    @classmethod
    def of(cls, A: Action) -> "Generator":
        """It may sort the entries, so every series of a call shares the result."""
        backend = A.backend
        if not (
            isinstance(backend, Executor) and A.is_native and isinstance(A.operator, SparseMatrix)
        ):
            return cls(A)
        data = (matrix := A.operator._csr()).data
        if not data.size or has_hubs(backend, matrix):
            return cls(A)
        data = backend.xp.ascontiguousarray(data, data.dtype if data.dtype.kind in "fc" else float)
        return cls(A, matrix._replace(data=data))


class Series:
    """Holds the partial sum and the last two terms, for blocks of one shape."""

    def __init__(
        self, generator: Generator, shift: complex, shape: tuple[int, int], dtype: np.dtype
    ) -> None:
        (self._A, matrix), self.shift, backend = generator, shift, generator.action.backend
        self._blocks = backend.empty((3, *shape), dtype)
        *self._terms, self.total = self._blocks
        self._product = backend.empty(shape, dtype) if matrix is None else None
        if not isinstance(backend, Executor):
            return
        if matrix is None:
            value, index, arrays, lanes = dtype, I32, (None,) * 3, 1
        else:
            value, index = matrix.data.dtype, matrix.pattern.indices.dtype
            arrays = matrix.data, *matrix.pattern.arrays
            lanes = lanes_for(matrix, backend.target.wave)
        columns = BLOCK_COLUMNS if shape[1] > 1 else 1
        self._grid, lane_bits = row_grid(*shape, columns, lanes)
        self._kernel = plan_term(value, dtype, index, columns)
        self._fixed = *arrays, *shape, lane_bits

    def begin(self, B: Array, h: float) -> None:
        """B is in C order, and is not written."""
        self._h, self._last, self._base, self.degree = h, B, B, 0

    def extend(self, degree: int) -> np.ndarray:
        """Adds terms up to this degree. Returns the peaks of the last two, and of the sum."""
        A, backend, product = self._A, self._A.backend, self._product
        shift = np.float64(self.shift.real), np.float64(self.shift.imag)
        while self.degree < degree:
            self.degree += 1
            x, term, step = self._last, self._terms[self.degree % 2], self._h / self.degree
            if product is not None and x.shape[1] > 1:
                A.apply_to_block(x, product)
            elif product is not None:
                A.apply(x[:, 0], product[:, 0])
            if isinstance(backend, Executor):
                vectors = x, product, self._base, term, self.total
                backend.launch(
                    self._kernel, self._grid, *vectors, np.float64(step), *shift, *self._fixed
                )
            else:
                np.multiply(product - self.shift * x, step, out=term)
                np.add(self._base, term, out=self.total)
            self._last, self._base = term, self.total
        return column_peaks(backend, self._blocks)[[(degree + 1) % 2, degree % 2, 2]]
