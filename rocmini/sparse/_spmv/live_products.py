"""Products that read the index arrays afresh, since the caller may write them at any time.

They keep no table and never wait for the device, so they cannot raise an error for a bad index.
They stay inside the arrays and put NaN in the result. The sums must therefore be floating.
"""

import functools
from enum import IntEnum

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I64, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div, ceil_power_of_two
from rocmini.runtime.spec import Kernel

from .csr_products import (
    BLOCK_THREADS,
    PIECE,
    Storage,
    add_carries,
    block_constants,
    block_grid,
    window_constants,
    window_lds,
)
from .partition import CUT_ROW
from .update import DENSE, Update, Variant, one_and_zero, wide_dtype

_FAN = 4  # the parts into which each step of a search cuts the rows
_EARLY_ROWS = 3  # whose extents a thread keeps in registers
_PREFETCH = True
_PREPARE_THREADS = 128
_SCATTER_THREADS = 256
_ROUNDS = 8
_MOST_ACROSS = 16
_RESIDENT_BLOCKS = 4  # about as many as a unit runs at once
_LEAST_GROUP_BITS = 11
_LONGEST_TAIL = 2**15  # one block adds up this many entries in the time of a launch or two
_MANY_TERMS = 4096  # one by one, single precision loses two digits or more on such a sum

_SIZES = Struct.of(
    "Sizes", entries=I64, rows=I64, inputs=I64, outputs=I64, group_bits=I64, group_rows=I64
)


class Format(IntEnum):
    CSR = 0
    COO = 1
    ELL = 2


@functools.lru_cache(256)
def _sizes(entries: int, rows: int, inputs: int, outputs: int, bits: int, group: int) -> np.void:
    return _SIZES.pack(
        entries=entries,
        rows=rows,
        inputs=inputs,
        outputs=outputs,
        group_bits=bits,
        group_rows=group,
    )


@functools.cache
def plan_preparing(dtype: np.dtype, index: np.dtype) -> Kernel:
    return Kernel.of(
        f"live_prepare_{dtype.name}",
        "sparse/_spmv/kernels/live_prepare.cu",
        threads=_PREPARE_THREADS,
        declares=(DENSE,),
        FAN=_FAN,
        Sum=dtype,
        Index=index,
    )


@functools.cache
def plan_windows(variant: Variant, index: np.dtype, target: Target) -> Kernel:
    storage = Storage.plain(target, index)
    return Kernel.of(
        f"live_csr_product_{variant.sum.name}",
        "sparse/_spmv/kernels/live_csr_product.cu",
        threads=storage.threads,
        declares=(DENSE, _SIZES, CUT_ROW),
        lds=window_lds(storage, variant.sum),
        FAN=_FAN,
        EARLY_ROWS=_EARLY_ROWS,
        PREFETCH=_PREFETCH,
        **window_constants(variant, storage, target),
    )


@functools.cache
def plan_pieces(
    variant: Variant, index: np.dtype, across: int, behind: int, target: Target
) -> Kernel:
    return Kernel.of(
        f"live_block_product_{variant.sum.name}",
        "sparse/_spmv/kernels/live_block_product.cu",
        threads=BLOCK_THREADS,
        declares=(DENSE, _SIZES, CUT_ROW),
        FAN=_FAN,
        PIECE=PIECE,
        **block_constants(variant, index, across, behind, target),
    )


@functools.cache
def plan_scatter(
    variant: Variant, index: np.dtype, format: Format, across: int, wave: int
) -> Kernel:
    return Kernel.of(
        f"scatter_{format.name.lower()}_{variant.sum.name}",
        "sparse/_spmv/kernels/live_scatter.cu",
        threads=_SCATTER_THREADS,
        declares=(DENSE, _SIZES, Format),
        FAN=_FAN,
        FORMAT=format,
        PREFETCH=_PREFETCH,
        ROUNDS=_rounds(across),
        ACROSS=across,
        WAVE=wave,
        Index=index,
        **variant._replace(pack=1, splits=False).constants(),
    )


def _rounds(across: int) -> int:
    """The entries of a thread."""
    return _ROUNDS if across == 1 else 2


def _is_small(blocks: int, resident: int) -> bool:
    """Blocks that all run at once lose no more by searching than by a launch that does it."""
    return blocks <= resident


