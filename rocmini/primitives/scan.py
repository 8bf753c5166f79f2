"""The exclusive prefix sum. CuPy's `cumsum` would first copy its input."""

import functools

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel, Scratch, Step

_THREADS = 128
_SPAN = 2048  # the fewest counts that a wave scans
_MAX_SPANS = 4096  # each wave adds up the sums of all the spans before its own


@functools.cache
def _kernel(total: np.dtype, wave: int) -> Kernel:
    name, file = f"exclusive_scan_{total.name}", "primitives/kernels/exclusive_scan.cu"
    return Kernel.of(name, file, threads=_THREADS, WAVE=wave, Total=total)


def plan_row_scans(
    rows: int, width: int, count_bytes: int, total: np.dtype, target: Target
) -> list[Step]:
    """As `plan_scan`, in one launch. The sums, after the leading 0, start again in each row."""
    blocks = ceil_div(rows * target.wave, _THREADS)
    totals = Scratch("totals", rows * width + 1, total)
    slots, fixed = ("counts", None, "totals"), (count_bytes, rows * width, width)
    return [Step(_kernel(total, target.wave), blocks, slots, fixed, (totals,))]


def plan_scan(size: int, count_bytes: int, total: np.dtype, target: Target) -> list[Step]:
    """From the slot "counts" to a new array in the slot "totals"."""
    if size <= _SPAN:
        return plan_row_scans(1, size, count_bytes, total, target)
    span = _SPAN * ceil_div(size, _SPAN * _MAX_SPANS)
    spans, kernel = ceil_div(size, span), _kernel(total, target.wave)
    blocks, fixed = ceil_div(spans * target.wave, _THREADS), (count_bytes, size, span)
    sums, totals = Scratch("span_sums", spans, total), Scratch("totals", size + 1, total)
    return [
        Step(kernel, blocks, ("counts", "span_sums", None), fixed, (sums,)),
        Step(kernel, blocks, ("counts", "span_sums", "totals"), fixed, (totals,)),
    ]


def exclusive_scan(backend: Backend, counts: Array, dtype: np.dtype) -> Array:
    """The prefix sums of flags or indices, from 0 to the total. So it has one item more."""
    if not isinstance(backend, Executor) or not counts.size:
        totals = backend.xp.zeros(counts.size + 1, dtype)
        if counts.size:
            np.cumsum(counts, dtype=dtype, out=totals[1:])
        return totals
    slots = {"counts": backend.xp.ascontiguousarray(counts)}
    backend.bound(plan_scan, counts.size, counts.itemsize, dtype)(slots)
    return slots["totals"]
