"""Turns a sweep into a launch: the kernel's constants, its job, its layout and its tables."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..runtime.integers import ceil_div
from ..runtime.layout import MAX_AXES, Axis, by_value, pack_layout
from ..runtime.spec import Kernel, Step, Table
from ..runtime.target import Target
from ..twiddle.tables import digit_count, large_table
from . import chirps
from .butterflies import butterflies
from .forms import Form, root_tables
from .geometry import Geometry, line_geometry, plane_geometry
from .passes import pass_constants, pass_twiddles
from .sides import Side, load_side, store_side
from .splitting import sweep_geometry
from .sweeps import (
    LOAD_POSITION,
    NO_FACTOR,
    OUT,
    POST,
    PRE,
    SOURCE,
    STORE_POSITION,
    STREAMS,
    Buffer,
    Chirp,
    Factor,
    Sweep,
    arrange,
    uses_positions,
)

_GATHER_THREADS, _GATHER_ROUNDS = 256, 2


class Settings(NamedTuple):
    """What a launch needs to know beyond its sweep."""

    dtype: np.dtype
    scale: float
    edge: float  # the weight of a DCT's end points
    backwards: bool  # blocks run from the last line to the first


def block_of(sweep: Sweep, itemsize: int, target: Target) -> Geometry | None:
    access = arrange(sweep, itemsize)[1]
    if sweep.rows_axis is not None:
        columns = sweep.route.shape[sweep.rows_axis]
        return plane_geometry(sweep.n, columns, itemsize, access.may_stage, target)
    if sweep.filters:
        return line_geometry(sweep.n, itemsize, access, target, True)
    return sweep_geometry(sweep.n, itemsize, access, target)


def plan_steps(sweep: Sweep, settings: Settings, target: Target) -> list[Step]:
    """One launch, or several if the grid is over the target's limit."""
    launch = _Launch(sweep, settings, target)
    if sweep.only_writes:
        return launch.gather()
    block = block_of(sweep, settings.dtype.itemsize, target)
    assert block is not None, "the split only holds lengths that fit"
    return launch.transform(block)


