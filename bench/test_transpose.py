import numpy as np
import pytest

import rocmini

from .harness import one_pass, random, sized, xp

TARGETS = [
    ((8192, 8192), "float32", None),
    ((8192, 4096), "complex64", None),
    ((4096, 4096), "complex128", None),
    ((5001, 7003), "complex64", None),
    ((2**24, 3), "float32", None),
    ((16384, 16384), "uint8", None),
    ((256, 384, 320), "complex64", (1, 2, 0)),
    ((256, 384, 320), "complex64", (2, 0, 1)),
]
OTHERS = [
    ((3, 2**24), "float32", None),
    ((8191, 8193), "float32", None),
    ((16384, 8192), "int16", None),
    ((11001, 13003), "int16", None),
    ((16001, 17003), "uint8", None),
    ((8192, 8192, 3), "uint8", (2, 0, 1)),
    ((4096, 4096, 3), "float32", (1, 0, 2)),
    ((10**6, 5, 7), "float64", (0, 2, 1)),
    ((64, 100, 90, 110), "float32", (3, 1, 0, 2)),
]


@pytest.mark.parametrize(("shape", "dtype", "axes"), TARGETS + OTHERS, ids=str)
def test_transpose(compare, shape, dtype, axes):
    a = random(sized(shape), dtype)
    compare(
        "transpose" if (shape, dtype, axes) in TARGETS else "transpose, other shapes",
        f"{a.shape} {dtype} {axes or ''}",
        lambda: rocmini.transpose(a, axes),
        lambda: xp.ascontiguousarray(a.transpose(axes)),
        floor=one_pass(a),
    )


@pytest.mark.parametrize(("shape", "dtype"), [case[:2] for case in TARGETS[1:4]], ids=str)
def test_transpose_twiddle(compare, shape, dtype):
    a = random(sized(shape), dtype)
    exponents = xp.outer(xp.arange(a.shape[0]), xp.arange(a.shape[1]))
    factors = xp.exp(-2j * np.pi / a.size * exponents).astype(dtype)
    compare(
        "transpose_twiddle",
        f"{a.shape} {dtype}",
        lambda: rocmini.transpose_twiddle(a),
        lambda: xp.ascontiguousarray((a * factors).T),
        tolerance=4 * np.finfo(dtype).eps,
        floor=one_pass(a),
    )
