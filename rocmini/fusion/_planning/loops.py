"""Launches of the kernels that have no transform: a formula on every item, and reductions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.fft.engine import Apply, Operand
from rocmini.primitives import formulas
from rocmini.primitives.map import map_kernel, map_step
from rocmini.primitives.reduce import reduce_kernel, reduce_step
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Repeated, Struct, c_type
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import Axis, c_strides, layout_struct, merge_axes, pack_layout
from rocmini.runtime.spec import Step

from .graph import MAX_RANK, Reduction

_THREADS = 256
_MOST_NARROW = 2**31 - 2**24  # items that a 32-bit offset reaches, with room for the last block
_ACCUMULATORS = {"f": "f8", "c": "c16", "i": "i8", "u": "u8", "b": "i8"}
_COMBINATIONS = "add", "minimum", "maximum"


class Wrap(NamedTuple):
    """From position `first` of the frame's axis on, a read's offset grows by `jump` items."""

    read: int
    axis: int
    first: int
    jump: int


class Guard(NamedTuple):
    """Outside `count` positions of the frame's axis, from `first` on, a read takes item 0."""

    axis: int
    first: int
    count: int  # type: ignore[assignment]


class Addressing(NamedTuple):
    """What strides cannot say about the reads."""

    wraps: Sequence[Wrap]
    guards: Sequence[Sequence[Guard]]  # for each read


class _Loop:
    """Tracks an offset (a stream) for each array, each counted axis, and the kernel itself."""

    def __init__(self, work: Apply, addressing: Addressing, frame: tuple[int, ...]) -> None:
        self.work, (self.wraps, self.guarded) = work, addressing
        self.guards = list(dict.fromkeys(guard for own in self.guarded for guard in own))
        self.counted = sorted({w.axis for w in self.wraps} | {g.axis for g in self.guards})
        self.streams = len(work.operands) + len(self.counted) + 1
        self.axes = [
            Axis(n, (*(o.strides[a] for o in work.operands), *(a == c for c in self.counted), 0))
            for a, n in enumerate(frame)
        ]
        self.slots = *(array.name for array in work.operands), *(slot for slot, _ in work.scalars)
        item_bytes = sum(array.dtype.itemsize for array in work.operands)
        weight = sum(map(formulas.weight, work.formula))
        self.rounds = 4 if item_bytes <= 32 and weight <= 150 else 2 if item_bytes <= 64 else 1
        # Twice the reach, for positions that have yet to be clamped or to wrap.
        reach = (
            abs(o.start) + sum(abs(s) * n for s, n in zip(o.strides, frame)) for o in work.operands
        )
        self.offset = I32 if 2 * max([math.prod(frame), *reach]) < _MOST_NARROW else I64

    def _position(self, axis: int) -> str:
        return f"at[{len(self.work.operands) + self.counted.index(axis)}]"

    def text(self, results: Sequence[int], file: str) -> str:
        """The kernel's first parameters, its `Arrays` and their `Results`; then `file`."""
        work, reads = self.work, len(self.work.reads)
        typed = [
            (f"{'const ' * (i < reads)}{c_type(array.dtype)}*", f"array_{i}")
            for i, array in enumerate(work.operands)
        ]
        typed += [(c_type(dtype), f"scalar_{i}") for i, (_, dtype) in enumerate(work.scalars)]
        offsets = [
            f"at[{i}]" + f" + Offset(job.start[{i}])" * bool(array.start)
            for i, array in enumerate(work.operands)
        ]
        for k, wrap in enumerate(self.wraps):
            is_before = f"{self._position(wrap.axis)} < Offset(job.first[{k}])"
            offsets[wrap.read] += f" + ({is_before} ? 0 : Offset(job.jump[{k}]))"
        tests = {
            guard: f"is_within({self._position(guard.axis)}, job.first[{k}], job.jump[{k}])"
            for k, guard in enumerate(self.guards, len(self.wraps))
        }
        for i, own in enumerate(self.guarded):
            if own:
                offsets[i] = f"{' & '.join(map(tests.__getitem__, own))} ? {offsets[i]} : 0"
        items = [f"op::loaded(array_{i}[{offsets[i]}])" for i in range(reads)]
        lines = [
            formulas.header(may_branch=True, is_loop=True),
            '#include "fusion/_planning/kernels/loop.cuh"',
            "#define ARRAY_PARAMETERS " + "".join(f"{kind} {name}, " for kind, name in typed),
            "#define ARRAYS " + ", ".join(name for _, name in typed),
            "struct Items {",
            *(f"{c_type(array.dtype)} operand_{i};" for i, array in enumerate(work.reads)),
            "};\nstruct Results {",
            *(f"{c_type(work.formula[term].dtype)} of_{i};" for i, term in enumerate(results)),
            "};\nstruct Arrays {",
            *(f"{kind} {name};" for kind, name in typed),
            "DEVICE Items loaded(const Position& at, const Job& job) const {",
            f"return {{{', '.join(items)}}}; }}",
            "DEVICE Results evaluated(const Items& items) const {",
            formulas.statements(work.formula, "items.{}"),
            f"return {{{', '.join(f't{term}' for term in results)}}}; }}",
            "DEVICE void store(const Position& at, const Results& results) const {",
            *(f"array_{i}[at[{i}]] = results.of_{i - reads};" for i in range(reads, len(offsets))),
            "}};",
            f'#include "fusion/_planning/kernels/{file}"',
        ]
        return "\n".join(lines)

    def job(self, divisor: int = 1, **own: Any) -> tuple[Struct, np.void]:
        fields = {
            **own,
            "start": [array.start for array in self.work.operands] or [0],
            "first": [*(w.first for w in self.wraps), *(g.first for g in self.guards)] or [0],
            "jump": [*(w.jump for w in self.wraps), *(g.count for g in self.guards)] or [0],
        }
        kind = self.offset  # as narrow as it can be, to save AMD's scalar registers
        kinds = {k: kind if np.isscalar(v) else Repeated(kind, len(v)) for k, v in fields.items()}
        struct = Struct("Job", (*kinds.items(), ("divisor", I64)))
        return struct, struct.pack(**fields, divisor=divisor)


