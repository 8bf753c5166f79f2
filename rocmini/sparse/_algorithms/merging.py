"""Elementwise operations on two sparse matrices of one shape, by merge path.

O. Green, S. Odeh and Y. Birk, "Merge path: a visually intuitive approach to parallel merging",
2014.
"""

import functools

import numpy as np

from rocmini.primitives.compressed import row_pointers, run_edges
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.sort import POSITIONS
from rocmini.runtime.arrays import index_dtype
from rocmini.runtime.declarations import I32, Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._storage.entries import Csr

_THREADS = 128
_ITEMS = 8
_TILE = _THREADS * _ITEMS
_ROWS_PER_THREAD = 4


@functools.cache
def plan_merge_rows(value: np.dtype, index: np.dtype, pairs: bool, wave: int) -> Kernel:
    lds = Struct.of(
        "Shared",
        result=Repeated(Struct.of("Result", value=Repeated(value, 1 + pairs)), _TILE),
        column=Repeated(index, _TILE),
        by_wave=Repeated(I32, _THREADS // wave),
    )
    return Kernel.of(
        f"{'pair' if pairs else 'add'}_rows_{value.name}",
        "sparse/_algorithms/kernels/merge_rows.cu",
        threads=_THREADS,
        lds=lds,
        WAVE=wave,
        ITEMS=_ITEMS,
        PAIRS=pairs,
        Value=value,
        Index=index,
    )


def combine(left: Csr, right: Csr, ufunc: str, keeps_zeros: bool = False) -> Csr:
    """Applies the NumPy ufunc of that name, which must give 0 for two zeros."""
    backend, dtype = left.backend, np.promote_types(left.data.dtype, right.data.dtype)
    left, right = left.astype(dtype).summed(), right.astype(dtype).summed()
    function = getattr(backend.xp, "not_equal" if (ufunc, dtype) == ("subtract", bool) else ufunc)
    if left.pattern is right.pattern or not left.data.size + right.data.size:
        result = Csr(backend, function(left.data, right.data), left.pattern)
        return result if keeps_zeros else result.without_zeros()
    if not isinstance(backend, Executor):
        pairs = Csr.of(backend, *_pair_on_host(left, right), left.shape[1], True)
    elif ufunc in ("add", "subtract") and not keeps_zeros:
        return _merge(backend, left, right, ufunc)
    else:
        pairs = _merge(backend, left, right, "pair")
    result = pairs._replace(data=function(pairs.data[:, 0], pairs.data[:, 1]))
    return result if keeps_zeros else result.without_zeros()


def _merge(executor: Executor, left: Csr, right: Csr, job: str) -> Csr:
    """If one operand has every entry, as in `I - dt * A`, the result shares its pattern."""
    rows, slots, value = left.shape[0], left.data.size + right.data.size, left.data.dtype
    index = index_dtype(slots, left.pattern.indices, right.pattern.indices)
    sides = [
        executor.xp.ascontiguousarray(array, dtype)
        for _, data, pattern in (left, right)
        for array, dtype in ((data, value), (pattern.indices, index), (pattern.indptr, index))
    ]
    kernel = plan_merge_rows(value, index, job == "pair", executor.target.wave)
    tiles = ceil_div(slots, _TILE)
    marks, counts = executor.empty(tiles * _THREADS, np.uint32), executor.xp.zeros(tiles + 1, I32)
    common = *sides, rows, slots, int(job == "subtract"), marks, counts
    executor.launch(kernel, tiles, *common, None, None, None, None)

    before = exclusive_scan(executor, counts, index)
    count, with_flag = executor.download(before[tiles:]).tolist()
    # At least one item, since an empty array's null pointer would ask the kernel to count.
    data = executor.empty((max(count, 1), 2) if job == "pair" else max(count, 1), value)
    is_union = 0 < count == with_flag  # no sum has cancelled
    for _, _, pattern in (left, right):
        has_all = is_union and pattern.entries == count
        if has_all and pattern.indices.dtype == index_dtype(max(*left.shape, count)):
            executor.launch(kernel, tiles, *common, before, data, None, None)
            return Csr(executor, data, pattern)
    indices, indptr = executor.empty(count, index), executor.empty(rows + 1, index)
    blocks = tiles + ceil_div(rows + 1, _THREADS * _ROWS_PER_THREAD)
    executor.launch(kernel, blocks, *common, before, data, indices, indptr)
    return Csr.of(executor, data if count else data[:0], indices, indptr, left.shape[1], True)


def _pair_on_host(left: Csr, right: Csr) -> tuple[Array, Array, Array]:
    a, b = left.triplets(), right.triplets()
    both = a._replace(row=np.concatenate([a.row, b.row]), col=np.concatenate([a.col, b.col]))
    row, col, order = both.row_major(POSITIONS)  # a stable sort of two sorted runs is a merge
    edges = run_edges(left.backend, row, col)
    pairs = np.zeros((edges.size - 1, 2), a.data.dtype)
    pair, side = np.repeat(np.arange(len(pairs)), np.diff(edges)), order >= a.data.size
    pairs[pair, side.astype(int)] = np.concatenate([a.data, b.data])[order]
    return pairs, col[edges[:-1]], row_pointers(left.backend, row[edges[:-1]], left.shape[0])
