"""The start of every function of `rocmini.signal`: check the arrays, and choose the backend."""

import contextlib
import contextvars
import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np

from rocmini.fft.convolution import in_scipy
from rocmini.runtime.arrays import check_numbers, readable
from rocmini.runtime.deferring import current
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import as_integer
from rocmini.runtime.locating import is_gpu_array, locate, require_same_device

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Set by the switch: kernels then store a large result in CuPy's memory order, saving a copy.
IN_CUPYS_ORDER = contextvars.ContextVar("in_cupys_order", default=False)


def on_arrays(
    *names: str,
    host: Literal["scipy", "scipy in range", "body"] = "scipy",
    beside: tuple[str, ...] = (),
    least_float: Callable[[dict[str, Any]], Any] | None = None,
) -> Callable[[_Function], _Function]:
    """Decorates a function whose arguments of these names are arrays, which choose the backend.

    `host` says what runs on the host: SciPy's function of the same name, or the decorated body
    where SciPy can be wrong. "scipy in range" uses the body if SciPy overflows or underflows.
    The arguments `beside` them may be on the host in any case, and on the GPU if they are.
    Where SciPy's padding would wrap integers round, `least_float` gives the dtype to promote them
    with, from a call's arguments.
    """

    def decorate(function: Any) -> Any:
        parameters = function.__code__.co_varnames[: function.__code__.co_argcount]

        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            if current.tape is not None:
                return current.tape.unfused(call, arguments, options)
            bound = dict(zip(parameters, arguments)) | options
            if len(bound) != len(arguments) + len(options) or not bound.keys() >= set(names):
                return function(*arguments, **options)  # Python says what is wrong
            given = [bound[name] for name in names]
            backend, first = locate(names[0], given[0])
            arrays = [
                first if value is given[0] else require_same_device(backend, names[0], name, value)
                for name, value in zip(names, given)
            ]
            for name, array in zip(names, arrays):
                check_numbers(name, array)
            is_host = not isinstance(backend, Executor)
            bound |= zip(names, arrays)
            for name in beside if not backend.on_gpu else ():
                if is_gpu_array(bound.get(name)):
                    require_same_device(backend, names[0], name, bound[name])
            if is_host and least_float and first.dtype.kind in "biu":
                bound[names[0]] = first.astype(np.promote_types(first.dtype, least_float(bound)))
            if is_host and host == "scipy":
                return in_scipy(function.__name__, **bound)
            if is_host and host == "scipy in range":
                with contextlib.suppress(FloatingPointError), np.errstate(all="raise"):
                    return in_scipy(function.__name__, **bound)
            for name, array in zip(names, arrays):
                if array.dtype.char in "gG" and not is_host:
                    raise TypeError(f"{name} is {array.dtype}, but GPUs have no long double")
            with backend.capturable(*arrays):
                clean = {id(array): readable(backend, array) for array in arrays}
                return function(**bound | {n: clean[id(a)] for n, a in zip(names, arrays)})

        return call

    return decorate


def backend_and_array(array: Any) -> tuple[Any, Array]:
    """For an argument that `on_arrays` has already checked."""
    return locate("x", array)[0], array


def axis_of(x: Array, axis: Any, name: str = "axis") -> int:
    return np.lib.array_utils.normalize_axis_index(as_integer(name, axis), x.ndim, name)


def signal_axis(x: Array, axis: Any) -> int:
    if not x.ndim:
        raise ValueError("x must be at least 1-D")
    return axis_of(x, axis)


def along(vector: Array, axis: int, rank: int) -> Array:
    """A view that broadcasts against an array with `rank` axes."""
    return vector.reshape(-1, *[1] * (rank - 1 - axis))
