"""Compares a transform with SciPy's in the next wider precision."""

import math

import numpy as np
import scipy.fft

import rocmini.fft
from rocmini.fft._planning.geometry import is_smooth
from rocmini.fft._problem.request import Kind, along_axes
from tests.support import assert_close, assert_same_bits, widened


def check(where, name, x, **options):
    """The documented bound: 2 eps sqrt(log2 N), and twice that through Bluestein."""
    given = where.put(x)
    result = where.get(getattr(rocmini.fft, name)(given, **options))
    expected = getattr(scipy.fft, name)(widened(x), **options)
    assert result.dtype == getattr(scipy.fft, name)(x, **options).dtype

    if name[-1] in "2n":
        s, axes = options.get("s"), options.get("axes", (-2, -1) if name[-1] == "2" else None)
    else:
        s, axes = (options["n"],) if "n" in options else None, (options.get("axis", -1),)
    kind = Kind(name.rstrip("2n") + "n", options.get("type", 2))
    request = along_axes(kind, x.shape, x.dtype, s, axes, None)
    itemsize = np.dtype(result.dtype.char.upper()).itemsize
    direct = all(is_smooth(line.points, itemsize) for _, line in request.lines)
    bound = 2 * math.sqrt(max(1, math.log2(math.prod(request.lengths))))
    assert_close(result, expected, bound if direct else 2 * bound)
    assert_same_bits(where.get(given), x)
