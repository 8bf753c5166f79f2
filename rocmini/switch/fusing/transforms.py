"""The transforms' way onto the tape, which a decorated function takes without the switch too."""

import contextlib
import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from rocmini.fft.engine import Kind, MemoryOrder, Request, check_limits, execute
from rocmini.fusion.engine import scratch_of
from rocmini.runtime.cache import SHARED
from rocmini.runtime.deferring import current
from rocmini.runtime.dispatch import default_backend, gpu_module
from rocmini.runtime.executor import Backend, Executor
from rocmini.runtime.replacing import Wrapper, Wrappers
from rocmini.switch.transforms import along, name_of, needs_vendor, over_axes

from .buffers import cupy, ndarray
from .rules import of_transform
from .tape import TAPE

_WATCHED: Any = SimpleNamespace(empty=ndarray)  # a backend's own allocations would run the tape


_POOL = cupy.get_default_memory_pool()
_MOST_SCRATCH = 256  # bytes an item of the result, for Bluestein's algorithm in double precision


def _is_short_of_memory(request: Request) -> bool:
    """Whether the result and the scratch, which a recorded transform takes later, might not fit."""
    items = math.prod(request.out_shape)
    free = (_POOL.get_limit() or _capacity()) - _POOL.used_bytes()
    if _MOST_SCRATCH * items < free:
        return False
    check_limits(request)
    scratch = scratch_of(request, cast(Executor, default_backend()).target)
    return items * request.out_dtype.itemsize + scratch > free


@functools.cache
def _capacity() -> int:
    return cupy.cuda.runtime.memGetInfo()[1]


def record_request(request: Request, x: Any, out: Any = None) -> Any:
    if _is_short_of_memory(request):
        return None  # so that the error comes from the program's own line
    return TAPE.record(request.key, of_transform, request, (x,), out)


def record_transform(
    backend: Backend,
    request: Request,
    x: Any,
    factors: dict[str, Any],
    in_place: bool,
    order: MemoryOrder | None,
) -> Any:
    """The arguments are those of `fft.engine.execute`. None leaves the work to that."""
    if type(x) is not ndarray or not request.lines:
        return None
    if factors or request.inverse:
        is_whole = all(line.kept is None for _, line in request.back)
        result = _in_steps(backend, request, x, factors) if current.depth and is_whole else None
    else:
        kind = request.out_shape, request.out_dtype
        out = order.empty(_WATCHED, *kind) if order and not in_place else None
        result = record_request(request, x, out)
    if result is None or not in_place:
        return result
    x[...] = result
    return x


def _in_steps(backend: Backend, request: Request, x: Any, factors: dict[str, Any]) -> Any:
    def times(x: Any, name: str) -> Any:
        if name not in factors:
            return x
        case = str.upper if factors[name].dtype.kind == "c" else str.lower
        return x * factors[name].astype(np.dtype(case(request.dtype.char)), copy=False)

    x = times(x.astype(request.dtype, copy=False), "pre")
    if request.inverse:
        x, request = times(execute(backend, request.forward, x, None, SHARED), "h"), request.inverse
    return times(execute(backend, request, x, None, SHARED), "post")


def _fourier(
    a: Any,
    s: Any,
    axes: Any,
    norm: Any,
    direction: int,
    value_type: str = "C2C",
    overwrite_x: bool = False,
    plan: Any = None,
) -> Any:
    if needs_vendor(plan) or a.dtype == np.float16 or (value_type == "R2C" and a.dtype.kind == "c"):
        return None
    return over_axes(Kind(name_of(direction, value_type)), a, s, axes, norm, overwrite_x, plan)


def _cosines(
    type_: int, x: Any, *, n: Any, axis: int, norm: Any, forward: bool, dst: bool = False
) -> Any:
    name = "dstn" if dst else "dctn"
    kind = Kind(name, type_) if forward else Kind(f"i{name}", 5 - type_)
    return None if needs_vendor() else along(kind, x, n, axis, norm)


def _if_decorated(ours: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(plain)
    def function(*arguments: Any, **options: Any) -> Any:
        if current.depth:
            # The library says what is wrong, in its own words.
            with contextlib.suppress(TypeError, ValueError, IndexError, AttributeError):
                if (result := ours(*arguments, **options)) is not None:
                    return result
        return plain(*arguments, **options)

    return function


def _choosing(choose: Callable[..., Any]) -> Callable[..., Any]:
    """CuPy's choice between its plans loads the vendor's library, so it is made last."""

    def vendors(a: Any, s: Any, axes: Any, *rest: Any, **options: Any) -> Any:
        value_type = rest[2] if len(rest) > 2 else options.get("value_type", "C2C")
        return choose(a, s, axes, options.get("plan"), value_type)(a, s, axes, *rest, **options)

    along_many = _if_decorated(_fourier, vendors)
    return lambda *given, **options: along_many if current.depth else choose(*given, **options)


@functools.cache
def inner_transforms() -> Wrappers:
    """CuPy's inner functions, since the many public ones would take too long to wrap."""
    scipys = gpu_module().peer("fft")
    wrappers: list[Wrapper] = [
        *(
            (module, name, wrap)
            for module in (cupy.fft._fft, scipys._fft)
            for name, wrap in (
                ("_fft", functools.partial(_if_decorated, _fourier)),
                ("_default_fft_func", _choosing),
            )
        ),
        *(
            (
                scipys._realtransforms,
                f"_dct_or_dst_type{type_}",
                functools.partial(_if_decorated, functools.partial(_cosines, type_)),
            )
            for type_ in (2, 3)
        ),
    ]
    return Wrappers(wrappers)
