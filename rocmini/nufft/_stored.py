"""Spreading and interpolation by a stored sparse matrix, for when a point touches few cells."""

import math
from collections.abc import Iterator

import numpy as np

from rocmini.runtime.executor import Array, Backend
from rocmini.sparse import csr_array
from rocmini.sparse.engine import Csr, from_csr, multiply_into

from ._gridding import Gridding

MAX_TAPS, MAX_ENTRIES = 64, 2**26


def _weights(backend: Backend, gridding: Gridding, points: Array, real: np.dtype) -> Csr:
    """The interpolation matrix, with a row for each point."""
    xp, count, (kernel, cells) = backend.xp, len(points), gridding
    index = np.int32 if math.prod(cells) < 2**31 else np.int64
    data, columns = xp.ones((count, 1), real), xp.zeros((count, 1), index)
    for axis, length in enumerate(cells):
        first, offsets = gridding.locate(xp, points, axis, real)
        along = (first[:, None] + xp.arange(kernel.width, dtype=index)) % length
        shape = count, kernel.width ** (axis + 1)
        data = (data[:, :, None] * kernel.weights(xp, offsets)[:, None]).reshape(shape)
        columns = (columns[:, :, None] * length + along[:, None]).reshape(shape)
    indptr = xp.arange(0, data.size + 1, gridding.taps)
    return Csr.of(backend, data.ravel(), columns.ravel(), indptr, math.prod(cells), None)


class StoredMatrix:
    """Holds the matrix and its transpose. Grids and samples have a row for each transform."""

    INTERLEAVES = True  # the grids of a batch, so that a weight's factors are neighbours

    def __init__(self, backend: Backend, gridding: Gridding, points: Array, real: np.dtype) -> None:
        weights = _weights(backend, gridding, points, real)
        self._matrices: list[csr_array] = [
            from_csr(matrix, False, False) for matrix in (weights, weights.transposed())
        ]

    def interpolate(self, grids: Array, samples: Array) -> None:
        multiply_into(self._matrices[0], grids.T, samples.T)

    def spread(self, samples: Array, grids: Array) -> None:
        multiply_into(self._matrices[1], samples.T, grids.T)


class BlockwiseMatrix:
    """For the host, over `MAX_ENTRIES`: each call rebuilds the matrix in blocks of rows."""

    INTERLEAVES = True

    def __init__(self, backend: Backend, gridding: Gridding, points: Array, real: np.dtype) -> None:
        self._backend, self._gridding, self._points, self._real = backend, gridding, points, real

    def _parts(self) -> Iterator[tuple[slice, Array]]:
        step = max(1, MAX_ENTRIES // 4 // self._gridding.taps)
        for first in range(0, len(self._points), step):
            points = self._points[part := slice(first, first + step)]
            yield part, _weights(self._backend, self._gridding, points, self._real).to_scipy()

    def interpolate(self, grids: Array, samples: Array) -> None:
        for part, matrix in self._parts():
            samples[:, part] = (matrix @ grids.T).T

    def spread(self, samples: Array, grids: Array) -> None:
        grids[...] = 0
        for part, matrix in self._parts():
            grids += samples[:, part] @ matrix
