"""SciPy's transforms, with SciPy's signatures and a few more keywords."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from rocmini.runtime.dispatch import is_cupy, locate
from rocmini.runtime.executor import Array, Place
from rocmini.runtime.integers import as_integer

from ._execution.running import NO_FACTORS, can_overwrite, execute
from ._problem.broadcasting import (
    Factors,
    beside_output,
    beside_pre,
    check_real_side,
    checked_factors,
)
from ._problem.request import Kind, Request, along_axes, along_one_axis, integers
from ._problem.variants import centered
from .plan import Plan, cache_for

_NOTES = """

    As `scipy.fft.{name}`, on the device that holds x. The input is not changed unless
    `overwrite_x` is true; then a result of x's shape and dtype is always left in x. `out`, if
    given, receives the result instead, and must not overlap x.
    """
_FACTOR_NOTES = """
    `pre` and `post` are factors on the input and the output, which broadcast and cost no pass. On a
    complex transform `centered=True` gives `post * fftshift(transform(ifftshift(pre * x)))`.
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
    factors: Factors = NO_FACTORS,
    is_centered: bool = False,
) -> Array:
    if workers is not None:
        with scipy.fft.set_workers(workers):  # checks the number; only the host uses it
            return _run(
                place, request, given, x, overwrite_x, None, plan, out, factors, is_centered
            )
    cache = cache_for(request, plan)
    if factors:
        check_real_side(request, factors)
        request, x = beside_output(place, request, x, "post", factors)
        if not request.lines and any(factor.dtype.kind == "c" for factor in factors.values()):
            dtype = np.dtype(request.dtype.char.upper())
            request = along_axes(request.kind, x.shape, dtype, None, (), None)
    elif not request.lines and out is None:
        return x
    request = centered(request) if is_centered else request
    in_place = (
        overwrite_x
        and (out is None or out is given)
        and (isinstance(given, np.ndarray) or is_cupy(given))
        and can_overwrite(place, request, x)
    )
    return execute(place, request, x, None if in_place else out, cache, in_place, "x", factors)


def _operands(x: Any, pre: Any, post: Any) -> tuple[Place, Array, Factors]:
    place, array = locate("x", x)
    if pre is None and post is None:
        return place, array, NO_FACTORS
    factors = checked_factors(place, pre=pre, post=post)
    return place, beside_pre(place, array, factors), factors


def _one_axis(kind: Kind, x: Array, n: Any, axis: Any, norm: str | None) -> Request:
    n = None if n is None else as_integer("n", n)
    return along_one_axis(kind, x.shape, x.dtype, n, as_integer("axis", axis), norm)


def _many_axes(kind: Kind, x: Array, s: Any, axes: Any, norm: str | None) -> Request:
    return along_axes(kind, x.shape, x.dtype, integers("shape", s), integers("axes", axes), norm)


def _named(function: Any, name: str, summary: str) -> Callable[..., Array]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary + _NOTES.format(name=name) + (_FACTOR_NOTES if "fft" in name else "")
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
        pre: Any = None,
        post: Any = None,
        centered: bool = False,
    ) -> Array:
        place, array, factors = _operands(x, pre, post)
        request = _one_axis(kind, array, n, axis, norm)
        return _run(place, request, x, array, overwrite_x, workers, plan, out, factors, centered)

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
            pre: Any = None,
            post: Any = None,
            centered: bool = False,
        ) -> Array:
            place, array, factors = _operands(x, pre, post)
            request = _many_axes(kind, array, s, axes, norm)
            return _run(
                place, request, x, array, overwrite_x, workers, plan, out, factors, centered
            )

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
