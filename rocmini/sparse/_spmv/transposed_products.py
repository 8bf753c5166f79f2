"""Products with the transpose of live CSR or ELL: repeatable, so by columns and not by atomics."""

import functools
from typing import NamedTuple

import numpy as np

from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._primitives.arguments import index_dtype
from rocmini.sparse._primitives.pattern import grouped
from rocmini.sparse._primitives.row_lengths import checked_rows

from .csr_products import CsrRows
from .update import Update, Variant

_THREADS, _ROUNDS = 256, 8
_BUCKET = 2**21  # entries whose values stay in the L2 cache while their columns are summed


@functools.cache
def plan_staging(variant: Variant, index: np.dtype) -> Kernel:
    return Kernel.of(
        f"stage_terms_{variant.sum.name}",
        "sparse/_spmv/kernels/stage_terms.cu",
        threads=_THREADS,
        ROUNDS=_ROUNDS,
        Index=index,
        **variant.constants(),
    )


class _Staging(NamedTuple):
    """For each entry, in the order of `stage_terms.cu`; then the product that adds up the terms."""

    sources: Array
    rows: Array
    places: Array
    summing: CsrRows
    ones: Array


def _staging(executor: Executor, row: Array, order: Array, indptr: Array, longest: int) -> _Staging:
    xp, entries, run = executor.xp, row.size, _THREADS * _ROUNDS
    numbers, buckets = xp.arange(entries, dtype=row.dtype), xp.empty_like(row)
    buckets[order] = numbers // _BUCKET
    places = xp.empty_like(row)
    places[executor.argsort(buckets)] = numbers
    sources = executor.argsort(numbers.astype(np.int64) // run * entries + places)
    summing = CsrRows(places[order], indptr, entries, longest)
    near = (sources % run).astype(np.uint16)
    return _Staging(near, row[sources], places[sources], summing, xp.ones(entries, bool))


class Columns:
    """The rows of the transpose, which find each value at its place in the live data.

    If those places are all over memory, each value would cost a sector. A product with a vector
    then first deals its terms into buckets of columns.
    """

    def __init__(
        self,
        executor: Executor,
        row: Array,
        column: Array,
        shape: tuple[int, int],
        slots: Array = None,
    ) -> None:
        """The entries come in the order of the data, unless `slots` gives their places in it."""
        entries = row.size
        order, indptr = grouped(executor, column, shape[1])
        dtype = index_dtype(
            max(*shape, entries if slots is None or not entries else int(slots.max()))
        )
        row, order, indptr = (array.astype(dtype, copy=False) for array in (row, order, indptr))
        longest = checked_rows(executor, indptr, entries).longest
        places = order if slots is None else slots[order].astype(dtype)
        self._gathering = CsrRows(row[order], indptr, entries, longest, places)
        self._staging = None
        if slots is None and _is_scattered(executor, order):
            self._staging = _staging(executor, row, order, indptr, longest)
        executor.synchronize()  # other streams may use the arrays at once

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        x = update.x
        if self._staging is None or x.ndim == 2:
            return self._gathering.multiply(executor, data, update)
        sources, row, places, summing, ones = self._staging
        variant = update.prepared(executor, data)[0]._replace(plain=False, dots=False)
        terms, blocks = executor.empty(row.size, x.dtype), ceil_div(row.size, _THREADS * _ROUNDS)
        arguments = data, x, terms, sources, row, places, x.strides[0] // x.itemsize, row.size
        executor.launch(plan_staging(variant, row.dtype), blocks, *arguments)
        summing.multiply(executor, ones, update._replace(x=terms, dot_shares=None))


def _is_scattered(executor: Executor, order: Array) -> bool:
    """Whether a long run of the transpose's entries seldom finds two values in one sector."""
    if order.size < 2 * _BUCKET:
        return False
    sectors = executor.sort(order[order.size // 2 :][: _BUCKET // 8] // 4)
    return float((sectors[1:] != sectors[:-1]).mean()) > 0.6
