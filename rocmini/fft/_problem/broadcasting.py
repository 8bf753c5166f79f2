"""Checks the factors `pre`, `post` and `h`, and broadcasts the input where they are larger."""

import functools
from typing import Any

import numpy as np

from rocmini.runtime.arrays import check_numbers, readable
from rocmini.runtime.executor import HOST, Array, Backend
from rocmini.runtime.locating import require_same_device

from .forms import Form
from .request import Request, along_axes
from .variants import filtered

Factors = dict[str, Array]  # by argument name


def checked_factors(backend: Backend, **given: Any) -> Factors:
    return {
        name: _factor(backend, name, value) for name, value in given.items() if value is not None
    }


def _factor(backend: Backend, name: str, value: Any) -> Array:
    with backend.capturable():
        if np.isscalar(value) or (isinstance(value, np.ndarray) and value.ndim == 0):
            value = np.asarray(value)
            check_numbers(name, value)
            return backend.xp.full((), value.item(), complex if value.dtype.kind == "c" else float)
        factor = require_same_device(backend, "x", name, value)
        check_numbers(name, factor)
        factor = readable(backend, factor)
        wider = {"e": "f", "g": "d", "G": "D"}.get(factor.dtype.char)
        return factor.astype(wider) if wider and backend is not HOST else factor


@functools.lru_cache(1024)
def _joint_shape(name: str, shape: tuple[int, ...], what: str, other: tuple[int, ...]) -> Any:
    try:
        return np.broadcast_shapes(shape, other)
    except ValueError:
        raise ValueError(
            f"{name} has shape {shape}, which does not broadcast against {what}, of shape {other}"
        ) from None


def broadcast_with_pre(backend: Backend, x: Array, factors: Factors) -> Array:
    """x broadcast to the shape of `pre * x`."""
    shape = _joint_shape("pre", factors["pre"].shape, "x", x.shape) if "pre" in factors else x.shape
    return x if shape == x.shape else backend.xp.broadcast_to(x, shape)


def broadcast_with_output(
    backend: Backend,
    request: Request,
    x: Array,
    name: str,
    factors: Factors,
    is_filter: bool = False,
) -> tuple[Request, Array]:
    """The transform repeated along the axes that the factor `name` adds to its output.

    For a filter, `post` multiplies the output of the inverse transform.
    """
    if name not in factors:
        return request, x
    what = "the result" if name == "post" else "the spectrum"
    out_shape = (filtered(request) if is_filter else request).out_shape
    shape = _joint_shape(name, factors[name].shape, what, out_shape)
    if shape == out_shape:
        return request, x
    added, enlarged = len(shape) - x.ndim, list(shape)
    for axis in request.axes:
        if shape[added + axis] != out_shape[axis]:
            raise ValueError(
                f"{name} has shape {factors[name].shape}, but {what} has only one item along the "
                f"transformed axis {axis}"
            )
        enlarged[added + axis] = x.shape[axis]
    x, axes = backend.xp.broadcast_to(x, enlarged), tuple(added + axis for axis in request.axes)
    return along_axes(request.kind, x.shape, x.dtype, request.lengths, axes, request.norm), x


def check_real_side(request: Request, factors: Factors) -> None:
    sides = ("pre", request, Form.FROM_REAL), ("post", request.inverse or request, Form.TO_REAL)
    for name, side, form in sides:
        if name in factors and factors[name].dtype.kind == "c" and side.kind.last_form == form:
            raise TypeError(
                f"{name} is complex, but it multiplies the real side of a real transform"
            )


def with_post(
    backend: Backend, request: Request, x: Array, factors: Factors
) -> tuple[Request, Array]:
    """A plain transform and its input, made to suit their factors."""
    check_real_side(request, factors)
    request, x = broadcast_with_output(backend, request, x, "post", factors)
    if not request.lines and any(factor.dtype.kind == "c" for factor in factors.values()):
        dtype = np.dtype(request.dtype.char.upper())
        request = along_axes(request.kind, x.shape, dtype, None, (), None)
    return request, x
