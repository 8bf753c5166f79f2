"""New bodies for CuPy's FFT functions, with CuPy's arguments and memory order."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini import fft
from rocmini.fft.engine import (
    NO_FACTORS,
    Form,
    Kind,
    Request,
    along_axes,
    along_one_axis,
    can_overwrite,
    execute,
    integers,
)
from rocmini.fft.plan import Plan, cache_for, entered, plan_arguments
from rocmini.runtime.cache import SHARED
from rocmini.runtime.deferring import current
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import as_integer
from rocmini.runtime.locating import is_cupy, locate

from .memory_order import cupys_order, plans_nd_transforms
from .version import warn_caller

Transform = Callable[..., Array]

_REQUESTS: dict[Any, Request] = {}  # of recorded calls, for which parsing would be half the cost
_MAX_REQUESTS = 1024


def needs_vendor(plan: Any = None) -> bool:
    """Whether a transform may have cuFFT callbacks. Any vendor's plan may: it cannot be asked."""
    if gpu_module().cupy.fft.config.get_current_callback_manager() is not None:
        if isinstance(plan, Plan) or any(other._cache is SHARED for other in entered.plans):
            raise RuntimeError(
                "plan is rocmini's, which cannot be used inside set_cufft_callbacks; "
                "call get_fft_plan there, or use no plan"
            )
        return True
    if plan is not None and hasattr(plan, "fft"):
        return True
    # Importing the module would load the vendor's library. Another thread may be importing it.
    current_plan = getattr(sys.modules.get("cupy.cuda.cufft"), "get_current_plan", None)
    return current_plan is not None and current_plan() is not None


def _unless_vendor(build: Callable[[str], Any]) -> Callable[[Any], Any]:
    """`build` makes a body from a function's name. A call that needs the vendor goes to CuPy's."""

    def build_either(original: Any) -> Callable[..., Any]:
        body, names = build(original.__name__), [*inspect.signature(original).parameters, "plan"]
        position = names.index("plan")

        def either(*arguments: Any, **options: Any) -> Any:
            plan = arguments[position] if len(arguments) > position else options.get("plan")
            return (original if needs_vendor(plan) else body)(*arguments, **options)

        return either

    return build_either


def _plan(a: Array, shape: Any = None, axes: Any = None, value_type: str = "C2C") -> Plan:
    """It uses the shared cache, since programs expect the same bits with a plan as without."""
    plan = object.__new__(Plan)  # whose constructor would start on kernels of its own
    plan._set_up(*plan_arguments(a, shape, axes, value_type), SHARED)
    return plan


