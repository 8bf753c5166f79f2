"""Turns a sweep into a launch: the kernel's constants, its job, its layout and its tables."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..runtime.integers import ceil_div
from ..runtime.layout import Axis, by_value, pack_layout
from ..runtime.spec import Kernel, Step, Table
from ..runtime.target import Target
from ..twiddle.tables import digit_count, large_table
from . import chirps
from .butterflies import butterflies
from .forms import Form, root_tables
from .geometry import Geometry, line_geometry, plane_geometry
from .passes import pass_constants, pass_twiddles
from .splitting import sweep_geometry
from .sweeps import (
    LOAD_POSITION,
    OUT,
    SOURCE,
    STORE_POSITION,
    STREAMS,
    Buffer,
    Chirp,
    Sweep,
    arrange,
    uses_positions,
)

_GATHER_THREADS, _GATHER_ROUNDS = 256, 2


class Numbers(NamedTuple):
    scale: float
    edge: float  # the weight of a DCT's end points


def block_of(sweep: Sweep, itemsize: int, target: Target) -> Geometry | None:
    access = arrange(sweep, itemsize)[1]
    if sweep.rows_axis is not None:
        columns = sweep.route.shape[sweep.rows_axis]
        return plane_geometry(sweep.n, columns, itemsize, access.may_stage, target)
    if sweep.filters:
        return line_geometry(sweep.n, itemsize, access, target, True)
    return sweep_geometry(sweep.n, itemsize, access, target)


def plan_step(sweep: Sweep, dtype: np.dtype, numbers: Numbers, backwards: bool, target: Target) -> Step:
    route, line, real = sweep.route, sweep.route.line, np.finfo(dtype).dtype
    lines, access = arrange(sweep, dtype.itemsize)
    block = None if sweep.only_writes else block_of(sweep, dtype.itemsize, target)
    is_bluestein = block is not None and block.convolves and not sweep.filters
    is_whole = sweep.opens and sweep.closes
    part_of_load, part_of_store = uses_positions(sweep)
    part_of_load = part_of_load and not sweep.only_writes

    # Where a hook is given positions, it finds the address from them itself.
    strides = list(sweep.strides)
    for side, position, buffer, used in [
        (SOURCE, LOAD_POSITION, sweep.source, part_of_load or sweep.only_writes),
        (OUT, STORE_POSITION, sweep.out, part_of_store),
    ]:
        if used:
            strides[side] = buffer.strides[route.axis]
            source = STORE_POSITION if sweep.only_writes else position
            lines = [_moved(axis, side, -axis.strides[source] * strides[side]) for axis in lines]
    plane_strides = [0, 0]
    if sweep.rows_axis is not None:
        plane_strides = [sweep.source.strides[sweep.rows_axis], strides[OUT]]
        strides[OUT] = sweep.out.strides[sweep.rows_axis]

    reads = line.form if sweep.opens else Form.COMPLEX
    writes = line.form if sweep.closes else Form.COMPLEX
    is_hooked = reads != Form.COMPLEX or writes != Form.COMPLEX
    roots = root_tables(line if is_hooked else line._replace(form=Form.COMPLEX), dtype, not is_whole)
    extent = route.shape[route.axis]
    padded = sweep.opens and extent < line.items_in
    packed = is_hooked and line.packed
    constants: dict[str, Any] = {
        "Real": real,
        "Loaded": real if sweep.source.is_real else dtype,
        "Stored": real if sweep.out.is_real else dtype,
        "READS": int(reads),
        "WRITES": int(writes),
        "PACKED": packed,
        "SINE": is_hooked and line.sine,
        "GATHERS": access.gathers,
        "PADDED": padded,
        "KNOWN_POINTS": line.points if is_whole and is_hooked and not is_bluestein else 0,
        "ROOT_DIGITS": roots.digits,
        "UNIT_LOAD": strides[SOURCE] == 1,
        "UNIT_STORE": strides[OUT] == 1,
        "PAIRED_LOAD": packed and not padded and _has_pairs(sweep.source, strides, lines, SOURCE),
        "PAIRED_STORE": packed and _has_pairs(sweep.out, strides, lines, OUT),
    }
    width = 0
    if block and access.across and not access.misaligned and len(lines) > 1 and lines[0].length > 4 * block.items:
        width, strides_of_first = lines[0]
        lines[0] = Axis(ceil_div(width, block.items) * block.items, strides_of_first)
    line_count = math.prod(axis.length for axis in lines)
    chirp_length = sweep.n if is_bluestein else line.points
    lookahead = (-1 if backwards else 1) * target.compute_units // 2 * (block.items if block else 0)
    scale = numbers.scale if sweep.closes else 1
    reals = [
        -1 if sweep.opens and line.conjugate_in else 1,
        scale,
        -scale if sweep.closes and line.conjugate_out else scale,
        numbers.edge,
        1 / numbers.edge,
    ]
    job = by_value([
        line_count, width, backwards, lookahead, *strides, *plane_strides, *sweep.steps,
        line.points, extent, chirp_length, roots.shift_step, roots.shift_offset,
        *np.array(reals, real).view(f"u{real.itemsize}").tolist(),
    ])  # fmt: skip
    slots = sweep.source.name, sweep.out.name
    fixed = job, pack_layout(lines, STREAMS), roots.turns, roots.shifts
    form = line.form.name.lower().replace("dct", "dst" if line.sine else "dct")
    name = f"{'fft' if line.form == Form.COMPLEX or not is_hooked else form}_{dtype.name}"
    summary = f"axis {route.axis}"
    if block is None:
        kernel = Kernel.of(
            f"{name}_gather", "fft/kernels/gather.cu",
            threads=_GATHER_THREADS, ROUNDS=_GATHER_ROUNDS, **constants,
        )  # fmt: skip
        blocks = ceil_div(line_count, _GATHER_THREADS * _GATHER_ROUNDS)
        return Step(kernel, blocks, slots, fixed, f"{summary}, unpacking")

    load_chirp, store_chirp = (
        Chirp.OF_SWEEP if is_bluestein else Chirp.OF_LINE if chirped else Chirp.NONE
        for chirped in (sweep.load_chirp, sweep.store_chirp)
    )
    radices = tuple(chain.radices for chain in block.chains)
    passes, lds_bytes = pass_constants(block, target.lds_bytes)
    is_simple = reads <= Form.FROM_REAL and not (padded or load_chirp or part_of_load)
    kernel = Kernel.of(
        f"{name}_{'_'.join(str(chain.length) for chain in block.chains)}_"
        + "".join("c" if across else "r" for across in block.access[:2]),
        "fft/kernels/fft.cu",
        threads=block.threads, lds_bytes=lds_bytes, generated=butterflies(sum(radices, ())),
        PART_OF_LOAD=part_of_load, PART_OF_STORE=part_of_store,
        LOAD_CHIRP=int(load_chirp), STORE_CHIRP=int(store_chirp),
        TWIDDLE_DIGITS=digit_count(sweep.twiddle_length) if sweep.twiddle_length else 0,
        LOADS_IN_TURN=(2 if roots.digits else 8) if access.busy_reader else 0,
        PREFETCH=block.prefetches and is_simple and sweep.rows_axis is None,
        **constants, **passes,
    )  # fmt: skip
    factors = sweep.convolution or (block.chains[0].length,)
    tables = (
        Table(pass_twiddles, (radices, dtype)) if max(map(len, radices)) > 1 else None,
        Table(large_table, (sweep.twiddle_length, dtype)) if sweep.twiddle_length else None,
        chirps.chirp(chirp_length, dtype) if load_chirp or store_chirp else None,
        chirps.spectrum(chirp_length, factors, dtype) if block.convolves else None,
    )
    if sweep.rows_axis is not None:
        summary = f"axes {route.axis} and {sweep.rows_axis}"
    summary += ", Bluestein" if is_bluestein or sweep.convolution else ""
    summary += ", radices " + " then ".join("×".join(map(str, chain)) for chain in radices)
    return Step(kernel, ceil_div(line_count, block.items), slots, fixed + tables, summary)


def _moved(axis: Axis, stream: int, change: int) -> Axis:
    strides = list(axis.strides)
    strides[stream] += change
    return Axis(axis.length, tuple(strides))


def _has_pairs(buffer: Buffer, strides: list[int], lines: list[Axis], side: int) -> bool:
    """Whether each even item and the next can move as one complex number."""
    lines_align = all(axis.strides[side] % 2 == 0 for axis in lines)
    return buffer.is_real and buffer.pairs_align and strides[side] == 1 and lines_align
