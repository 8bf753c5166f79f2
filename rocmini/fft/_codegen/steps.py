"""Turns sweeps into launches: each kernel's constants, its job, its layout and its tables."""

import functools
import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rocmini.fft._planning.geometry import Geometry
from rocmini.fft._planning.planner import Problem, plan_fft
from rocmini.fft._planning.splitting import block_of
from rocmini.fft._planning.sweeps import (
    LOAD_POSITION,
    OUT,
    SOURCE,
    STORE_POSITION,
    Buffer,
    Route,
    Stream,
    Sweep,
    arrange,
    uses_positions,
    whole,
)
from rocmini.fft._problem.forms import Form
from rocmini.fft._problem.hooks import HookChain
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I64, Declaration, Repeated, Struct
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import MAX_AXES, Axis, layout_struct, pack_layout
from rocmini.runtime.spec import Kernel, Step, Table
from rocmini.twiddle.tables import DIGIT_BITS, digit_count, large_table

from . import chirps
from .butterflies import butterflies
from .hook_text import HookText
from .passes import pass_constants, pass_twiddles
from .residency import batch_constants, placement_constants
from .roots import root_tables
from .sides import plane_strides, point_strides

_GATHER_THREADS, _GATHER_ROUNDS = 256, 2


class Chirp(IntEnum):
    """Whose positions index Bluestein's chirp."""

    NO_CHIRP = 0
    OF_SWEEP = 1
    OF_LINE = 2


class Schedule(NamedTuple):
    steps: tuple[Step, ...]
    scratch: tuple[tuple[str, int], ...]  # the name of each buffer, and its bytes
    passes: int


class Settings(NamedTuple):
    """What a launch needs to know beyond its sweep."""

    dtype: np.dtype
    scale: float
    edge: float  # the weight of a DCT's end points
    backwards: bool  # blocks run from the last line to the first


def schedule_of(problem: Problem, target: Target) -> Schedule:
    (sweeps, scratch, scaled), steps = plan_fft(problem, target), []
    for i, sweep in enumerate(sweeps):
        # Odd sweeps run backwards, so that they begin on what the last one left in the cache.
        scale, backwards = problem.scale if sweep is scaled else 1, i % 2 == 1
        steps += _steps_of(sweep, Settings(problem.dtype, scale, problem.edge, backwards), target)
    return Schedule(tuple(steps), scratch, len(sweeps))


@functools.lru_cache(256)
def _job_struct(real: np.dtype, streams: int, hooks: tuple[tuple[str, Struct], ...]) -> Struct:
    """A kernel's run-time parameters."""
    own = Struct.of(
        "JobFields",
        first_block=I64,  # which lines a launch covers, and in what order
        direction=I64,
        lines=I64,
        width=I64,
        lookahead=I64,
        stride=Repeated(I64, streams),  # from one item of a line to the next
        plane_stride=Repeated(I64, streams),  # between the lines of a plane
        load_step=I64,  # from one position of this sweep to the next
        store_step=I64,
        points=I64,  # of the whole line
        chirp_length=I64,
        shift_step=I64,  # the exponents of `Roots::shift`
        shift_offset=I64,
        sign=real,  # -1 conjugates: an inverse is two conjugations
        scale=real,
        signed_scale=real,
        edge=real,  # the weights of `orthogonalize`
        inverse_edge=real,
    )
    return Struct(own.name, own.fields + hooks)


def single_sweep(route: Route, dtype: np.dtype, scale: float, target: Target) -> tuple[Step, ...]:
    """The launches for hooks that need a whole line in one block; none if a line is too long."""
    sweep = whole(route)
    if block_of(sweep, dtype.itemsize, target) is None:
        return ()
    return tuple(_steps_of(sweep, Settings(dtype, scale, 1.0, False), target))


