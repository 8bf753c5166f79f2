"""Runs plans that are made for one job, and keeps them and their tables in the shared cache."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from rocmini.fft._planning.sweeps import Rows
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.runtime.spec import Step, Table

from .cache import SHARED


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


def kept_table(place: Place, build: Any, *arguments: Hashable, on_device: bool = False) -> Array:
    """A read-only `Table`, which outlives the call."""
    if not isinstance(place, Executor):
        return build(*arguments)
    table = Table(build, arguments, on_device)
    if (array := SHARED.get((place, table))) is None:
        SHARED.add((place, table), array := place.table(table))
    place.hold(array)
    return array
