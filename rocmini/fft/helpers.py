"""Shifts and sample frequencies."""

import numbers
from typing import Any

import numpy as np

from rocmini.runtime.dispatch import default_place, locate
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import as_integers


def fftshift(x: Any, axes: Any = None) -> Array:
    """Move the zero frequency to the centre, along `axes` (default: all)."""
    return _shift(x, axes, 1)


def ifftshift(x: Any, axes: Any = None) -> Array:
    """The inverse of `fftshift`."""
    return _shift(x, axes, -1)


def _shift(x: Any, axes: Any, direction: int) -> Array:
    place, x = locate("x", x)
    axes = tuple(range(x.ndim)) if axes is None else as_integers("axes", axes)
    for axis in axes:
        if not -x.ndim <= axis < x.ndim:
            raise np.exceptions.AxisError(axis, x.ndim, "axes")
    with place.scope():
        if not axes:
            return x.copy()
        return place.xp.roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


def fftfreq(n: int, d: Any = 1.0, *, xp: Any = None, device: Any = None) -> Array:
    """The frequencies of `fft`'s bins: on the GPU if there is one, unless `device="cpu"`.

    With `xp`, the result is an array of that library, and `device` is that library's.
    """
    return _frequencies("fftfreq", n, d, xp, device)


def rfftfreq(n: int, d: Any = 1.0, *, xp: Any = None, device: Any = None) -> Array:
    """The frequencies of `rfft`'s bins, placed as by `fftfreq`."""
    return _frequencies("rfftfreq", n, d, xp, device)


def _frequencies(name: str, n: int, d: Any, xp: Any, device: Any) -> Array:
    if not isinstance(n, numbers.Integral) or n < 0:
        raise ValueError(f"n should be an integer, and not negative; got {n!r}")
    if n == 0:
        raise ZeroDivisionError("n is 0, so there are no frequencies")
    if xp is None:
        return getattr(default_place(device).xp.fft, name)(n, d)
    return getattr(xp.fft, name)(n, d=d, **({} if device is None else {"device": device}))
