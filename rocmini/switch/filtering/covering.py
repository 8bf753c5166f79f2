"""What the filters' new bodies share: handing a call back to CuPy, and remembering its plan."""

import numbers
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime import dispatch
from rocmini.runtime.arrays import is_aligned, overlap
from rocmini.runtime.cache import SHARED
from rocmini.runtime.deferring import current
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.locating import locate
from rocmini.signal.engine import MAX_RANK

cupy, pointer_of = dispatch.gpu_module().cupy, dispatch.gpu_module().pointer_of
_current_device = cupy.cuda.runtime.getDevice
_ARRAYS = "input", "weights", "output", "in1", "in2"
_PLAIN = int, float, complex, str, type(None), type, np.dtype, np.generic


class NotCovered(Exception):
    """Raised before anything is written."""


def covering(*arrays: Any, waits: bool = False) -> Executor:
    """The backend, if the kernels can read these arrays. No graph can hold a call that `waits`."""
    if not all(isinstance(x, cupy.ndarray) and x.dtype.kind in "biufc" for x in arrays):
        raise NotCovered
    backend: Any = locate("x", arrays[0])[0]
    for x in arrays:
        if locate("x", x)[0] is not backend or not is_aligned(backend, x):
            raise NotCovered
        if not x.size or not 0 < x.ndim < MAX_RANK or x.dtype.char == "e":
            raise NotCovered
    if backend.device != _current_device() or (waits and backend.is_capturing()):
        raise NotCovered
    return backend


def covered_axis(x: Array, axis: Any) -> int:
    if not isinstance(axis, numbers.Integral) or not -x.ndim <= axis < x.ndim:
        raise NotCovered
    return int(axis) % x.ndim


def or_cupys(body: Callable[..., Any]) -> Callable[..., Any]:
    """For a row of `Call.AROUND`. Fusion does not record the body's own steps."""

    def call(original: Any, *arguments: Any, **options: Any) -> Any:
        try:
            if current.tape is not None:
                return current.tape.unfused(body, arguments, options)
            return body(*arguments, **options)
        except NotCovered:
            pass  # so that an error of CuPy's is not chained to it
        return original(*arguments, **options)

    return call


class Job(NamedTuple):
    run: Callable[[dict[str, Any]], Array]  # it takes a call's arguments by name
    nbytes: int = 0


def _key(name: str, value: Any) -> Hashable:
    """All that a plan may depend on. It is None for a value that is not quick to compare."""
    if name in _ARRAYS and type(value) is cupy.ndarray:
        memory = pointer_of(value)
        offset = memory.ptr % value.itemsize
        return value.shape, value.strides, value.dtype, memory.device_id, offset
    if type(value) in (tuple, list):
        parts = tuple([_key("", part) for part in value])
        return None if None in parts else parts
    return (type(value), value) if isinstance(value, _PLAIN) else None


def planned_once(plan: Callable[..., Job]) -> Callable[..., Any]:
    """As `or_cupys`, for a body that returns a job. Calls that are alike then skip its checks.

    The body may look at its arrays' shapes, strides and dtypes, and at what `output` overlaps.
    """
    names, checked = plan.__code__.co_varnames, or_cupys(plan)

    def call(original: Any, *arguments: Any, **options: Any) -> Any:
        given = dict(zip(names, arguments), **options)
        backend = dispatch.gpu(_current_device(), dispatch.overrides)
        key = plan, backend, *options, *map(_key, given, given.values())
        if type(output := given.get("output")) is cupy.ndarray:
            read = [x for x in (given["input"], given.get("weights")) if type(x) is cupy.ndarray]
            key = *key, *[overlap(backend, output, x) for x in read]
        if (job := SHARED.get(key)) is None:
            if any(isinstance(value, Iterator) for value in given.values()):
                return original(*arguments, **options)  # since the plan would use it up
            job = checked(original, *arguments, **options)
            if type(job) is not Job:
                return job  # CuPy's own result
            if None not in key:
                SHARED.add(key, job)
        return job.run(given)

    return call
