"""SciPy's transforms, with SciPy's signatures and a keyword `out`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from ..runtime.dispatch import is_cupy, locate
from ..runtime.executor import Array, Place
from ..runtime.integers import as_integer
from .execution import can_overwrite, execute
from .plan import Plan, cache_for
from .request import Kind, Request, along_axes, along_one_axis, integers

_NOTES = """

    As `scipy.fft.{name}`, on the device that holds x. The input is not changed unless
    `overwrite_x` is true; then a result of x's shape and dtype is always left in x. `out`, if
    given, receives the result instead, and must not overlap x.
    """


def _run(
    place: Place,
    request: Request,
    given: Any,
    x: Array,
    overwrite_x: bool,
    workers: int | None,
    plan: Plan | None,
    out: Array | None,
) -> Array:
    if workers is not None:
        with scipy.fft.set_workers(workers):  # checks the number; only the host uses it
            return _run(place, request, given, x, overwrite_x, None, plan, out)
    if not request.lines and out is None:
        return x
    in_place = (
        overwrite_x
        and (out is None or out is given)
        and (isinstance(given, np.ndarray) or is_cupy(given))
        and can_overwrite(place, request, x)
    )
    cache = cache_for(request, plan)
    return execute(place, request, x, None if in_place else out, cache, in_place)


def _one_axis(kind: Kind, x: Array, n: Any, axis: Any, norm: str | None) -> Request:
    n = None if n is None else as_integer("n", n)
    return along_one_axis(kind, x.shape, x.dtype, n, as_integer("axis", axis), norm)


def _many_axes(kind: Kind, x: Array, s: Any, axes: Any, norm: str | None) -> Request:
    return along_axes(kind, x.shape, x.dtype, integers("shape", s), integers("axes", axes), norm)


def _named(function: Any, name: str, summary: str) -> Callable[..., Array]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary + _NOTES.format(name=name)
    return function


def _fourier(name: str, summary: str) -> tuple[Callable[..., Array], ...]:
    """A transform along one axis, two axes and any number of axes."""
    kind = Kind(f"{name}n")

    def along_one(
        x: Any,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: Plan | None = None,
        out: Array | None = None,
    ) -> Array:
        place, array = locate("x", x)
        request = _one_axis(kind, array, n, axis, norm)
        return _run(place, request, x, array, overwrite_x, workers, plan, out)

    def with_default(default_axes: tuple[int, int] | None) -> Callable[..., Array]:
        def along_many(
            x: Any,
            s: Any = None,
            axes: Any = default_axes,
            norm: str | None = None,
            overwrite_x: bool = False,
            workers: int | None = None,
            *,
            plan: Plan | None = None,
            out: Array | None = None,
        ) -> Array:
            place, array = locate("x", x)
            request = _many_axes(kind, array, s, axes, norm)
            return _run(place, request, x, array, overwrite_x, workers, plan, out)

        return along_many

    return (
        _named(along_one, name, f"{summary}, along one axis."),
        _named(with_default((-2, -1)), f"{name}2", f"{summary}, over two axes."),
        _named(with_default(None), f"{name}n", f"{summary}, over any axes."),
    )


def _trigonometric(name: str, summary: str) -> tuple[Callable[..., Array], ...]:
    def along_one(
        x: Any,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Array | None = None,
    ) -> Array:
        place, array = locate("x", x)
        kind = Kind(f"{name}n", as_integer("type", type), orthogonalize)
        request = _one_axis(kind, array, n, axis, norm)
        return _run(place, request, x, array, overwrite_x, workers, None, out)

    def along_many(
        x: Any,
        type: int = 2,
        s: Any = None,
        axes: Any = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Array | None = None,
    ) -> Array:
        place, array = locate("x", x)
        kind = Kind(f"{name}n", as_integer("type", type), orthogonalize)
        request = _many_axes(kind, array, s, axes, norm)
        return _run(place, request, x, array, overwrite_x, workers, None, out)

    return (
        _named(along_one, name, f"{summary}, along one axis."),
        _named(along_many, f"{name}n", f"{summary}, over any axes."),
    )


fft, fft2, fftn = _fourier("fft", "The discrete Fourier transform")
ifft, ifft2, ifftn = _fourier("ifft", "The inverse discrete Fourier transform")
rfft, rfft2, rfftn = _fourier("rfft", "Half of the spectrum of real input")
irfft, irfft2, irfftn = _fourier("irfft", "The real signal of half a spectrum")
hfft, hfft2, hfftn = _fourier("hfft", "The real spectrum of half a Hermitian signal")
ihfft, ihfft2, ihfftn = _fourier("ihfft", "Half of the Hermitian signal of a real spectrum")
dct, dctn = _trigonometric("dct", "The discrete cosine transform")
idct, idctn = _trigonometric("idct", "The inverse discrete cosine transform")
dst, dstn = _trigonometric("dst", "The discrete sine transform")
idst, idstn = _trigonometric("idst", "The inverse discrete sine transform")