def _prepare(
    executor: Executor,
    index: np.dtype,
    indptr: Array | None,
    entries: int,
    span: int,
    y: Array,
    outputs: int,
    arguments: tuple,
) -> Array | None:
    """The first row of each span, if there are rows. Also scales `outputs` rows of y by beta."""
    firsts = None if indptr is None else executor.empty(entries // span + 2, index)
    items = min(y.size // 4, 2048 * executor.target.compute_units) if outputs else 0
    blocks = ceil_div(max(entries // span + 2, items), _PREPARE_THREADS)
    rows = 0 if indptr is None else indptr.size - 1
    given = indptr, firsts, rows, entries, span, y, outputs, arguments[0], *arguments[3:]
    executor.launch(plan_preparing(y.dtype, index), blocks, *given)
    return firsts


def multiply_rows(
    executor: Executor, data: Array, columns: Array, indptr: Array, update: Update
) -> None:
    """By CSR's rows. The order of each sum follows from `indptr`, so the bits repeat."""
    x, y, target, index = update.x, update.y, executor.target, indptr.dtype
    variant, arguments = update.prepared(executor, data)
    entries, rows, inputs = data.size, len(y), len(x)
    resident, bits = _RESIDENT_BLOCKS * target.compute_units, 0
    if x.ndim == 1:
        kernel = plan_windows(variant, index, target)
        span, width, rest = Storage.plain(target, index).window, 1, ()
        bits = max(_LEAST_GROUP_BITS, (rows // resident).bit_length())
        blocks = entries // span + 1 + max(0, (rows - 1 >> bits) - 1)
        searches, cuts = not _is_small(blocks, resident), min(entries, inputs) > _LONGEST_TAIL
    else:
        span, width = PIECE, x.shape[1]
        searches = cuts = min(entries, inputs) > 2 * span
        groups = rows + (entries // span + 1) * cuts
        packs, mean = width // variant.pack, min(entries // rows, span)
        across, behind, blocks, *rest = block_grid(target, packs, groups, mean)
        kernel = plan_pieces(variant, index, across, behind, target)
    spans, firsts, carries, cut_rows = entries // span + 1, None, None, None
    if searches:
        firsts = _prepare(executor, index, indptr, entries, span, y, 0, arguments)
    if cuts:
        carries, cut_rows = executor.empty(spans * width, x.dtype), executor.empty((spans, 3), I64)
    tables = firsts, carries, cut_rows, _sizes(entries, rows, inputs, rows, bits, 0)
    executor.launch(kernel, blocks, data, x, y, *arguments, columns, indptr, *tables, *rest)
    if cuts:
        # Any row may be long, so each gets the lanes that the device has to spare.
        lanes = max(resident * 512 // (spans * width), entries // (rows * span * 8))
        add_carries(executor, carries, y, arguments, cut_rows, width, lanes // 2)


def scatter(
    executor: Executor, format: Format, data: Array, targets: Array, sources: Array, update: Update
) -> None:
    """Adds each entry's term into y, in any order. `sources` is `indptr`, COO's array or None."""
    x, y, entries = update.x, update.y, data.size
    if x.dtype.char in "fF" and entries >= _MANY_TERMS * len(y):
        wide = wide_dtype(x.dtype)
        sums = executor.empty(y.shape, wide)
        widened = Update(x.astype(wide, order="C"), sums, *one_and_zero(wide), update.view)
        scatter(executor, format, data, targets, sources, widened)
        return update.finish(executor, sums)
    variant, arguments = update.prepared(executor, data)
    across = 1 if x.ndim == 1 else min(ceil_power_of_two(x.shape[1]), _MOST_ACROSS)
    kernel = plan_scatter(variant, targets.dtype, format, across, executor.target.wave)
    span, indptr = _SCATTER_THREADS * _rounds(across), sources if format is Format.CSR else None
    firsts = _prepare(executor, targets.dtype, indptr, entries, span, y, len(y), arguments)
    rows = 0 if indptr is None else len(x)
    blocks = max(ceil_div(entries, span), ceil_div(rows, 2 * span))
    sizes = _sizes(entries, rows, len(x), len(y), 0, ceil_div(rows, blocks))
    executor.launch(kernel, blocks, data, x, y, *arguments[:3], targets, sources, firsts, sizes)