def _padded_rank(axes: list[Axis], min_rank: int) -> int:
    """Rounds the rank up, so that similar ranks share a kernel."""
    return max(min_rank, len(axes)) if len(axes) <= 4 else MAX_RANK + 1


def plan_map(work: Apply, addressing: Addressing, frame: tuple[int, ...], target: Target) -> Step:
    """A thread takes a few items along the fastest axis, so it computes its offsets only once."""
    loop = _Loop(work, addressing, frame)
    lone = Axis(1, (0,) * loop.streams)
    (length, strides), *slower = merge_axes(loop.axes, by=len(work.reads)) or [lone]
    strides = (*strides[:-1], 1)
    runs = ceil_div(length, _THREADS * loop.rounds)
    lanes = ceil_div(length, runs * loop.rounds)
    lanes = ceil_div(lanes, target.wave) * target.wave if lanes >= 4 * target.wave - 8 else lanes
    along = Axis(runs, tuple(stride * lanes * loop.rounds for stride in strides))
    axes = [Axis(lanes, strides), *[along] * (runs > 1), *slower]
    threads, rank = math.prod(axis.length for axis in axes), _padded_rank(axes, 3)
    struct, job = loop.job(length=length, lanes=lanes, stride=strides)
    kernel = map_kernel(
        "fused_map",
        loop.text([term for term, _ in work.writes], "map.cuh"),
        may_exceed_grid=loop.offset == I64,
        threads=_THREADS,
        declares=(layout_struct(loop.streams, rank, loop.offset), struct),
        unloads=True,
        Offset=loop.offset,
        RANK=rank,
        ROUNDS=loop.rounds,
    )
    fixed = job, pack_layout(axes, loop.streams, rank, loop.offset)
    return map_step(kernel, threads, loop.slots, fixed, target)


def plan_reduction(
    work: Apply,
    addressing: Addressing,
    frame: tuple[int, ...],
    spec: Reduction,
    out: Operand,
    target: Target,
) -> Step:
    assert work.result is not None
    loop, kept_shape = _Loop(work, addressing, frame), list(frame)
    for axis in spec.axes:
        kept_shape[axis] = 1
    loop.rounds *= 2 if len(work.reads) == 1 and work.reads[0].dtype.itemsize <= 4 else 1
    sizes = [math.prod(n for n, s in zip(frame, read.strides) if s) for read in work.reads]
    largest = sizes.index(max(sizes)) if sizes else -1
    axes = [Axis(n, (*own[:-1], s)) for (n, own), s in zip(loop.axes, c_strides(kept_shape))]
    kept = merge_axes((x for a, x in enumerate(axes) if a not in spec.axes), by=largest)
    summed = merge_axes((loop.axes[axis] for axis in spec.axes), by=largest)
    results, terms = (math.prod(axis.length for axis in side) for side in (kept, summed))
    steps = [abs(side[0].strides[largest]) if side else math.inf for side in (kept, summed)]
    ranks = _padded_rank(kept, 2), _padded_rank(summed, 1)
    rank, (struct, job) = max(ranks), loop.job(divisor=spec.divisor)
    kernel = reduce_kernel(
        "fused_sum" if spec.function == "add" else f"fused_{spec.function}",
        loop.text([work.result], "reduction.cuh"),
        np.dtype(_ACCUMULATORS[out.dtype.kind]),
        declares=(layout_struct(loop.streams, rank, loop.offset), struct),
        unloads=True,
        Out=out.dtype,
        Offset=loop.offset,
        KEPT_RANK=ranks[0],
        SUMMED_RANK=ranks[1],
        FINISHES=True,
        COMBINATION=_COMBINATIONS.index(spec.function),
        ROUNDS=loop.rounds,
    )
    fixed = job, *(pack_layout(side, loop.streams, rank, loop.offset) for side in (kept, summed))
    is_across, slots = steps[0] < steps[1], (*loop.slots, out.name)
    return reduce_step(kernel, results, terms, is_across, slots, fixed, target)
