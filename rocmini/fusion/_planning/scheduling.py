"""Orders a graph's stages, and says when each buffer is made and dropped."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from rocmini.runtime.cards.target import Target

from .graph import ARRAY, SUM, Node, converted
from .hosting import Host
from .memory import HazardError, Memory, Stage, Write


class Schedule(NamedTuple):
    stages: list[Stage]
    constants: dict[str, Any]  # by slot
    results: tuple[str, ...]  # their slots
    arrays: tuple[str, ...]  # the slots of the recorded arrays that it reads


def schedule(results: Sequence[Node], write: Write | None, target: Target) -> Schedule:
    """Each result gets an array of its own."""
    distinct: list[Node] = []
    for node in results:
        is_copy = node.name == ARRAY or node in distinct
        distinct.append(converted(node, node.shape, node.dtype) if is_copy else node)
    if write:  # a copy of the same value may be the same node
        write = write._replace(value=dataclasses.replace(write.value))
    # A write goes into a transform's store, or else into the last kernel, or else through a buffer.
    for barred in (None, write and write.value):
        with contextlib.suppress(HazardError):
            return _finished(_planned(Memory(distinct, write, target), barred))
    assert write is not None
    value = write.value
    copy = write._replace(value=converted(value, value.shape, value.dtype))
    memory = Memory(distinct, copy, target)
    memory.cuts.add(value)
    memory.wanted = {value: None, **memory.wanted}
    del memory.wanted[copy.value]
    _planned(memory, copy.value).store([copy.value])
    return _finished(memory)


def _planned(memory: Memory, barred: Node | None) -> Memory:
    host = Host(memory, barred)
    while waiting := [node for node in memory.order if node.is_heavy and node not in host.done]:
        ready = [node for node in waiting if host.is_ready(node.sources[0])]
        # A much smaller one goes first, since the larger may then take it in as a factor.
        node = next((small for small in ready if 2 * small.size < ready[0].size), ready[0])
        if node.name == SUM:
            memory.add_up(node)
            host.done.add(node)
        else:
            host.plan(node)
    memory.store_the_rest()
    return memory


def _finished(memory: Memory) -> Schedule:
    read = {node for user in memory.order for node in user.sources if node.name == ARRAY}
    arrays = tuple(node.detail.slot for node in read)
    return Schedule(memory.stages, memory.constants, tuple(memory.results.values()), arrays)
