"""Products with the rows of one band of a matrix, for a group of columns."""

import functools
from typing import NamedTuple

import numpy as np

from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Pointer, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div, ceil_power_of_two, floor_power_of_two
from rocmini.runtime.spec import Kernel, Step

MAX_COLUMNS = 16  # of a group; it is no more than a wave
_THREADS = 256
_BATCH = 4  # entries that a lane has in flight
_THREADS_PER_UNIT = 1024


@functools.cache
def _band(value: np.dtype) -> Struct:
    arrays = {"data": Pointer(value), "indices": Pointer(I32), "indptr": Pointer(I32)}
    numbers = dict.fromkeys(("first", "rows", "lane_bits", "column_bits", "sign"), I64)
    return Struct.of("Band", aligned_to=1, **arrays, **numbers)


@functools.cache
def plan_band_product(value: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"band_product_{value.name}",
        "sparse/linalg/_triangular/kernels/band_product.cu",
        threads=_THREADS,
        lds_bytes=_THREADS // wave * MAX_COLUMNS * wide_dtype(value).itemsize,
        declares=(_band(value),),
        WAVE=wave,
        BATCH=_BATCH,
        MAX_COLUMNS=MAX_COLUMNS,
        Wide=wide_dtype(value),
    )


class Rows(NamedTuple):
    """A range of the rows of a CSR matrix."""

    arrays: tuple[Array, Array, Array]  # the whole matrix's data, indices and indptr
    first: int
    size: int
    entries: int
    longest: int

    @classmethod
    def between(
        cls, arrays: tuple[Array, Array, Array], lengths: np.ndarray, edges: np.ndarray
    ) -> list["Rows"]:
        """`lengths` are those of all the rows, on the host."""
        entries, longest = (fold.reduceat(lengths, edges[:-1]) for fold in (np.add, np.maximum))
        fields = np.array([edges[:-1], np.diff(edges), entries, longest])
        return [cls(arrays, *numbers) for numbers in fields.T.tolist()]

    def _lanes(self, columns: int, target: Target) -> int:
        """More lanes shorten the longest row, and take more rounds of the GPU's threads."""
        items, resident = self.size * columns, target.compute_units * _THREADS_PER_UNIT
        balanced = (self.longest * resident / (2 * _BATCH * items)) ** 0.5
        coalesced = self.entries / (2 * _BATCH * items)
        wanted = min(max(balanced, coalesced), self.longest / _BATCH, _THREADS // columns)
        fitting = target.max_blocks(_THREADS) * _THREADS // items
        return min(ceil_power_of_two(int(wanted)), floor_power_of_two(fitting))

    def step(
        self, executor: Executor, columns: int, x: str, base: str | None, y: str, sign: int = 1
    ) -> Step:
        """`y = base + sign * (rows @ x)`, between slots. `columns` is a power of two."""
        (data, indices, indptr), target = self.arrays, executor.target
        lanes = self._lanes(columns, target)
        band = executor.packed(
            _band(data.dtype),
            data=data,
            indices=indices,
            indptr=indptr,
            first=self.first,
            rows=self.size,
            lane_bits=lanes.bit_length() - 1,
            column_bits=columns.bit_length() - 1,
            sign=sign,
        )
        blocks = ceil_div(self.size * lanes * columns, _THREADS)
        return Step(plan_band_product(data.dtype, target.wave), blocks, (x, base, y), (band,))
