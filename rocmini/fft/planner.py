"""Turns a transform of strided arrays into kernel launches. Pure: it needs no device."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..runtime.integers import ceil_div
from ..runtime.layout import Axis, by_value, c_strides, merge_axes, pack_layout
from ..runtime.spec import Kernel, Step, Table
from ..runtime.target import Target
from ..twiddle.tables import digit_count, large_table, radix_table
from . import geometry
from .butterflies import butterflies
from .geometry import Access

IN, OUT, PHASE = range(3)  # the strides of an axis of lines
_REVERSE = True


class Problem(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    axes: tuple[int, ...]
    source_strides: tuple[int, ...]
    out_strides: tuple[int, ...]
    real_source: bool = False


class Schedule(NamedTuple):
    steps: tuple[Step, ...]
    scratch_items: int


class Buffer(NamedTuple):
    name: str
    strides: tuple[int, ...]


class Sweep(NamedTuple):
    """One trip through memory: transforms of length `n` along many lines."""

    n: int
    source: str
    out: str
    strides: tuple[int, int]  # along a line
    lines: tuple[Axis, ...]
    twiddle_length: int  # if not 0, output k of a line is multiplied by w(this)**(k * phase)
    summary: str


def plan_fft(problem: Problem, target: Target) -> Schedule:
    shape = problem.shape
    if 0 in shape:
        return Schedule((), 0)
    source, out = Buffer("source", problem.source_strides), Buffer("out", problem.out_strides)
    scratch = Buffer("scratch", c_strides(shape))

    def factors(axis: int, source: Buffer) -> tuple[int, ...]:
        whole = _sweeps(shape, axis, (shape[axis],), source, out, out)[0]
        return split_length(shape[axis], problem.dtype.itemsize, _arrange(whole)[1], target)

    # A split transform cannot work in place, so one goes first, straight from source to out.
    axes = [axis for axis in problem.axes if shape[axis] > 1]
    axes.sort(key=lambda axis: (len(factors(axis, out)) == 1, abs(source.strides[axis])))
    sweeps: list[Sweep] = []
    for axis in axes:
        work = scratch if source is out else out
        sweeps += _sweeps(shape, axis, factors(axis, source), source, work, out)
        source = out
    if not sweeps:  # nothing to transform: a copy
        lines = tuple(Axis(n, (*pair, 0)) for n, *pair in zip(shape, source.strides, out.strides))
        sweeps = [Sweep(1, "source", "out", (1, 1), lines, 0, "copy")]
    steps = [_step(sweep, problem, index, len(sweeps), target) for index, sweep in enumerate(sweeps)]
    uses_scratch = any(sweep.out == "scratch" for sweep in sweeps)
    return Schedule(tuple(steps), math.prod(shape) if uses_scratch else 0)


def split_length(n: int, itemsize: int, access: Access, target: Target) -> tuple[int, ...]:
    """The lengths of the sweeps that make up a transform of length n."""
    if n <= geometry.longest_line(itemsize, access, target):
        return (n,)
    return geometry.power_of_two_radices(n, 2048)


def _sweeps(
    shape: tuple[int, ...], axis: int, factors: tuple[int, ...],
    source: Buffer, work: Buffer, out: Buffer,
) -> list[Sweep]:  # fmt: skip
    """Stockham's passes again, now through memory.

    The first sweep transforms columns, multiplies by the twiddles and stores transposed. That
    leaves every later digit of the index where its output belongs, so the rest work in place.
    """
    n, sweeps = shape[axis], []
    for index, factor in enumerate(factors):
        reads = work if index else source
        writes = out if index == len(factors) - 1 else work
        before, after = math.prod(factors[:index]), math.prod(factors[index + 1 :])
        step_in, step_out = reads.strides[axis], writes.strides[axis]
        lines = [
            Axis(length, (stride_in, stride_out, 0))
            for other, (length, stride_in, stride_out) in enumerate(
                zip(shape, reads.strides, writes.strides)
            )
            if other != axis
        ]
        lines.append(Axis(before, (step_in, step_out, 0)))
        for later in range(index + 1, len(factors)):
            place, weight = math.prod(factors[:later]), math.prod(factors[later + 1 :])
            stride_in = (place if index else weight) * step_in
            lines.append(Axis(factors[later], (stride_in, place * step_out, weight)))
        summary = f"axis {axis}, length {factor}" + (f" of {n}" if factor < n else "")
        sweeps.append(
            Sweep(
                factor, reads.name, writes.name,
                ((before if index else after) * step_in, before * step_out),
                tuple(lines), factor * after if after > 1 else 0, summary,
            )
        )  # fmt: skip
    return sweeps


def _arrange(sweep: Sweep) -> tuple[list[Axis], Access]:
    """Order the lines so that neighbouring threads touch neighbouring memory on both sides."""
    lines = [axis for axis in sweep.lines if axis.length > 1]
    columnar = [
        any(0 < abs(axis.strides[side]) < abs(sweep.strides[side]) for axis in lines)
        for side in (IN, OUT)
    ]
    lines = merge_axes(lines, by=IN if columnar[IN] and not columnar[OUT] else OUT)
    across = [
        bool(lines) and columnar[side] and abs(lines[0].strides[side]) < abs(sweep.strides[side])
        for side in (IN, OUT)
    ]
    return lines, Access(*across)


def _transposed_radix_table(radices: tuple[int, ...], dtype: Any) -> np.ndarray:
    table, before = radix_table(radices, dtype), 1
    for radix in radices:
        part = table[before - 1 : before * radix - 1]
        part[:] = part.reshape(before, radix - 1).T.flatten()
        before *= radix
    return table


def _step(sweep: Sweep, problem: Problem, index: int, count: int, target: Target) -> Step:
    dtype = problem.dtype
    lines, access = _arrange(sweep)
    block = geometry.choose_geometry(sweep.n, dtype.itemsize, access, target)
    if len(lines) > 1:
        block = block._replace(staged=False)
    lds = geometry.lds_layout(block, dtype.itemsize, access)
    uses_lds = len(block.radices) > 1 or block.staged
    sides = "".join("c" if across else "r" for across in access)
    kernel = Kernel.of(
        f"fft_{dtype.name}_{sweep.n}_{sides}{'_twiddle' if sweep.twiddle_length else ''}",
        "fft/kernels/fft.cu",
        threads=block.threads,
        lds_bytes=ceil_div(block.lines * lds.pitch * lds.slot_bytes, 16) * 16 if uses_lds else 0,
        generated=butterflies(block.radices),
        Real=np.finfo(dtype).dtype,
        Loaded=np.finfo(dtype).dtype if problem.real_source and index == 0 else dtype,
        N=sweep.n,
        PASSES=len(block.radices),
        RADIX=block.radices,
        LANES=block.lanes,
        LINES=block.lines,
        REGISTERS=block.registers,
        RESIDENT=block.resident,
        SPLIT=block.split,
        STAGED=block.staged,
        PITCH=lds.pitch,
        PAD=lds.pads,
        LOAD_ACROSS=access.load_across,
        STORE_ACROSS=access.store_across,
        UNIT_LOAD=sweep.strides[IN] == 1,
        UNIT_STORE=sweep.strides[OUT] == 1,
        TWIDDLE_DIGITS=digit_count(sweep.twiddle_length) if sweep.twiddle_length else 0,
        PREFETCH=block.prefetch,
    )
    line_count = math.prod(axis.length for axis in lines)
    # Odd sweeps run backwards, so that they begin on what the last one left in the cache.
    job = by_value([line_count, *sweep.strides, index % 2 if _REVERSE else 0, block.resident * target.compute_units * block.prefetch // 2 * block.lines])
    return Step(
        kernel,
        ceil_div(line_count, block.lines),
        (
            sweep.source, sweep.out,
            "sign" if index == 0 else "one",
            *(("scale", "signed_scale") if index == count - 1 else ("one", "one")),
        ),
        (
            job,
            pack_layout(lines, 3),
            Table(_transposed_radix_table, (block.radices, dtype)) if len(block.radices) > 1 else None,
            Table(large_table, (sweep.twiddle_length, dtype)) if sweep.twiddle_length else None,
        ),
        f"{sweep.summary}, radices {'×'.join(map(str, block.radices))}",
    )  # fmt: skip
