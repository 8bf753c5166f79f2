"""Convolution as sums of products, for a few taps and for exact results."""

import functools

import numpy as np

from rocmini.runtime.arrays import item_strides
from rocmini.runtime.declarations import I32, I64, Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import Axis, c_strides, layout_struct, pack_layout
from rocmini.runtime.spec import Kernel

MAX_RANK = 8
_THREADS, _MOST_TAPS = 256, 2**30


def _items(dtype: np.dtype) -> int:
    return 4 if dtype.itemsize <= 8 else 2


@functools.cache
def _shapes(rank: int) -> Struct:
    wide, narrow = Repeated(I64, rank), Repeated(I32, rank)
    return Struct.of(
        "Shapes", length=wide, start=wide, signal_stride=wide, taps=narrow, tap_stride=narrow
    )


@functools.cache
def direct_kernel(dtype: np.dtype, rank: int, has_unit_stride: bool) -> Kernel:
    """Integers are unsigned, whose sums and products wrap round as NumPy's signed ones do."""
    if dtype.kind in "iub":
        dtype = np.dtype(f"u{dtype.itemsize}") if dtype.kind != "b" else dtype
    total = np.dtype(f"u{max(4, dtype.itemsize)}") if dtype.kind in "ub" else dtype
    return Kernel.of(
        f"direct_{dtype.name}_{rank}d",
        "signal/_engines/kernels/direct.cu",
        threads=_THREADS,
        declares=(_shapes(rank), layout_struct(1, rank)),
        ITEMS=_items(dtype),
        RANK=rank,
        UNIT_STRIDE=has_unit_stride,
        Value=dtype,
        Sum=total,
    )


def directly_convolved(
    place: Executor, signal: Array, taps: Array, starts: tuple[int, ...], shape: tuple[int, ...]
) -> Array:
    """The part of the full convolution with this shape, from `starts` on. The dtypes are equal."""
    axes = [a for a, sizes in enumerate(zip(signal.shape, taps.shape)) if max(sizes) > 1] or [0]
    if (rank := len(axes)) > MAX_RANK:
        raise ValueError(f"in1 and in2 have {rank} axes; the direct method's limit is {MAX_RANK}")
    if taps.size > _MOST_TAPS:
        raise ValueError("in1 and in2 both have over 2**30 items, the direct method's limit")
    out, taps = place.empty(shape, signal.dtype), place.xp.ascontiguousarray(taps)
    fields = {
        "length": signal.shape,
        "taps": taps.shape,
        "start": starts,
        "signal_stride": item_strides(signal),
        "tap_stride": c_strides(taps.shape),
    }
    picked = {name: [values[a] for a in axes] for name, values in fields.items()}
    fixed = _shapes(rank).pack(**picked), pack_layout([Axis(shape[a], (0,)) for a in axes], 1, rank)
    kernel = direct_kernel(signal.dtype, rank, picked["signal_stride"][-1] == 1)
    place.launch(
        kernel,
        ceil_div(out.size, _THREADS * _items(out.dtype)),
        signal,
        taps,
        out,
        out.size,
        *fixed,
    )
    return out
