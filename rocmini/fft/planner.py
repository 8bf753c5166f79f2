"""Turns a transform of strided arrays into kernel launches. Pure: it needs no device."""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.spec import Step
from ..runtime.target import Target
from . import sweeps
from .forms import Form, Line
from .splitting import Split, split_length
from .steps import Settings, block_of, plan_steps
from .sweeps import Buffer, Route, Sweep


class Problem(NamedTuple):
    """`lines` pairs each transformed axis with its transform. At most one is real."""

    shape: tuple[int, ...]  # of the source
    dtype: np.dtype  # complex64 or complex128: the precision
    lines: tuple[tuple[int, Line], ...]
    source: Buffer
    out: Buffer  # has the source's name if the transform is in place
    scale: float = 1.0
    edge: float = 1.0

    @classmethod
    def of_vector(cls, n: int, dtype: np.dtype, scale: float) -> "Problem":
        lines = ((0, Line(Form.COMPLEX, n)),)
        return cls((n,), dtype, lines, Buffer("source", (1,)), Buffer("out", (1,)), scale)


class Schedule(NamedTuple):
    steps: tuple[Step, ...]
    scratch: tuple[tuple[str, int], ...]  # the name of each buffer, and its bytes
    passes: int


def plan_fft(problem: Problem, target: Target) -> Schedule:
    planner = _Planner(problem, target)
    found = planner.sweeps()
    # The first axis takes the whole scale, as in SciPy, so that the later ones do not overflow.
    scaled = next((sweep for sweep in found if sweep.closes), None)
    steps = []
    for i, sweep in enumerate(found):
        # Odd sweeps run backwards, so that they begin on what the last one left in the cache.
        scale, backwards = problem.scale if sweep is scaled else 1, i % 2 == 1
        steps += plan_steps(sweep, Settings(problem.dtype, scale, problem.edge, backwards), target)
    return Schedule(tuple(steps), tuple(planner.scratch.items()), len(found))


class _Planner:
    def __init__(self, problem: Problem, target: Target) -> None:
        self.problem, self.target, self.itemsize = problem, target, problem.dtype.itemsize
        self.scratch: dict[str, int] = {}
        # Cropping only shortens what is read. Padding happens as each axis is transformed, so the
        # axes before it skip the lines that would be all zeros.
        self.shape = list(problem.shape)
        for axis, line in problem.lines:
            self.shape[axis] = min(self.shape[axis], line.items_in)

    def sweeps(self) -> list[Sweep]:
        problem = self.problem
        lines = dict(problem.lines)
        if any(length == 0 for axis, length in enumerate(self.shape) if axis not in lines):
            return []
        first = [axis for axis in lines if lines[axis].form == Form.FROM_REAL]
        last = [axis for axis in lines if lines[axis].form == Form.TO_REAL]
        middle = [axis for axis in lines if axis not in first + last]
        needed = [
            a
            for a in middle
            if lines[a].form != Form.COMPLEX or lines[a].n > 1 or not self.shape[a]
        ]
        middle = needed if needed or first or last else middle[:1]

        source, found = problem.source, []
        for axis in first:
            found += self._along(axis, lines[axis], source, problem.out)
            source = problem.out
        out = problem.out
        if middle and last:  # the complex axes need a place, since the input is never changed
            shape = [lines[a].n if a in middle else n for a, n in enumerate(self.shape)]
            out = self._scratch("spectrum", shape, problem.out)
        while middle:
            found += self._next_of(middle, lines, source, out)
            source = out
        for axis in last:
            found += self._along(axis, lines[axis], source, problem.out)
        return found

    def _next_of(
        self, axes: list[int], lines: dict[int, Line], source: Buffer, out: Buffer
    ) -> list[Sweep]:
        """Transform one of the axes, or a plane of two, and take it off the list."""
        # The order follows the result's layout, so that the input's does not change the rounding.
        axes.sort(key=lambda axis: abs(out.strides[axis]))
        if len(axes) > 1 and (plane := self._plane(axes[1], axes[0], lines, source, out)):
            rows_axis, axis = axes.pop(0), axes.pop(0)
            if self._is_fastest(rows_axis, source):
                return [plane]
            columns = self._along(axis, lines[axis], source, out)
            return columns + self._along(rows_axis, lines[rows_axis], out, out)
        axis = axes[0]
        if source.name != out.name:
            # A split cannot work in place, so now is when one needs no scratch.
            routes = [Route(lines[a], a, tuple(self.shape), source, out) for a in axes]
            axis = next((r.axis for r in routes if len(self._split(r).factors) > 1), axis)
        axes.remove(axis)
        return self._along(axis, lines[axis], source, out)

    def _plane(
        self, axis: int, rows_axis: int, lines: dict[int, Line], source: Buffer, out: Buffer
    ) -> Sweep | None:
        if any(
            lines[a].form != Form.COMPLEX or lines[a].n != self.shape[a] for a in (axis, rows_axis)
        ):
            return None
        if not self._is_fastest(rows_axis, out):
            return None
        sweep = sweeps.planes(Route(lines[axis], axis, tuple(self.shape), source, out), rows_axis)
        return sweep if block_of(sweep, self.itemsize, self.target) else None

    def _is_fastest(self, axis: int, buffer: Buffer) -> bool:
        steps = (abs(stride) for stride, n in zip(buffer.strides, self.shape) if n > 1)
        return abs(buffer.strides[axis]) <= min(steps)

    def _split(self, route: Route) -> Split:
        access = sweeps.arrange(sweeps.whole(route), self.itemsize)[1]
        in_place = route.source.name == route.out.name
        return split_length(route.line.points, self.itemsize, access, in_place, self.target)

    def _along(self, axis: int, line: Line, source: Buffer, out: Buffer) -> list[Sweep]:
        route = Route(line, axis, tuple(self.shape), source, out)
        split = self._split(route)
        self.shape[axis] = line.items_out
        if len(split.factors) == 1:
            return [sweeps.whole(route)]
        if source.name != out.name and not split.convolves and not line.gathers:
            if line.form == Form.COMPLEX:
                return sweeps.factored(route, split.factors, out)
            if line.packed and (pairs := self._as_pairs(out, axis)):
                return sweeps.factored(route, split.factors, pairs)
        shape = [*self.shape[:axis], math.prod(split.factors), *self.shape[axis + 1 :]]
        work = self._scratch("scratch", shape, out)
        return (sweeps.convolved if split.convolves else sweeps.factored)(
            route, split.factors, work
        )

    def _as_pairs(self, real: Buffer, axis: int) -> Buffer | None:
        """The same memory as complex numbers, if it allows that."""
        others = [s for a, s in enumerate(real.strides) if a != axis and self.shape[a] > 1]
        if real.strides[axis] != 1 or not real.pairs_align or any(s % 2 for s in others):
            return None
        return Buffer(
            real.name, tuple(1 if a == axis else s // 2 for a, s in enumerate(real.strides))
        )

    def _scratch(self, name: str, shape: list[int], like: Buffer) -> Buffer:
        """A dense buffer with its axes in the order of another's."""
        strides, size = [0] * len(shape), 1
        for axis in sorted(range(len(shape)), key=lambda a: (abs(like.strides[a]), -a)):
            strides[axis] = size
            # Columns are slow to store unless rows start on a sector, which is worth a little room.
            is_long_row = size == 1 and shape[axis] >= 256 and name == "spectrum"
            size *= shape[axis] + (-shape[axis] % (64 // self.itemsize) if is_long_row else 0)
        self.scratch[name] = max(size * self.itemsize, self.scratch.get(name, 0))
        return Buffer(name, tuple(strides))
