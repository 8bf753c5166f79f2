"""IIR filters: chunks of each signal run side by side, from states that a scan finds.

A first sweep runs every chunk from rest. The scan turns their final states into each chunk's true
first state, and the last sweep runs the filter itself from there. A run from rest has a transient,
whose rounding can be far larger than the signal's. Unless the filter forgets that within a chunk,
the first sweep is in double precision. If the data are too, a second sweep and scan correct the
states, so that only the filter's own rounding is left.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.cache import kept_result, kept_table
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import (
    DIVISOR,
    Axis,
    c_strides,
    divisor,
    layout_struct,
    merge_axes,
    pack_layout,
)
from rocmini.runtime.spec import Kernel, Scratch, Step

from .state_space import Sections, chunk_bounds, powers
from .tiles import View, tap_dtype

MAX_SECTIONS = 8  # in one launch, whose states must fit in registers
_ORDERS = 2, 8, 16, 32  # few, since each is a kernel
_THREADS, _SPAN_BYTES = 128, 128
_UNIT_REGISTERS = 2**16
_RADIX_BITS = 6
_CHUNKS_A_UNIT = 1024  # enough threads to keep memory busy
_SHORTEST_CHUNK = 64

# Where a chunk starts, in bytes, and how many items it has fewer than a whole one.
_CHUNK = Struct.of("Chunk", offset=I64, missing=I32)
_CHUNKS = Struct.of(
    "Chunks",
    threads=I64,
    length=I64,
    total=I64,  # the length of a signal
    later=I64,  # its chunks after the first
    in_stride=I64,  # in bytes
    out_stride=I64,
    reads_rows=I32,
    writes_rows=I32,
)
_LEVEL = Struct.of(
    "Level", groups=DIVISOR, jobs=I64, rows=I64, rows_above=I64, power=I64, width=I32, lane_bits=I32
)


def max_order(dtype: np.dtype) -> int:
    """Of one section, for outputs of this dtype."""
    return _ORDERS[-2 if dtype.kind == "c" else -1]


class Form(NamedTuple):
    """What a filter's kernels depend on."""

    signal: np.dtype
    out: np.dtype
    factor: np.dtype  # in double precision
    order: int  # one of `_ORDERS`

    @property
    def sections(self) -> int:
        return MAX_SECTIONS if self.order == 2 else 1


@functools.cache
def _cascade(form: Form) -> Struct:
    factors = Repeated(form.factor, form.sections * (2 * form.order + 1))
    return Struct.of("Cascade", sections=I32, order=I32, factor=factors)