def _steps_of(sweep: Sweep, settings: Settings, target: Target) -> list[Step]:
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
        self.lines, self.access = arrange(sweep, self.dtype.itemsize, target)
        self.room = 4 if len(self.lines) <= 4 else MAX_AXES  # fewer arguments launch faster
        self.reads = self.line.form if sweep.opens else Form.COMPLEX
        self.writes = self.line.written_form if sweep.closes else Form.COMPLEX
        self.form = max(self.reads, self.writes)  # COMPLEX unless a reader or a writer is at work
        self.is_whole = sweep.opens and sweep.closes
        self.roots = root_tables(self.line._replace(form=self.form), self.dtype, not self.is_whole)
        self.hooks, self.strides = sweep.hooks, point_strides(sweep)
        self.hook_text = HookText(sweep, self.strides)
        real, hook_fields = np.finfo(self.dtype).dtype, tuple(self.hook_text.structs.items())
        self.job_struct = _job_struct(real, len(self.strides), hook_fields)

        self.part_of_load, self.part_of_store = uses_positions(sweep)
        loaded, _, stored = map(len, sweep.operands)
        streams = range(len(Stream), len(self.strides))
        if self.part_of_load or sweep.only_writes:
            position = STORE_POSITION if sweep.only_writes else LOAD_POSITION
            self._address_by(position, [SOURCE, *streams[:loaded]])
        if self.part_of_store:
            self._address_by(STORE_POSITION, [OUT, *streams[len(streams) - stored :]])

    def _address_by(self, position: int, streams: list[int]) -> None:
        """A side that is given positions finds addresses from them, so the layout must not."""
        for i, (length, strides) in enumerate(self.lines):
            moved = list(strides)
            for stream in streams:
                moved[stream] -= strides[position] * self.strides[stream]
            self.lines[i] = Axis(length, tuple(moved))

    @property
    def declarations(self) -> tuple[Declaration, ...]:
        return Form, Stream, Chirp, layout_struct(len(self.strides), self.room), self.job_struct

    @property
    def line_count(self) -> int:
        return math.prod(axis.length for axis in self.lines)

    @property
    def name(self) -> str:
        form = "filter" if self.hooks.middle else self.form.name.lower().replace("complex", "fft")
        return f"{form.replace('dct', 'dst') if self.line.sine else form}_{self.dtype.name}"

    def gather(self) -> list[Step]:
        kernel = Kernel.of(
            f"{self.name}_gather",
            "fft/_codegen/kernels/gather.cu",
            threads=_GATHER_THREADS,
            generated=self.hook_text.text,
            declares=self.declarations,
            unloads=True,
            ROUNDS=_GATHER_ROUNDS,
            **self._side_constants(False),
        )
        blocks = ceil_div(self.line_count, _GATHER_THREADS * _GATHER_ROUNDS)
        summary = f"axis {self.axis}, unpacking"
        resident = self.target.resident_blocks(kernel.threads)
        return self._steps(kernel, blocks, self._job(), (), summary, resident)

    def transform(self, block: Geometry) -> list[Step]:
        sweep, dtype, target = self.sweep, self.dtype, self.target
        is_bluestein = block.convolves and not sweep.filters
        load_chirp, store_chirp = (
            Chirp.OF_SWEEP if is_bluestein else Chirp.OF_LINE if is_chirped else Chirp.NO_CHIRP
            for is_chirped in (sweep.load_chirp, sweep.store_chirp)
        )
        reads_in_order = (
            self.reads <= Form.FROM_REAL
            and sweep.rows_axis is None
            and not (
                load_chirp
                or self.part_of_load
                or any(hook.DROPS or hook.bypasses or hook.KNOWS_REPEAT for hook in self.hooks.load)
            )
        )
        # A hook's loads keep memory busy, and a prefetch of columns would delay them.
        is_busy = any(sweep.operands) and block.access.load_across and block.resident == 1
        has_chirps = is_bluestein or bool(sweep.convolution)
        radices = tuple(chain.radices for chain in block.chains)
        passes, lds_bytes = pass_constants(block)
        lds_bytes = max([lds_bytes, *(hook.lds_bytes * block.threads for hook in self.hooks.load)])
        resident = min(block.resident, target.resident_blocks(block.threads, lds_bytes))
        has_frames = any(hook.KNOWS_REPEAT for hook in self.hooks.load)
        factors = sum(bool(operand.name) for operand in sweep.operands[0]) + bool(load_chirp)
        lengths = "_".join(str(chain.length) for chain in block.chains)
        sides = "".join("c" if across else "r" for across in block.access[:2])  # columns or rows
        kernel = Kernel.of(
            f"{self.name}_{lengths}_{sides}",
            "fft/_codegen/kernels/fft.cu",
            threads=block.threads,
            lds_bytes=lds_bytes,
            generated=f"{butterflies(radices, block.folds_twiddles)}\n{self.hook_text.text}",
            declares=self.declarations,
            unloads=True,
            **batch_constants(block, resident, self.reads, self.roots.digits, factors),
            **placement_constants(block, resident, has_frames),
            PART_OF_LOAD=self.part_of_load,
            PART_OF_STORE=self.part_of_store,
            LOAD_CHIRP=int(load_chirp),
            STORE_CHIRP=int(store_chirp),
            TWIDDLE_DIGITS=digit_count(sweep.twiddle_length) if sweep.twiddle_length else 0,
            FILTERS=self.access.filters,
            MIRRORS=self.access.mirrors,
            PREFETCH=block.prefetches and reads_in_order and not is_busy,
            **self._side_constants(self.is_whole and not is_bluestein),
            **passes,
        )

        chirp_length = sweep.n if is_bluestein else self.line.points
        padded = sweep.convolution or (block.chains[0].length,)
        tables = (
            Table(pass_twiddles, (radices, dtype)) if max(map(len, radices)) > 1 else None,
            Table(large_table, (sweep.twiddle_length, dtype)) if sweep.twiddle_length else None,
            chirps.chirp(chirp_length, dtype) if load_chirp or store_chirp else None,
            chirps.spectrum(chirp_length, padded, dtype, schedule_of, self.target)
            if block.convolves and has_chirps
            else None,
        )
        width = self._start_blocks_aligned(block.items)
        job = self._job(width, target.compute_units // 2 * block.items, chirp_length)
        summary = f"axis {self.axis}"
        summary += "" if sweep.rows_axis is None else f" and axis {sweep.rows_axis}"
        summary += ", Bluestein" if has_chirps else ", filter" if self.hooks.middle else ""
        summary += ", radices " + " then ".join("×".join(map(str, chain)) for chain in radices)
        blocks = ceil_div(self.line_count, block.items)
        return self._steps(kernel, blocks, job, tables, summary, resident)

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

    def _has_pairs(self, stream: int, buffer: Buffer, chain: HookChain) -> bool:
        others = (axis.strides[stream] for axis in self.lines)
        is_whole = self.line.n % 2 == 0 and all(hook.keeps_pairs() for hook in chain)
        return buffer.holds_pairs(self.strides[stream], others) and is_whole

    def _side_constants(self, length_is_fixed: bool) -> dict[str, Any]:
        """The constants of reader.cuh and writer.cuh."""
        sweep, real, has_form = self.sweep, np.finfo(self.dtype).dtype, self.form != Form.COMPLEX
        packed = has_form and self.line.packed
        moves_loads, _, moves_stores = (any(hook.MOVES for hook in chain) for chain in self.hooks)
        return {
            "Real": real,
            "Loaded": real if sweep.source.is_real else self.dtype,
            "Stored": real if sweep.out.is_real else self.dtype,
            "READS": int(self.reads),
            "WRITES": int(self.writes),
            "PACKED": packed,
            "SINE": has_form and self.line.sine,
            "GATHERS": self.access.gathers,
            "KNOWN_POINTS": self.line.points if length_is_fixed and has_form else 0,
            "DIGIT_BITS": DIGIT_BITS,
            "ROOT_DIGITS": self.roots.digits,
            "LOADS_IN_ORDER": self.form == Form.COMPLEX and not (self.part_of_load or moves_loads),
            "STORES_IN_ORDER": self.form == Form.COMPLEX
            and not (self.part_of_store or moves_stores),
            "UNIT_LOAD": self.strides[SOURCE] == 1,
            "UNIT_STORE": self.strides[OUT] == 1,
            "PAIRED_LOAD": packed and self._has_pairs(SOURCE, sweep.source, self.hooks.load),
            "PAIRED_STORE": packed and self._has_pairs(OUT, sweep.out, self.hooks.store),
        }

    def _job(self, width: int = 0, lookahead: int = 0, chirp_length: int = 0) -> dict[str, Any]:
        """All of the `Job` but its first block."""
        sweep, line, (_, scale, edge, backwards) = self.sweep, self.line, self.settings
        direction = -1 if backwards else 1
        return {
            "direction": direction,
            "lines": self.line_count,
            "width": width,
            "lookahead": direction * lookahead,
            "stride": self.strides,
            "plane_stride": plane_strides(sweep),
            "load_step": sweep.steps[0],
            "store_step": sweep.steps[1],
            "points": line.points,
            "chirp_length": chirp_length,
            "shift_step": self.roots.shift_step,
            "shift_offset": self.roots.shift_offset,
            "sign": -1 if sweep.opens and line.conjugate_in else 1,
            "scale": scale,
            "signed_scale": -scale if sweep.closes and line.conjugate_out else scale,
            "edge": edge,
            "inverse_edge": 1 / edge,
            **self.hook_text.values,
        }

    def _steps(
        self,
        kernel: Kernel,
        blocks: int,
        job: dict[str, Any],
        tables: tuple[Any, ...],
        summary: str,
        resident: int,
    ) -> list[Step]:
        slots = self.sweep.source.name, self.sweep.out.name, *self.hook_text.slots
        layout = pack_layout(self.lines, len(self.strides), self.room)
        fixed = layout, self.roots.real_twiddles, self.roots.shifts, *tables
        limit, steps = self.target.max_blocks(kernel.threads), []
        for done in range(0, blocks, limit):
            first_block = blocks - 1 - done if self.settings.backwards else done
            arguments = self.job_struct.pack(first_block=first_block, **job), *fixed
            steps.append(
                Step(kernel, min(limit, blocks - done), slots, arguments, (), summary, resident)
            )
        return steps
