"""What a call of CuPy's computes. A rule is None for one that is left to CuPy."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from rocmini.fft.engine import Request, check_limits, execute
from rocmini.fusion.engine import (
    CONCATENATE,
    DOT,
    DTYPES,
    KINDS,
    MAX_RANK,
    REDUCTION,
    ROLL,
    TRANSFORM,
    Reduction,
    Rule,
)
from rocmini.runtime.cache import SHARED
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.locating import locate

cupy = gpu_module().cupy
_BASE = cupy.ndarray.__base__  # whose methods are never wrapped
COPY, WHERE, POWER = cupy._core.elementwise_copy, cupy._sorting.search._where_ufunc, cupy.power
_concatenate = cupy._core._routines_manipulation.concatenate_method

_NAMES = {
    **{f: name for name in KINDS if type(f := getattr(cupy, name, None)) is cupy.ufunc},
    **{getattr(cupy, f"logical_{name}"): f"bitwise_{name}" for name in ("and", "or", "xor")},
    cupy.logical_not: "invert",
    cupy.positive: "cast",
    cupy.fabs: "absolute",
    cupy._core.angle: "angle",
    cupy._core._routines_math.clip: "clip",
    cupy._math.misc._nan_to_num: "nan_to_num",
    COPY: "cast",
    WHERE: "where",
}
_COMBINATIONS = {"sum": "add", "mean": "add", "max": "maximum", "min": "minimum"}
_COMBINATIONS |= {"any": "maximum", "all": "minimum"}


def _converts(source: np.dtype, target: np.dtype) -> bool:
    """C leaves a float that overflows a narrow integer to the compiler."""
    if source.kind == "c":
        return target.kind in "cb"
    return source.kind != "f" or target.kind not in "iu" or target.char in "ilq"


def of_ufunc(call: Any, operands: Sequence[Any], out: Any) -> Rule | None:
    """`call` is a ufunc, or has one with its `casting`, its `dtype`, and "is a small power"."""
    ufunc, casting, dtype, is_small = call if type(call) is tuple else (call, None, None, False)
    if (name := _NAMES.get(ufunc)) is None:
        return None
    given = [x if type(x) is cupy.ndarray else cupy._core._scalar.CScalar(x) for x in operands]
    loop = ufunc._ops.guess_routine(
        ufunc.name, {}, given, dtype and np.dtype(dtype), ufunc._out_ops
    )
    casts, (result,) = loop.in_types, loop.out_types
    numbers = [type(x) is not cupy.ndarray for x in operands]
    if ufunc.name.startswith("cupy_logical"):
        if any(numbers):  # which CuPy rounds to the array's type before it tests them
            return None
        casts = (result,) * len(casts)
    elif dtype and (
        any(numbers) or not all(np.can_cast(x.dtype, t, "same_kind") for x, t in zip(given, casts))
    ):
        return None
    own = casts[1 if name == "where" else 0]
    if name == "divide":
        own, casts = result, (result, result)
    elif is_small and own.kind != "c":
        name = "small_power"
    is_mixed = name not in ("where", "nan_to_num") and len({*casts}) > 1
    if is_mixed or own.kind not in KINDS[name] or not {result, *casts} <= DTYPES:
        return None
    shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in (*operands, out)))
    if out is not None:
        is_allowed = np.can_cast(result, out.dtype, casting or ufunc._default_casting)
        if not (shape == out.shape and is_allowed and _converts(result, out.dtype)):
            return None
    return Rule(name, shape, result, casts, functools.partial(ufunc, casting="unsafe", dtype=dtype))


def of_fill(_: Any, operands: Sequence[Any], out: Any) -> Rule:
    return Rule("cast", out.shape, out.dtype, (out.dtype,), lambda x, out: _BASE.fill(out, x))


def of_full(call: tuple[Any, ...], operands: Sequence[Any], _: None) -> Rule | None:
    shape, dtype = tuple(map(int, call[1])), np.dtype(call[2])
    if dtype not in DTYPES or min(shape) < 1 or len(shape) > MAX_RANK:
        return None
    return Rule("cast", shape, dtype, (dtype,), lambda x, out: _BASE.fill(out, x))


def of_conversion(given: Any, operands: Sequence[Any], _: None) -> Rule | None:
    (x,), dtype = operands, np.dtype(given)
    is_usual = dtype in DTYPES and _converts(x.dtype, dtype)
    return Rule("cast", x.shape, dtype, (dtype,), COPY) if is_usual else None


def of_reduction(call: tuple[Any, ...], operands: Sequence[Any], _: None) -> Rule | None:
    (method, axis, given, keepdims), (x,) = call, operands
    axes = tuple(sorted(normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)))
    dtype = np.dtype(given or getattr(np.ones(1, x.dtype), method)().dtype)
    kinds = {"sum": "iufc", "mean": "fc"}.get(method, "biuf")
    shape = tuple(1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes)
    # Whether CuPy's result is then in Fortran's order depends on its accelerators.
    is_fortran = x.flags.f_contiguous and not x.flags.c_contiguous and len(shape) > 1
    if given and not np.can_cast(x.dtype, dtype, "same_kind"):
        return None
    if (
        not x.ndim
        or (not axes and method != "sum")
        or dtype not in DTYPES
        or dtype.kind not in kinds
        or (is_fortran and math.prod(shape) > 1)
    ):
        return None
    divisor = math.prod(x.shape[a] for a in axes) if method == "mean" else 1
    options = {"axis": axis, "keepdims": keepdims} | ({"dtype": given} if given else {})

    def unfused(x: Any, out: Any) -> None:
        cupy.copyto(out, getattr(_BASE, method)(x, **options))

    def summed(x: Any, out: Any) -> None:
        getattr(_BASE, method)(x, out=out, **options)

    detail = Reduction(_COMBINATIONS[method], axes, divisor)
    # With CUB, CuPy's `min` takes `out` for its dtype, and raises.
    return Rule(REDUCTION, shape, dtype, detail, unfused if method in ("mean", "min") else summed)


def of_dot(conjugates: bool, operands: Sequence[Any], _: None) -> Rule | None:
    a, b = operands
    if (a.shape, a.dtype) != (b.shape, b.dtype) or a.dtype.kind not in "fc" or not a.ndim:
        return None

    def unfused(a: Any, b: Any, out: Any) -> None:
        cupy._core.tensordot_core(a.conj() if conjugates else a, b, out, 1, 1, a.size, ())

    return Rule(DOT, (), a.dtype, conjugates and a.dtype.kind == "c", unfused)


def of_roll(call: tuple[Any, ...], operands: Sequence[Any], _: Any) -> Rule | None:
    (_, shifts, axes), (x,) = call, operands
    starts = [0] * x.ndim
    for shift, axis in np.broadcast(shifts, normalize_axis_tuple(axes, x.ndim, None, True)):
        starts[axis] = (starts[axis] - int(shift)) % x.shape[axis]
    halves = [
        [(slice(0, n - start), slice(start, n)), (slice(n - start, n), slice(0, start))]
        for start, n in zip(starts, x.shape)
    ]

    def unfused(x: Any, out: Any) -> None:
        for pairs in itertools.product(*halves):
            to, source = zip(*pairs)
            out[to] = x[source]

    return Rule(ROLL, x.shape, x.dtype, tuple(starts), unfused) if x.ndim else None


def of_concatenation(given: int, operands: Sequence[Any], _: None) -> Rule | None:
    first, axis = operands[0], normalize_axis_index(given, operands[0].ndim)
    if len({(x.dtype, x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in operands}) > 1:
        return None
    shape = *first.shape[:axis], sum(x.shape[axis] for x in operands), *first.shape[axis + 1 :]

    def unfused(*arrays: Any) -> None:
        _concatenate(arrays[:-1], axis, arrays[-1])

    return Rule(CONCATENATE, shape, first.dtype, axis, unfused)


def of_transform(request: Request, operands: Sequence[Any], _: Any) -> Rule | None:
    check_limits(request)

    def unfused(x: Any, out: Any) -> None:
        execute(locate("x", x)[0], request, x, out, SHARED)

    return Rule(TRANSFORM, request.out_shape, request.out_dtype, request, unfused)
