import math
import pickle

import numpy as np
import pytest
import scipy.fft

import rocmini
from rocmini.fft import Plan
from tests.support import COMPLEX, assert_close, assert_same_bits, random, random_view, widened


def check(where, x, axes=None, norm=None):
    plan, given = Plan(x.shape, x.dtype, axes), where.put(x)
    bound = 2 * math.sqrt(max(1, sum(math.log2(x.shape[axis]) for axis in plan.axes)))
    for ours, reference in [(plan.forward, scipy.fft.fftn), (plan.inverse, scipy.fft.ifftn)]:
        result = where.get(ours(given, norm=norm))
        assert result.dtype == x.dtype
        assert_close(result, reference(widened(x), axes=axes, norm=norm), bound)
    assert_same_bits(where.get(given), x)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("bits", [0, 1, 3, 4, 5, 7, 9, 10, 12, 13, 14, 17])
def test_rows(where, rng, bits, dtype):
    check(where, random(rng, (max(2, 5000 >> bits) | 1, 2**bits), dtype), -1)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("shape", [(8, 301), (3, 256, 19), (1024, 21), (2, 8192, 9)])
def test_columns(where, rng, shape, dtype):
    check(where, random(rng, shape, dtype), -2)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("bits", range(24))
def test_every_power_of_two(kernels, rng, bits, dtype):
    check(kernels, random(rng, (3 if bits < 20 else 1, 2**bits), dtype), -1)
    if bits < 17:
        check(kernels, random(rng, (2**bits, 37), dtype), 0)


@pytest.mark.parametrize("norm", [None, "backward", "ortho", "forward"])
@pytest.mark.parametrize("axes", [None, (0, 2), (2, 0), range(1, 3), ()])
def test_axes_and_norms(where, rng, axes, norm):
    check(where, random(rng, (8, 8, 32), "complex64"), axes, norm)


@pytest.mark.parametrize("seed", range(6))
def test_random_views(where, seed):
    rng = np.random.default_rng(seed)
    axes = tuple(rng.permutation(4)[: rng.integers(1, 3)])
    shape = [32 if axis in axes else rng.integers(1, 7) for axis in range(4)]
    x, out = random_view(rng, shape, "complex64"), where.put(random_view(rng, shape, "complex64"))
    assert Plan(shape, "complex64", axes).forward(where.put(x), out=out) is out
    assert_close(where.get(out), scipy.fft.fftn(widened(x), axes=axes), 6)


def test_fifteen_axes_that_do_not_merge(where, rng):
    check(where, np.asfortranarray(random(rng, (2,) * 15, "complex64")), 7)


def test_real_integer_and_misaligned_input(where, rng):
    plan = Plan(32, "complex64")
    misaligned = random(rng, 65, "float32")[1:].view("complex64")
    for x in (random(rng, 32, "float32"), np.arange(32), misaligned):
        assert_close(where.get(plan.forward(where.put(x))), np.fft.fft(x.astype(complex)), 4)


def test_lists():
    assert Plan(4, "complex64").forward([1, 0, -1.0, 0j]).tolist() == [0, 2, 0, 2]


def test_nan_stays_in_its_row(where):
    x = np.ones((3, 32), "complex64")
    x[1, 0] = np.nan
    result = where.get(Plan(x.shape, x.dtype, -1).forward(where.put(x)))
    assert np.isnan(result[1]).all()
    assert result[::2].tolist() == [[32] + [0] * 31] * 2


def test_empty_batch(where):
    result = Plan((0, 8), "complex64", -1).forward(where.put(np.zeros((0, 8), "complex64")))
    assert where.get(result).shape == (0, 8)


def test_pickle(where, rng):
    plan, x = Plan(32, "complex64"), where.put(random(rng, 32, "complex64"))
    result, copy = plan.forward(x), pickle.loads(pickle.dumps(plan))
    assert str(copy) == str(plan)
    assert_same_bits(where.get(copy.forward(x)), where.get(result))


@pytest.mark.parametrize(
    ("target", "shape", "axes", "passes", "scratch"),
    [
        ("sm_90", (9, 16384), -1, 1, 0),
        ("gfx942", (9, 8192), -1, 1, 0),
        ("gfx942", (9, 2**20), -1, 2, 0),
        ("gfx1100", (2**27,), -1, 3, 0),
        ("gfx950", (256, 256, 256), None, 3, 0),
        ("gfx942", (2**15, 2**15), None, 4, 2**33),
    ],
)
def test_description(target, shape, axes, passes, scratch):
    with rocmini.emulate(target):
        plan = Plan(shape, "complex64", axes)
    assert (plan.passes, plan.scratch_bytes) == (passes, scratch)
    heading, *kernels = str(plan).splitlines()
    assert target in heading
    assert len(kernels) == passes


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((8, "U1"), TypeError, "dtype must be"),
        (((8, -1), "complex64", 0), ValueError, "shape must not be negative"),
        (((8, 0), "complex64"), ValueError, "invalid number of data points"),
        ((2**33, "complex64"), ValueError, r"2\*\*32"),
        ((8.0, "complex64"), TypeError, "shape must be"),
        (((8, 8), "complex64", (1, -1)), ValueError, "axes"),
        (((8, 8), "complex64", 2), ValueError, "axes"),
    ],
)
def test_bad_plans(arguments, error, message):
    with pytest.raises(error, match=message):
        Plan(*arguments)


def test_bad_calls_write_nothing(where):
    plan, base = Plan(8, "complex64"), where.put(np.arange(16, dtype="complex64"))
    x, out = base[:8], base[8:]
    for arguments, error, message in [
        ({"x": x[:4], "out": out}, ValueError, r"x has shape \(4,\)"),
        ({"x": x.astype("complex128"), "out": out}, TypeError, "x has dtype complex128"),
        ({"x": x, "out": out, "norm": "unitary"}, ValueError, "norm"),
        ({"x": x, "out": x}, ValueError, "out overlaps x"),
        ({"x": x, "out": base[4:12]}, ValueError, "out overlaps x"),
        ({"x": x, "out": out[:4]}, ValueError, "out has shape"),
        ({"x": x, "out": out.view("float64")}, TypeError, "out has dtype"),
    ]:
        with pytest.raises(error, match=message):
            plan.forward(**arguments)
    assert where.get(base).tolist() == list(range(16))