def _sweep_kernel(form: Form, work: np.dtype, writes: bool = False) -> Kernel:
    span = _SPAN_BYTES // form.out.itemsize
    factor = tap_dtype(form.factor, work)
    registers = 44 + form.sections * form.order * work.itemsize // 4 + 2 * factor.itemsize
    lds = Struct.of(
        "Lds",
        read=Repeated(_CHUNK, _THREADS),
        written=Repeated(_CHUNK, _THREADS),
        factor=Repeated(factor, form.sections * (2 * form.order + 1)),
        short_chunks=np.dtype("u4"),
        tile=Repeated(Repeated(form.out, span + 1), _THREADS),
    )
    return Kernel.of(
        f"{'recurrence' if writes else 'chunk_states'}_{work.name}",
        "signal/_filters/kernels/recurrence.cu",
        threads=_THREADS,
        declares=(_cascade(form), _CHUNKS, layout_struct(4)),
        lds=lds,
        In=form.signal,
        Out=form.out,
        Work=work,
        Wide=wide_dtype(form.out),
        Factor=factor,
        SECTIONS=form.sections,
        ORDER=form.order,
        SPAN=span,
        WRITES=writes,
        RESIDENT=max(1, min(8, _UNIT_REGISTERS // (_THREADS * registers))),
    )


@functools.cache
def recurrence_kernels(form: Form, target: Target) -> tuple[Kernel, Kernel, Kernel, Kernel]:
    """The last sweep, an earlier one, the same in double precision, and the scan."""
    scan = Kernel.of(
        f"state_scan_{wide_dtype(form.out).name}",
        "signal/_filters/kernels/state_scan.cu",
        threads=_THREADS,
        declares=(_LEVEL, layout_struct(1, 1)),
        lds=Struct.of("Lds", power=Repeated(form.factor, _ORDERS[-1] ** 2)),
        Wide=wide_dtype(form.out),
        Factor=form.factor,
        RADIX=2**_RADIX_BITS,
        WAVE=target.wave,
    )
    quick, wide = (_sweep_kernel(form, work) for work in (form.out, wide_dtype(form.out)))
    return _sweep_kernel(form, form.out, writes=True), quick, wide, scan


def _scan(
    kernel: Kernel, slot: str, signals: int, rows: int, width: int, bits: int, dtype: np.dtype
) -> list[Step]:
    """Scans `rows` states of each signal in place. They are 2**bits steps apart."""
    lane_bits, radix = (width - 1).bit_length(), 2**_RADIX_BITS
    above = (rows - 1) // radix  # the last group's total has no use

    def step(groups: int, totals: str | None, carries: str | None) -> Step:
        sizes = {"rows": rows, "rows_above": above, "width": width, "lane_bits": lane_bits}
        level = _LEVEL.pack(
            groups=divisor(groups), jobs=signals * groups, power=bits * width**2, **sizes
        )
        blocks = ceil_div(signals * groups << lane_bits, _THREADS)
        return Step(kernel, blocks, (slot, totals, carries, "powers"), (level,))

    if not above:
        return [step(1, None, None)]
    scratch = Scratch(totals := f"totals of {slot}", signals * above * width, dtype)
    return [
        step(above, totals, None)._replace(scratch=(scratch,)),
        *_scan(kernel, totals, signals, above, width, bits + _RADIX_BITS, dtype),
        step(above + 1, None, totals),
    ]


def plan_recurrence(
    form: Form, signal: View, out: View, width: int, bits: int, forgets: bool, target: Target
) -> list[Step]:
    """Along the last axis, in chunks of 2**bits items, with `width` items in a state."""
    (*batch, total), wide = signal.shape, wide_dtype(form.out)
    (*in_strides, in_stride), (*out_strides, out_stride) = signal.strides, out.strides
    length, signals = min(total, 2**bits), math.prod(batch)
    later = ceil_div(total, length) - 1
    moves = zip(in_strides, out_strides, [0] * len(batch), c_strides(batch))
    axes = list(map(Axis, batch, moves))

    def is_in_rows(stride: int, others: list[int], view: View) -> bool:
        steps = [abs(step) for step, count in zip(others, batch) if count > 1]
        return abs(stride) < 4 * view.dtype.itemsize or abs(stride) <= min(
            steps, default=abs(stride)
        )

    def sweep(kernel: Kernel, count: int, *states: str | None) -> Step:
        chunks = _CHUNKS.pack(
            threads=signals * count,
            length=length,
            total=total,
            later=later,
            in_stride=in_stride,
            out_stride=out_stride,
            reads_rows=is_in_rows(in_stride, in_strides, signal),
            writes_rows=is_in_rows(out_stride, out_strides, out),
        )
        along = Axis(count, (length * in_stride, length * out_stride, 1, 0))
        layout = pack_layout(merge_axes([along, *axes]), 4)
        slots = "signal", "out", "first", *states, "last", "cascade"
        return Step(kernel, ceil_div(signals * count, _THREADS), slots, (chunks, layout))

    writes, quick, precise, scans = recurrence_kernels(form, target)
    sweeps, corrects = quick if forgets else precise, not forgets and form.out == wide
    found = ["starts", "corrections"][: 1 + corrects] * (later > 0)
    steps = []
    for slot, start in zip(found, [None, "starts"]):
        scratch = Scratch(slot, signals * later * width, wide)
        steps.append(sweep(sweeps, later, start, None, slot)._replace(scratch=(scratch,)))
        steps += _scan(scans, slot, signals, later, width, bits, wide)
    return [*steps, sweep(writes, later + 1, *(*found, None, None)[:2], None)]


def _packed(sections: Sections, form: Form) -> np.void:
    (b, a), order = np.hsplit(sections.rows, 2), sections.order
    factors = np.zeros((form.sections, 2 * form.order + 1), form.factor)
    factors[: len(b), : order + 1] = b
    factors[: len(b), form.order + 1 : form.order + 1 + order] = -a[:, 1:]
    return _cascade(form).pack(sections=len(b), order=order, factor=factors.ravel())


def _scan_plan(sections: Sections, count: int) -> tuple[int, int, bytes, np.dtype]:
    found = powers(sections, count)
    return *chunk_bounds(found), found.swapaxes(1, 2).tobytes(), found.dtype


def _chunk_bits(total: int, signals: int, width: int, target: Target) -> int:
    """The states of the chunks take at most half as much memory as the signals."""
    wanted = total * signals // (_CHUNKS_A_UNIT * target.compute_units)
    length = max(_SHORTEST_CHUNK, 4 * width, wanted)
    return (total - 1 if total <= 4 * length else length - 1).bit_length()


def run_recurrence(
    backend: Executor,
    sections: Sections,
    signal: Array,
    out: Array,
    first: Array | None = None,
    last: Array | None = None,
) -> None:
    """Filters along the last axis into `out`, which may be `signal` itself. They are not empty.

    The states `first` and `last` are separate arrays in C order, with a row for each signal.
    """
    order = next(order for order in _ORDERS if order >= sections.order)
    form = Form(signal.dtype, out.dtype, wide_dtype(sections.dtype), order)
    # All are loaded now, so that no later length compiles anything.
    backend.compile_ahead(recurrence_kernels, form)
    for kernel in recurrence_kernels(form, backend.target):
        backend.launcher(kernel)

    total, width, size = signal.shape[-1], sections.width, len(sections.coefficients)
    slots: dict[Any, Any] = {"signal": signal, "out": out, "first": first, "last": last}
    slots["cascade"] = kept_result(_packed, sections, form, key_bytes=3 * size)
    bits = _chunk_bits(total, signal.size // total, width, backend.target)
    forgets = True
    if 2**bits < total:
        count = (total - 1).bit_length()
        size += 16 * count * width**2
        shortest, forgetting, *table = kept_result(_scan_plan, sections, count, key_bytes=size)
        bits = max(bits, shortest) if shortest < 31 else count
        forgets = bits >= forgetting
        slots["powers"] = kept_table(backend, np.frombuffer, *table)
    views = View.of(signal), View.of(out)
    backend.bound(plan_recurrence, form, *views, width, bits, forgets)(slots)
