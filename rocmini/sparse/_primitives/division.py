"""Division that is never a product with a reciprocal, which rounds twice and may overflow."""

from typing import Any

import numpy as np

from rocmini.runtime.executor import Array, Place

from .arguments import is_complex


def divided(place: Place, a: Array, b: Any) -> Array:
    """`a / b`. NumPy and CuPy both take a reciprocal if either is complex."""
    xp, dtype = place.xp, np.result_type(a.dtype, getattr(b, "dtype", b))
    if dtype.kind != "c":
        return a / b
    a, b_is_complex = a.astype(dtype, copy=False), is_complex(b)
    b = (
        b.astype(dtype, copy=False)
        if hasattr(b, "ndim") and not np.isscalar(b)
        else xp.full((), b, dtype)
    )
    result = place.empty(np.broadcast_shapes(a.shape, b.shape), dtype)
    if not b_is_complex:
        result.real[...], result.imag[...] = a.real / b.real, a.imag / b.real
        return result
    # Smith's method, in which no square is formed. Halves keep the sums in range.
    is_flat = abs(b.real) >= abs(b.imag)
    major, minor = xp.where(is_flat, b.real, b.imag), xp.where(is_flat, b.imag, -b.real)
    re, im = xp.where(is_flat, a.real, a.imag), xp.where(is_flat, a.imag, -a.real)
    is_huge = xp.maximum(abs(major), xp.maximum(abs(re), abs(im))) > np.finfo(dtype).max / 2
    ratio, half = minor / major, (1 - is_huge / 2).astype(major.dtype)
    re, im, divisor = re * half, im * half, major * half + minor * half * ratio
    result.real[...], result.imag[...] = (re + im * ratio) / divisor, (im - re * ratio) / divisor
    return result