@_unless_vendor
def as_numpy(name: str) -> Transform:
    kind, default_axes = _kind(name), _axes(name)

    def in_dtype(result: Array, a: Array, axes: Any) -> Array:
        # CuPy narrows a real result along one axis to the input's precision.
        is_half = a.dtype == np.float16 and result.dtype.kind == "f"
        return result.astype(a.dtype) if is_half and axes is not None and len(axes) == 1 else result

    def along_one(a: Array, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
        return in_dtype(along(kind, a, n, axis, norm), a, [axis])

    def along_many(a: Array, s: Any = None, axes: Any = default_axes, norm: Any = None) -> Array:
        if "rfft" in name and axes is not None and not np.size(axes):
            raise IndexError(f"{name} needs at least 1 axis; axes is empty")  # as NumPy's is
        return in_dtype(over_axes(kind, a, s, axes, norm), a, axes)

    return along_many if name[-1] in "2n" else along_one


@_unless_vendor
def as_scipy(name: str) -> Transform:
    kind, default_axes = _kind(name), _axes(name)

    def along_many(
        x: Array, s: Any = None, axes: Any = default_axes, *rest: Any, **options: Any
    ) -> Array:
        return over_axes(kind, x, s, axes, *rest, **options)

    return along_many if name[-1] in "2n" else functools.partial(along, kind)


@_unless_vendor
def as_trigonometric(name: str) -> Transform:
    """CuPy's DCTs and DSTs ignore `overwrite_x`, their last parameter."""
    family = _kind(name).name
    run: Transform = over_axes if name[-1] == "n" else along

    def transform(x: Array, type: int = 2, *rest: Any, **options: Any) -> Array:
        options.pop("overwrite_x", None)
        return run(Kind(family, as_integer("type", type)), x, *rest[:3], **options)

    return transform


@_unless_vendor
def as_fftpack(name: str) -> Transform:
    kind, default_axes = _kind(name), _axes(name)

    def along_many(
        x: Array, shape: Any = None, axes: Any = default_axes, *rest: Any, **options: Any
    ) -> Array:
        return over_axes(kind, x, shape, axes, None, *rest, **options)

    return along_many


def _for_fftpack(
    a: Array,
    s: Any,
    axes: Any,
    norm: str | None,
    direction: int,
    value_type: str = "C2C",
    overwrite_x: bool = False,
    plan: Any = None,
) -> Array:
    """Replaces CuPy's `_fft`. fftpack's 1-D functions call it, and pack real spectra themselves."""
    return over_axes(Kind(name_of(direction, value_type)), a, s, axes, norm, overwrite_x, plan)


for_fftpack = _unless_vendor(lambda _: _for_fftpack)
as_planner = _unless_vendor(lambda _: _plan)
as_hankel = _unless_vendor(functools.partial(getattr, fft))


def name_of(direction: int, value_type: str) -> str:
    """The transform that these arguments of CuPy's `_fft` select."""
    return {"R2C": "rfftn", "C2R": "irfftn"}.get(value_type, "fftn" if direction < 0 else "ifftn")


def _kind(name: str) -> Kind:
    return Kind(f"{name.rstrip('2n')}n")


def _axes(name: str) -> tuple[int, int] | None:
    return (-2, -1) if name.endswith("2") else None


def _input(kind: Kind, x: Any) -> Array:
    if not is_cupy(x):
        raise TypeError(f"the input array must be a cupy.ndarray; got {type(x).__name__}")
    if x.dtype.kind == "c" and kind.last_form == Form.FROM_REAL:
        message = "a real transform discards the imaginary part of complex input"
        warn_caller(message, np.exceptions.ComplexWarning)
        return x.real
    return x


def along(
    kind: Kind,
    x: Array,
    n: Any = None,
    axis: int = -1,
    norm: Any = None,
    overwrite_x: bool = False,
    plan: Any = None,
) -> Array:
    call = current.tape and not overwrite_x and _usual_call(x, plan, along, kind, n, axis, norm)
    if (known := _REQUESTS.get(call)) and (result := current.tape.record(known, x)) is not None:
        return result
    array, n = _input(kind, x), None if n is None else as_integer("n", n)
    request = along_one_axis(kind, x.shape, array.dtype, n, as_integer("axis", axis), norm)
    return _execute(request, x, array, overwrite_x, plan, call)


def over_axes(
    kind: Kind,
    x: Array,
    s: Any = None,
    axes: Any = None,
    norm: Any = None,
    overwrite_x: bool = False,
    plan: Any = None,
) -> Array:
    """Unlike SciPy, CuPy takes None in `s`, and transforms a repeated axis twice."""
    call = current.tape and not overwrite_x and _usual_call(x, plan, over_axes, kind, s, axes, norm)
    if (known := _REQUESTS.get(call)) and (result := current.tape.record(known, x)) is not None:
        return result
    array = _input(kind, x)
    if isinstance(s, tuple | list) and None in s:
        if s[-1] is None and kind.last_form == Form.TO_REAL:
            s = (*s[:-1], 2 * (x.shape[-1 if axes is None else axes[-1]] - 1))
        s = [-1 if n is None else n for n in s]
    s, axes = integers("shape", s), integers("axes", axes)
    is_repeated = axes and len({axis + x.ndim * (axis < 0) for axis in axes}) < len(axes)
    if is_repeated and kind.name in ("fftn", "ifftn"):
        if s is not None:  # every length is applied before the first transform
            lengths = [None if n == -1 else n for n, _ in zip(s, axes, strict=True)]
            x = gpu_module().cupy.fft._fft._cook_shape(x, lengths, axes, "C2C")
        for axis in axes:
            x = along(kind, x, None, axis, norm)
        return x
    request = along_axes(kind, x.shape, array.dtype, s, axes, norm)
    return _execute(request, x, array, overwrite_x, plan, call)


def _usual_call(x: Any, plan: Any, *arguments: Any) -> Any:
    """A key for all that decides a call's request and memory order, or None."""
    cupy = gpu_module().cupy
    if type(x) is not cupy.ndarray or not x._c_contiguous or plan is not None or entered.plans:
        return None
    call = arguments, x.shape, x.dtype, plans_nd_transforms()
    try:
        hash(call)
    except TypeError:
        return None
    return call


def _execute(
    request: Request, given: Array, x: Array, overwrite_x: bool, plan: Any, call: Any
) -> Array:
    """The result has the memory order of CuPy's, since the program's kernels may rely on it."""
    plan = plan if isinstance(plan, Plan) else None
    cache, (backend, x) = cache_for(request, plan), locate("x", x)
    if not request.lines:
        return x
    order, is_overwritten = cupys_order(request, given, bool(plan or entered.plans))
    if call and order is None and x is given:
        if len(_REQUESTS) >= _MAX_REQUESTS:
            _REQUESTS.clear()
        _REQUESTS[call] = request
    in_place = overwrite_x and is_overwritten and can_overwrite(backend, request, x)
    return execute(backend, request, x, None, cache, in_place, "x", NO_FACTORS, order)