class _Launch:
    def __init__(self, sweep: Sweep, settings: Settings, target: Target) -> None:
        self.target = target
        self.sweep, self.settings, self.dtype = sweep, settings, settings.dtype
        self.line, self.axis = sweep.route.line, sweep.route.axis
        self.lines, self.access = arrange(sweep, self.dtype.itemsize)
        self.room = 4 if len(self.lines) <= 4 else MAX_AXES  # a small launch costs by its arguments
        self.reads = self.line.form if sweep.opens else Form.COMPLEX
        self.writes = self.line.written_form if sweep.closes else Form.COMPLEX
        self.form = max(self.reads, self.writes)  # COMPLEX unless one of the hooks is at work
        self.is_whole = sweep.opens and sweep.closes
        self.roots = root_tables(self.line._replace(form=self.form), self.dtype, not self.is_whole)
        self.padded = sweep.opens and sweep.route.shape[self.axis] < self.line.items_in
        self.cropped = sweep.closes and self.line.kept is not None

        self.part_of_load, self.part_of_store = uses_positions(sweep)
        self.load, self.store = load_side(sweep), store_side(sweep)
        if self.part_of_load or sweep.only_writes:
            position = STORE_POSITION if sweep.only_writes else LOAD_POSITION
            self._address_by(position, {SOURCE: self.load.stride, PRE: self.load.factor_stride})
        if self.part_of_store:
            strides = {OUT: self.store.stride, POST: self.store.factor_stride}
            self._address_by(STORE_POSITION, strides)

    def _address_by(self, position: int, point_strides: dict[int, int]) -> None:
        """A hook that is given positions finds addresses from them, so the layout must not."""
        for i, (length, strides) in enumerate(self.lines):
            moved = (v - strides[position] * point_strides.get(s, 0) for s, v in enumerate(strides))
            self.lines[i] = Axis(length, tuple(moved))

    @property
    def line_count(self) -> int:
        return math.prod(axis.length for axis in self.lines)

    @property
    def name(self) -> str:
        form = "filter" if self.sweep.filter else self.form.name.lower().replace("complex", "fft")
        return f"{form.replace('dct', 'dst') if self.line.sine else form}_{self.dtype.name}"

    def gather(self) -> list[Step]:
        kernel = Kernel.of(
            f"{self.name}_gather",
            "fft/kernels/gather.cu",
            threads=_GATHER_THREADS,
            ROUNDS=_GATHER_ROUNDS,
            **self._hook_constants(False),
        )
        blocks = ceil_div(self.line_count, _GATHER_THREADS * _GATHER_ROUNDS)
        summary = f"axis {self.axis}, unpacking"
        return self._steps(kernel, blocks, (self.sweep.post,), self._job(), (), summary)

    def transform(self, block: Geometry) -> list[Step]:
        sweep, dtype, target = self.sweep, self.dtype, self.target
        is_bluestein = block.convolves and not sweep.filters
        load_chirp, store_chirp = (
            Chirp.OF_SWEEP if is_bluestein else Chirp.OF_LINE if is_chirped else Chirp.NONE
            for is_chirped in (sweep.load_chirp, sweep.store_chirp)
        )
        reads_in_order = (
            self.reads <= Form.FROM_REAL
            and sweep.rows_axis is None
            and not (self.padded or load_chirp or self.part_of_load)
        )
        # A factor's loads keep memory at work, and a prefetch of columns would delay them.
        multipliers = sweep.pre, sweep.post, sweep.filter
        is_busy = any(multipliers) and block.access.load_across and block.resident == 1
        filter_, has_chirps = sweep.filter, is_bluestein or bool(sweep.convolution)
        radices = tuple(chain.radices for chain in block.chains)
        passes, lds_bytes = pass_constants(block, target.lds_bytes)
        lengths = "_".join(str(chain.length) for chain in block.chains)
        sides = "".join("c" if across else "r" for across in block.access[:2])  # columns or rows
        kernel = Kernel.of(
            f"{self.name}_{lengths}_{sides}",
            "fft/kernels/fft.cu",
            threads=block.threads,
            lds_bytes=lds_bytes,
            generated=butterflies(sum(radices, ())),
            PART_OF_LOAD=self.part_of_load,
            PART_OF_STORE=self.part_of_store,
            LOAD_CHIRP=int(load_chirp),
            STORE_CHIRP=int(store_chirp),
            TWIDDLE_DIGITS=digit_count(sweep.twiddle_length) if sweep.twiddle_length else 0,
            FILTERS=self.access.filters,
            Filter=filter_.dtype if filter_ else dtype,
            UNIT_FILTER=sweep.filter_stride == 1 and self.access.filters,
            MIRRORS=self.access.mirrors,
            PREFETCH=block.prefetches and reads_in_order and not is_busy,
            **self._hook_constants(self.is_whole and not is_bluestein),
            **passes,
        )

        chirp_length = sweep.n if is_bluestein else self.line.points
        factors = sweep.convolution or (block.chains[0].length,)
        tables = (
            Table(pass_twiddles, (radices, dtype)) if max(map(len, radices)) > 1 else None,
            Table(large_table, (sweep.twiddle_length, dtype)) if sweep.twiddle_length else None,
            chirps.chirp(chirp_length, dtype) if load_chirp or store_chirp else None,
            chirps.spectrum(chirp_length, factors, dtype)
            if block.convolves and has_chirps
            else None,
        )
        width = self._start_blocks_aligned(block.items)
        job = self._job(width, target.compute_units // 2 * block.items, chirp_length)
        summary = f"axis {self.axis}"
        summary += "" if sweep.rows_axis is None else f" and axis {sweep.rows_axis}"
        summary += ", Bluestein" if has_chirps else ", filter" if filter_ else ""
        summary += ", radices " + " then ".join("×".join(map(str, chain)) for chain in radices)
        blocks = ceil_div(self.line_count, block.items)
        return self._steps(kernel, blocks, multipliers, job, tables, summary)

    def _start_blocks_aligned(self, items: int) -> int:
        """Pad a long first axis of columns to whole blocks. Returns its true length, or else 0."""
        access = self.access
        if not access.across or access.misaligned or len(self.lines) < 2:
            return 0
        width, strides = self.lines[0]
        if width <= 4 * items:
            return 0
        self.lines[0] = Axis(ceil_div(width, items) * items, strides)
        return width

    def _has_pairs(self, stream: int, buffer: Buffer, side: Side) -> bool:
        others = (axis.strides[stream] for axis in self.lines)
        is_whole = not side.rotates and min(side.extent, self.line.n) % 2 == 0
        return buffer.holds_pairs(side.stride, others) and is_whole

    def _hook_constants(self, length_is_fixed: bool) -> dict[str, Any]:
        real, is_hooked = np.finfo(self.dtype).dtype, self.form != Form.COMPLEX
        packed, pre, post = is_hooked and self.line.packed, self.sweep.pre, self.sweep.post
        return {
            "AXES": self.room,
            "Real": real,
            "Loaded": real if self.sweep.source.is_real else self.dtype,
            "Stored": real if self.sweep.out.is_real else self.dtype,
            "READS": int(self.reads),
            "WRITES": int(self.writes),
            "PACKED": packed,
            "SINE": is_hooked and self.line.sine,
            "GATHERS": self.access.gathers,
            "PADDED": self.padded,
            "KNOWN_POINTS": self.line.points if length_is_fixed and is_hooked else 0,
            "ROOT_DIGITS": self.roots.digits,
            "UNIT_LOAD": self.load.stride == 1,
            "UNIT_STORE": self.store.stride == 1,
            "PAIRED_LOAD": packed and self._has_pairs(SOURCE, self.sweep.source, self.load),
            "PAIRED_STORE": packed and self._has_pairs(OUT, self.sweep.out, self.store),
            "ROTATED_LOAD": self.load.rotates,
            "ROTATED_STORE": self.store.rotates,
            "CROPPED": self.cropped,
            "HAS_PRE": pre is not None,
            "HAS_POST": post is not None,
            "Pre": pre.dtype if pre else real,
            "Post": post.dtype if post else real,
            "UNIT_PRE": self.load.factor_stride == 1,
            "UNIT_POST": self.store.factor_stride == 1,
        }

    def _job(self, width: int = 0, lookahead: int = 0, chirp_length: int = 0) -> list[int]:
        """The `Job` of job.cuh, after its first word."""
        sweep, line, (dtype, scale, edge, backwards) = self.sweep, self.line, self.settings
        sign = -1 if sweep.opens and line.conjugate_in else 1
        signed_scale = -scale if sweep.closes and line.conjugate_out else scale
        numbers = np.array([sign, scale, signed_scale, edge, 1 / edge], np.finfo(dtype).dtype)
        direction = -1 if backwards else 1
        return [
            *(direction, self.line_count, width, direction * lookahead),
            *(*self.load, *self.store, sweep.filter_stride),
            *(line.points, chirp_length, self.roots.shift_step, self.roots.shift_offset),
            *numbers.view(f"u{numbers.itemsize}").tolist(),
        ]

    def _steps(
        self,
        kernel: Kernel,
        blocks: int,
        factors: tuple[Factor | None, ...],
        job: list[int],
        tables: tuple[Any, ...],
        summary: str,
    ) -> list[Step]:
        names = (factor.name if factor else NO_FACTOR for factor in factors)
        slots = self.sweep.source.name, self.sweep.out.name, *names
        fixed = (
            pack_layout(self.lines, STREAMS, self.room),
            self.roots.turns,
            self.roots.shifts,
            *tables,
        )
        most, steps = self.target.max_blocks(kernel.threads), []
        for done in range(0, blocks, most):
            first_block = blocks - 1 - done if self.settings.backwards else done
            arguments = by_value([first_block, *job]), *fixed
            steps.append(Step(kernel, min(most, blocks - done), slots, arguments, summary))
        return steps
