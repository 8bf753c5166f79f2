"""A fused plan on a device. It holds tables and never a buffer."""

import inspect
import operator
from collections.abc import Sequence
from typing import Any

from rocmini.fusion.engine import Address, Fused, Number
from rocmini.runtime.profiling import ACTIVE
from rocmini.runtime.spec import Table

from .buffers import cupy, ndarray

clear = inspect.unwrap(cupy.cuda.runtime.memsetAsync)  # which must not pass the barrier


def _packed(value: Any) -> Any:
    """CuPy would pack a constant argument again for every launch."""
    return value if value is None or type(value) is ndarray else cupy._core._scalar.CScalar(value)


class Bound:
    def __init__(self, gpu: Any, plan: Fused) -> None:
        program, self._gpu = gpu.bind(plan.steps), gpu
        self.new, self.unused, self._zeroed = plan.new, plan.unused, plan.zeroed
        self.summaries = [step.summary for step in plan.steps]
        addresses = {s: x for s, x in plan.slots.items() if isinstance(x, Address)}
        numbers = {s: x.position for s, x in plan.slots.items() if isinstance(x, Number)}
        constants = {
            slot: gpu.table(x) if isinstance(x, Table) else x
            for slot, x in (*plan.slots.items(), (None, None))
            if slot not in addresses and slot not in numbers
        }
        self.nbytes = program.nbytes + sum(getattr(x, "nbytes", 0) for x in constants.values())
        self._addresses, self._numbers = [*addresses.values()], [*numbers.values()]
        self._constants = [*map(_packed, constants.values())]
        order = {slot: i for i, slot in enumerate((*addresses, *numbers, *constants))}
        self._program, self._names, self._launches = program, [], []
        for step, (launch, blocks, fixed) in zip(plan.steps, program.launches(), strict=True):
            first = len(addresses) + len(numbers) + len(self._constants)
            pick = operator.itemgetter(
                *map(order.get, step.slots), *range(first, first + len(fixed))
            )
            self._constants += map(_packed, fixed)
            name, function, block, lds_bytes = launch.native
            self._names.append(name)
            self._launches.append((function, (blocks,), block, pick, lds_bytes))

    def calls(self, origins: Sequence[int], numbers: Sequence[Any], stream: Any) -> list[Any]:
        """Functions with their arguments. `origins` has each buffer's address, the new ones too."""
        values = [origins[buffer] + offset for buffer, offset in self._addresses]
        values += map(numbers.__getitem__, self._numbers)
        values += self._constants
        calls: list[Any] = [
            (function, grid, block, pick(values), lds_bytes, stream)
            for function, grid, block, pick, lds_bytes in self._launches
        ]
        if ACTIVE:
            timed = (self._gpu.timed(*each, stream) for each in zip(self._names, calls))
            calls = [call for own in timed for call in own]
        if self._zeroed:
            calls.insert(0, (clear, origins[-1], 0, self._zeroed, stream.ptr))
        return calls
