"""Orders the stages of a graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rocmini.runtime.cards.target import Target

from .graph import REDUCTION, Write
from .memory import Memory, Stage
from .prologue_epilogue import TransformPlanner


class GraphPlan(NamedTuple):
    stages: list[Stage]
    constants: dict[str, Any]  # by slot


def schedule(writes: Sequence[Write], target: Target) -> GraphPlan:
    memory = Memory(writes, target)
    planner = TransformPlanner(memory)
    while waiting := [node for node in memory.order if node.is_heavy and node not in planner.done]:
        ready = [node for node in waiting if planner.is_ready(node.sources[0])]
        # A much smaller one goes first, since the larger may then take it in as a factor.
        node = next((small for small in ready if 2 * small.size < ready[0].size), ready[0])
        if node.name == REDUCTION:
            memory.add_reduction(node)
            planner.done.add(node)
        else:
            planner.plan(node)
    memory.store_the_rest()
    return GraphPlan(memory.stages, memory.constants)
