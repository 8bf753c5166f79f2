"""Shifts and sample frequencies."""

import numbers
from types import ModuleType
from typing import Any, SupportsIndex

import numpy as np

from rocmini.runtime.arrays import check_size, readable
from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.executor import Array, ArrayLike
from rocmini.runtime.integers import Integers, as_integer, as_integers, as_real
from rocmini.runtime.locating import is_cupy, locate


def fftshift(x: ArrayLike, axes: Integers | None = None) -> Array:
    """Move the zero frequency to the centre.

    Parameters
    ----------
    x : array_like
        Of any dtype.
    axes : int or sequence of int, optional
        The axes to shift. The default is all.

    Returns
    -------
    array
        A new array on x's device.

    Notes
    -----
    Around a transform, ``centered=True`` does this without an extra pass through memory.

    Examples
    --------
    >>> print(fft.fftshift(cp.arange(5)))
    [3 4 0 1 2]
    """
    return _shift(x, axes, 1)


def ifftshift(x: ArrayLike, axes: Integers | None = None) -> Array:
    """Move the zero frequency from the centre to the start: the inverse of `fftshift`.

    Parameters
    ----------
    x : array_like
        Of any dtype.
    axes : int or sequence of int, optional
        The axes to shift. The default is all.

    Returns
    -------
    array
        A new array on x's device.

    Notes
    -----
    Around a transform, ``centered=True`` does this without an extra pass through memory.
    """
    return _shift(x, axes, -1)


def _shift(x: Any, axes: Any, direction: int) -> Array:
    backend, x = locate("x", x)
    axes = tuple(range(x.ndim)) if axes is None else as_integers("axes", axes)
    for axis in axes:
        if not -x.ndim <= axis < x.ndim:
            raise np.exceptions.AxisError(axis, x.ndim, "axes")
    shifts = [direction * (x.shape[axis] // 2) for axis in axes]
    with backend.capturable(x):
        x = readable(backend, x)
        if not axes:
            return x.copy()
        return backend.xp.roll(x, shifts, axes)


def fftfreq(
    n: SupportsIndex, d: float | Array = 1.0, *, xp: ModuleType | None = None, device: object = None
) -> Array:
    """The frequencies of the bins of `fft`.

    Parameters
    ----------
    n : int
        The transform's length.
    d : float
        The spacing of the samples.
    xp : module, optional
        An array library to make the result with.
    device : optional
        "cpu" or "gpu"; the default is the GPU if there is one. With `xp`, a device of that library.

    Returns
    -------
    array
        A new float64 vector of length n.

    Examples
    --------
    >>> print(fft.fftfreq(4, 0.5))
    [ 0.   0.5 -1.  -0.5]
    """
    return _frequencies("fftfreq", n, d, xp, device)


def rfftfreq(
    n: SupportsIndex, d: float | Array = 1.0, *, xp: ModuleType | None = None, device: object = None
) -> Array:
    """The frequencies of the bins of `rfft`.

    Parameters
    ----------
    n, d, xp, device
        As for `fftfreq`.

    Returns
    -------
    array
        A new float64 vector of length ``n // 2 + 1``.
    """
    return _frequencies("rfftfreq", n, d, xp, device)


def _frequencies(name: str, n: Any, d: Any, xp: Any, device: Any) -> Array:
    n = as_integer("n", n) if is_cupy(n) or isinstance(n, np.ndarray) else n
    if not isinstance(n, numbers.Integral) or n < 0:
        raise ValueError(f"n should be an integer, and not negative; got {n!r}")
    if n == 0:
        raise ZeroDivisionError("n is 0, so there are no frequencies")
    check_size("the result", (int(n) // 2 + 1 if name == "rfftfreq" else int(n),))
    if xp is None:
        with (backend := default_backend(device)).capturable(d):
            stays = is_cupy(d) == backend.on_gpu or getattr(d, "shape", None) != ()
            return getattr(backend.xp.fft, name)(int(n), d if stays else as_real("d", d))
    return getattr(xp.fft, name)(n, d=d, **({} if device is None else {"device": device}))
