"""Fuses elementwise work into a transform's kernels, at up to three sites.

The prologue runs at the first load and the epilogue at the last store. The middle runs between a
transform and its inverse, if they share a kernel.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.fft.engine import (
    Buffer,
    Form,
    HookChain,
    Hooks,
    Line,
    Operand,
    Problem,
    Request,
    Rotate,
    problem_for,
    schedule_of,
)
from rocmini.runtime.cards.target import Target
from rocmini.runtime.layout import c_strides

from .expressions import Expression, Limits, Read
from .graph import TRANSFORM, VIEW, Node, identity, shifted, shifts_of
from .memory import Memory, describe

SITE_LIMITS = Limits(arrays=6, scalar_bytes=32, weight=150)
_MAX_REGION = 48

Shifts = tuple[int, ...]
Region = dict[Node, Shifts]  # item i of each comes from item i + shift of the transform
Lines = tuple[tuple[int, Line], ...]


class _Site(NamedTuple):
    expression: Expression
    shifts: Shifts  # position i of the frame is position i + shift of the transform
    kept: Sequence[Node] = ()  # what it stores


def _is_complex_dct(node: Node) -> bool:
    """A complex DCT is two real ones, so no kernel holds a whole item."""
    return node.detail.kind.is_trigonometric and node.dtype.kind == "c"


def _can_rotate(node: Node, shifts: Shifts, loads: bool) -> bool:
    free = {
        axis
        for axis, line in node.detail.lines
        if line.form == Form.COMPLEX and not (line.on_load or line.on_store)
        if not loads or line.n == node.detail.shape[axis]
    }
    return all(axis in free for axis, shift in enumerate(shifts) if shift)


def _rotate(lines: Lines, side: str, shifts: Shifts) -> Lines:
    def rotated(line: Line, shift: int) -> Line:
        rotation: Any = {side: (Rotate(line.n, -shift % line.n),)}
        return line._replace(**rotation) if shift else line

    return tuple((axis, rotated(line, shifts[axis])) for axis, line in lines)


def _is_inverse(back: Node, first: Node) -> bool:
    """Whether `back` inverts `first`, so that they can share a kernel as in a spectral filter."""
    forward, inverse = first.detail, back.detail
    names = forward.kind.name, inverse.kind.name
    stores = {axis: line.on_store for axis, line in forward.lines}
    return (
        (set(names) <= {"fftn", "ifftn"} or names == ("rfftn", "irfftn"))
        and dict(zip(forward.axes, forward.lengths)) == dict(zip(inverse.axes, inverse.lengths))
        and (names[0] != "rfftn" or forward.axes[-1] == inverse.axes[-1])
        and forward.dtype.char.upper() == inverse.dtype.char.upper()
        and stores == {axis: line.on_load for axis, line in inverse.lines}
        and not any(line.on_load and line.n < forward.shape[axis] for axis, line in forward.lines)
    )


@functools.lru_cache(16)
def _favouring_filters(target: Target) -> Target:
    """Near the length at which a filter across columns stops paying, take the fewer launches."""
    longer = 2 * target.tuning.slow_filtered_column
    return dataclasses.replace(
        target, tuning=dataclasses.replace(target.tuning, slow_filtered_column=longer)
    )


class TransformPlanner:
    """Plans the stage of one transform, and of its inverse if they can be fused."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.users: dict[Node, list[Node]] = {node: [] for node in memory.order}
        self._needs: dict[Node, set[Node]] = {}  # the heavy nodes that a node depends on
        self.done: set[Node] = set()
        for node in memory.order:
            needs = (self._needs[source] for source in node.sources)
            self._needs[node] = {node} if node.is_heavy else set().union(*needs)
            for source in node.sources:
                self.users[source].append(node)

    def is_ready(self, node: Node) -> bool:
        return self._needs[node] <= self.done

    def plan(self, first: Node) -> None:
        prologue, region = self._prologue(first), self._region(first)
        middle, last = self._middle(first, region) or (None, first)
        epilogue = self._epilogue(self._region(last) if middle else region)
        self._add(first, last, prologue, middle, epilogue)
        self.done |= {first, last}

    def _prologue(self, node: Node) -> _Site:
        memory, (source,) = self.memory, node.sources
        given = memory.input_of(node)
        if _is_complex_dct(node) or not (given.reads and given.fits(SITE_LIMITS)):
            memory.store(source)
        memory.fetch(memory.input_of(node))
        return self._unwrap(lambda at: memory.input_of(node, at), node, source.shape, loads=True)

    def _unwrap(self, lower: Any, node: Node, frame: tuple[int, ...], loads: bool) -> _Site:
        """Shifts the frame so that the fewest items wrap around, which a hook cannot read."""
        plain = lower(identity(frame))
        choices = [(0,) * len(frame)]
        for read in filter(plain.wraps, plain.reads):
            starts = {index.axis: index.start for index in read.mapping if index.step == 1}
            choices.append(tuple(-starts.get(axis, 0) % n for axis, n in enumerate(frame)))
        sites = [
            _Site(lower(shifted(frame, shifts)), shifts)
            for shifts in choices
            if _can_rotate(node, shifts, loads)
        ]

        def wrapped(site: _Site) -> int:
            reads = (read for read in site.expression.reads if read.node is not node)
            return sum(read.node.size for read in reads if site.expression.wraps(read))

        return min(
            (site for site in sites if site.expression.fits(SITE_LIMITS)),
            key=wrapped,
            default=sites[0],
        )

    def _region(self, start: Node) -> Region:
        """The nodes that are elementwise functions of a transform's result, with their shifts."""
        region = {start: (0,) * len(start.shape)}
        if _is_complex_dct(start):
            return region
        for node in self.memory.order:
            found = {region[source] for source in node.sources if source in region}
            if len(found) != 1 or node.is_heavy or node.shape != start.shape:
                continue
            if not all(source in region or self.is_ready(source) for source in node.sources):
                continue
            (shifts,) = found
            if node.name == VIEW:
                if (more := shifts_of(node.detail, node.sources[0].shape, node.shape)) is None:
                    continue
                shifts = tuple((a + b) % n for a, b, n in zip(shifts, more, node.shape))
            if _can_rotate(start, shifts, False) and len(region) < _MAX_REGION:
                region[node] = shifts
        return region

    def _to_store(self, region: Region, served: Node | None = None) -> list[Node]:
        """The nodes to store so that every user outside the region, but `served`, has its input."""
        start, *_ = region
        kept = [node for node in region if node in self.memory.wanted]

        def suffices(stored: list[Node]) -> bool:
            lost = {start}.difference(stored)
            for node in region:
                if node not in stored and not lost.isdisjoint(node.sources):
                    lost.add(node)
            return all(u in region or u is served for node in lost for u in self.users[node])

        if suffices(kept):
            return kept
        choices = [node for node in reversed(region) if suffices([*kept, node])]
        return [min(choices, key=lambda node: node.dtype.itemsize), *kept]

    def _epilogue(self, region: Region) -> _Site:
        while True:
            kept = self._to_store(region)
            expression = self.memory.expression(kept, through=region)
            if len({region[member] for member in kept}) == 1 and expression.fits(SITE_LIMITS):
                return _Site(expression, region[kept[0]], kept)
            region.popitem()

    def _middle(self, first: Node, region: Region) -> tuple[_Site, Node] | None:
        for given, shifts in region.items():
            for back in self.users[given]:
                if back.name != TRANSFORM or any(shifts) or not _is_inverse(back, first):
                    continue
                kept = self._to_store(region, back)
                results = list(dict.fromkeys([given, *kept]))

                def lower(at: Any, results: list[Node] = results) -> Expression:
                    return self.memory.expression(results, at, region)

                site = _Site(lower(None), shifts, kept)
                if not kept:
                    rotated = self._unwrap(lower, first, first.shape, loads=False)
                    site = rotated if _can_rotate(back, rotated.shifts, True) else site
                # A real line's bins are visited twice, with different rounding.
                may_write = any(
                    ln.form == Form.COMPLEX and ln.n > 1 for _, ln in first.detail.lines
                )
                if site.expression.fits(SITE_LIMITS) and all(
                    may_write and not any(region[node]) for node in kept
                ):
                    return site, back
        return None

    def _operands(self, site: _Site, own: Node | None) -> dict[Read, Operand]:
        """An array that wraps is first copied in the order in which it is read."""
        memory, expression, operands = self.memory, site.expression, {}
        memory.fetch(expression, but=own)
        for read in expression.reads:
            if read.node is own:
                continue
            source = read
            if expression.wraps(read):
                used = {index.axis for index in read.mapping}
                shape = tuple(n if axis in used else 1 for axis, n in enumerate(expression.frame))
                copy = Node(VIEW, shape, read.node.dtype, (read.node,), read.mapping)
                memory.store(copy)
                source = Read(copy, identity(shape))
            operands[read] = expression.operand(source, memory.stored[source.node])
        return operands

    def _add(
        self, first: Node, last: Node, prologue: _Site, middle: _Site | None, epilogue: _Site
    ) -> None:
        memory = self.memory
        request: Request = first.detail
        sites = [*filter(None, (prologue, middle, epilogue))]
        memory.reserved = {read.node for site in sites for read in site.expression.reads}
        loaded, stored = self._operands(prologue, None), self._operands(epilogue, last)
        between = self._operands(middle, first) if middle else {}
        memory.reserved = set()
        busy = self._order_writes(sites, may_overwrite=not _is_complex_dct(last))

        problem = problem_for(request)
        source, on_load = self._source(first, prologue, loaded, problem)
        lines, back, scale, in_middle = request.lines, tuple[Any, ...](), request.scale, HookChain()
        if middle:
            if slot := f"scale_{len(memory.stages)}" * (scale != 1):
                memory.constants[slot] = np.finfo(first.dtype).dtype.type(scale)
            writes = [(node, memory.output_for(node, pads=True)) for node in middle.kept]
            in_middle = (middle.expression.hook(between, last.sources[0], writes, slot),)
            lines = _rotate(lines, "on_store", middle.shifts)
            back = _rotate(last.detail.lines, "on_load", middle.shifts)
            back, scale = _rotate(back, "on_store", epilogue.shifts), last.detail.scale
        else:
            lines = _rotate(lines, "on_store", epilogue.shifts)
        out, on_store = self._out(last, epilogue, stored, busy)
        problem = problem._replace(
            lines=_rotate(lines, "on_load", prologue.shifts),
            source=source,
            out=out,
            scale=scale,
            back=back,
            hooks=Hooks(on_load, in_middle, on_store),
        )
        steps, scratch, _ = schedule_of(problem, _favouring_filters(memory.target))
        nulls = {"nothing", "work"}
        if any("work" in step.slots for step in steps[:-1]):
            memory.allocate("work", last.shape, last.dtype)
            nulls.remove("work")
        steps = tuple(
            step._replace(slots=tuple(None if slot in nulls else slot for slot in step.slots))
            for step in steps
        )
        for name, size in scratch:
            memory.allocate(name, (size,), np.uint8)
        memory.add(_summarize(steps, first, last, (prologue, middle, epilogue)))

    def _order_writes(self, sites: list[_Site], may_overwrite: bool) -> set[Node]:
        """Diverts the writes that must wait. Returns those that replace what the stage reads."""
        memory, epilogue = self.memory, sites[-1]
        expressions = [site.expression for site in sites]
        kept = [node for site in sites for node in site.kept]
        read_here = {read.node for expression in expressions for read in expression.reads}
        read_last = {read.node for read in epilogue.expression.reads}
        waiting, busy = memory.hazards(kept, expressions), set()
        for node in kept:
            if node in memory.writes and (replaced := memory.writes[node].overlapped & read_here):
                # A hook's pointers are `restrict`: only a dependence keeps a load before a store.
                own = {read.node for read in memory.expression([node], through=memory.order).reads}
                is_last = node in epilogue.kept and not any(epilogue.shifts)
                if may_overwrite and is_last and replaced & read_last <= own:
                    busy.add(node)
                else:
                    waiting.append(node)
        for node in dict.fromkeys(waiting):
            memory.divert(node)
        return busy.difference(waiting)

    def _source(
        self, node: Node, prologue: _Site, operands: dict[Read, Operand], plain: Problem
    ) -> tuple[Buffer, HookChain]:
        """The transform's input buffer, which is the largest operand if possible, and its hook."""
        expression, (given,) = prologue.expression, node.sources

        def items(read: Read) -> int:
            lengths = (n for n, stride in zip(expression.frame, operands[read].strides) if stride)
            return read.node.dtype.itemsize * math.prod(lengths)

        largest = max(operands, key=items)
        array, is_real = operands[largest], largest.node.dtype.kind == "f"
        if array.start or array.dtype.char.upper() != plain.dtype.char:
            source = Buffer("nothing", array.strides, node.detail.dtype.kind == "f")
            return source, (expression.hook(operands, given),)
        pairs_align = self.memory.stored[largest.node].pairs_align
        source = Buffer(array.name, array.strides, is_real, pairs_align)
        if _is_complex_dct(node):
            return Buffer(array.name, (*(2 * stride for stride in array.strides), 1), True), ()
        others = {read: operand for read, operand in operands.items() if read != largest}
        return source, (expression.hook(others, given),) if len(expression.terms) > 1 else ()

    def _out(
        self, node: Node, epilogue: _Site, operands: dict[Read, Operand], busy: set[Node]
    ) -> tuple[Buffer, HookChain]:
        """The output buffer, which is a result of the same dtype if one is free, and its hook."""
        memory, pads = self.memory, not _is_complex_dct(node)
        arrays = {kept: memory.output_for(kept, pads) for kept in epilogue.kept}
        result = next((k for k in arrays if k.dtype == node.dtype and k not in busy), None)
        out = Buffer("work", c_strides(node.shape), node.dtype.kind == "f")
        if result is not None:
            slot, strides, pairs_align = memory.stored[result]
            out = Buffer(slot, strides, out.is_real, pairs_align)
            del arrays[result]
        if _is_complex_dct(node):
            assert result is not None
            return Buffer(out.name, (*(2 * stride for stride in out.strides), 1), True), ()
        if not arrays and len(epilogue.expression.terms) == 1:
            return out, ()
        return out, (epilogue.expression.hook(operands, result, arrays.items()),)


def _name(node: Node) -> str:
    kind, rank = node.detail.kind, len(node.detail.axes)
    return kind.name[:-1] + ("" if rank == 1 else "n" if rank > 2 or kind.is_trigonometric else "2")


def _summarize(steps: Sequence[Any], first: Node, last: Node, sites: Sequence[_Site | None]) -> Any:
    names = " and ".join(map(_name, dict.fromkeys((first, last))))
    works = [describe(site.expression) if site else "" for site in sites]
    filters = [i for i, step in enumerate(steps) if ", filter" in step.summary]
    positions = 0, (filters or [(len(steps) - 1) // 2])[0], len(steps) - 1
    for i, step in enumerate(steps):
        parts = [f"{names} of {first.detail.shape}, {step.summary.partition(',')[0]}"]
        for position, when, work in zip(
            positions, ("as it loads", "between them", "as it stores"), works
        ):
            parts += [f"{when}: {work}"] * (position == i and bool(work))
        yield step._replace(summary="; ".join(parts))
