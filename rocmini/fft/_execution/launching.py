"""Runs plans that are made for one job, and keeps them and their tables in the shared cache."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from rocmini.fft._planning.sweeps import Rows
from rocmini.runtime.executor import HOST, Array, Executor, Place
from rocmini.runtime.spec import Step, Table

from .cache import SHARED

_QUICK_ON_HOST = 2**20  # items of a table


class _Kept(NamedTuple):
    value: Any
    nbytes: int


def rows_of(place: Place, array: Array, axis: int = -1) -> Rows:
    """An aligned array, with `axis` moved to the end."""
    shape, size = list(array.shape), array.itemsize
    strides = [stride // size * (n > 1) for stride, n in zip(array.strides, shape)]
    shape.append(shape.pop(axis))
    strides.append(strides.pop(axis) + (shape[-1] < 2))
    return Rows(tuple(shape), tuple(strides), array.dtype, place.address(array) % (2 * size) == 0)


def program_for(executor: Executor, plan: Callable[..., Sequence[Step]], *problem: Hashable) -> Any:
    """`plan(*problem, target)`, ready to launch. None if that has no steps."""
    if (program := SHARED.get(key := (executor, plan, *problem))) is None:
        SHARED.add(key, program := executor.bind(plan(*problem, executor.target)))
    return program or None


def kept_table(
    place: Place, build: Any, *arguments: Hashable, on_device: bool = False, key_bytes: int = 0
) -> Array:
    """A read-only `Table`, which outlives the call. `key_bytes` is what the arguments hold."""
    if not isinstance(place, Executor):
        return build(place, *arguments) if on_device else build(*arguments)
    table = Table(build, arguments, on_device)
    if (kept := SHARED.get((place, table))) is None:
        array = place.table(table)
        SHARED.add((place, table), kept := _Kept(array, array.nbytes + key_bytes))
    place.hold(kept.value)
    return kept.value


def kept_result(function: Callable[..., Any], *arguments: Hashable, key_bytes: int) -> Any:
    """A small one, of a function that runs on the host."""
    if (kept := SHARED.get(key := (function, *arguments))) is None:
        SHARED.add(key, kept := _Kept(function(*arguments), key_bytes))
    return kept.value


def check_room(place: Place, items: int, size: int) -> None:
    """Before the host computes a table of so many items, for a call that needs `size` bytes."""
    if items > _QUICK_ON_HOST:  # asked once, since the table is then cached too
        kept_result(_check_room, place, items, size, key_bytes=0)


def _check_room(place: Place, items: int, size: int) -> None:
    if place.on_gpu and not place.has_room_for(size):
        place.empty(size, "u1")  # the allocator has the last word, and raises its own error
    if not HOST.has_room_for(size := 16 * items if place.on_gpu else size):
        raise MemoryError(f"the call needs {size} bytes of the host's memory, which are not free")
