"""`upfirdn`, `resample_poly` and `decimate`."""

import numpy as np
import pytest
import scipy.signal

from rocmini import signal
from rocmini.signal._filters import passes
from tests.support import assert_close, assert_same_bits, random, random_view

from .support import check, compiled, results

MODES = ["constant", "wrap", "edge", "symmetric", "reflect"]
MODES += ["smooth", "line", "antisymmetric", "antireflect"]


def check_upfirdn(where, h, x, eps=8, **options):
    found = where.get(signal.upfirdn(h, where.put(x), **options))
    assert found.dtype == scipy.signal.upfirdn(h, x, **options).dtype
    assert_close(found, scipy.signal.upfirdn(h.astype(complex), x, **options), eps)


@pytest.mark.parametrize(("dtype", "taps"), [("f", "f"), ("D", "d"), ("h", "F")])
def test_any_rates_axes_and_strides(kernels, rng, dtype, taps):
    for _ in range(14):
        rank, (up, down) = rng.integers(1, 4), np.int_(rng.choice([3, 40]) ** rng.random(2) + 0.5)
        shape, axis = rng.integers(1, 6, rank), int(rng.integers(rank))
        shape[axis] = (9000 * min(1, down / up) / shape.prod() * shape[axis]) ** rng.uniform(0.5, 1)
        h = random_view(rng, (int(300 ** rng.random()),), taps)
        check_upfirdn(
            kernels, h, random_view(rng, tuple(shape), dtype), up=up, down=down, axis=axis
        )


@pytest.mark.parametrize(
    ("up", "down", "taps", "length"),
    [
        (160, 147, 3201, 5000),
        (1, 700, 14001, 9000),
        (4801, 4409, 9000, 9000),
        (3000, 1, 7000, 5),
        (1, 10**6, 3, 50),
        (2**20 + 1, 2**20, 9, 300),
    ],
)
def test_extreme_rates(kernels, rng, up, down, taps, length):
    check_upfirdn(kernels, random(rng, taps, "f"), random(rng, length, "f"), 16, up=up, down=down)


@pytest.mark.parametrize("mode", MODES)
def test_edges(kernels, rng, mode):
    for shape, taps in [((2, 3), 40), ((5, 2), 33), ((90, 9), 12)]:
        options = {"up": 2, "down": 3, "axis": 0, "mode": mode, "cval": 1.5}
        check_upfirdn(kernels, random(rng, taps, "f"), random(rng, shape, "f"), 16, **options)


def test_nan_reaches_only_its_own_sums(kernels):
    x = np.zeros(3000, "f")
    x[1000] = np.nan
    for up, down in (3, 2), (1, 4), (5, 1):
        found = kernels.get(signal.upfirdn(np.ones(14, "f"), kernels.put(x), up, down))
        reach = np.arange(len(found)) * down - 1000 * up
        assert np.array_equal(found != 0, (reach >= 0) & (reach < 14))


@pytest.mark.parametrize("padtype", ["constant", "line", "mean", "median", "minimum", "maximum"])
def test_resample_poly(kernels, rng, padtype):
    x = random_view(rng, (101, 3), "f") + 2
    check(kernels, "resample_poly", x, up=6, down=4, padtype=padtype)
    options = {"axis": 1, "window": [0.5, 1, 2, 1], "padtype": padtype}
    check(kernels, "resample_poly", x.T.astype("D"), up=2, down=5, **options)


def test_resample_poly_designs_as_scipy(kernels, rng):
    x = random(rng, 80, "h")
    for window in "hann", 4.0, ("tukey", np.array(0.4)):
        check(kernels, "resample_poly", x, up=1, down=3, window=window, cval=2)
    check(kernels, "resample_poly", x, up=2, down=3, window=np.ones(5, "f"), padtype="mean")
    check(kernels, "resample_poly", x * 1j, up=2, down=3, cval=1j)
    assert results(kernels, "resample_poly", x, up=3, down=3)[0].tolist() == x.tolist()
    assert results(kernels, "resample_poly", x[:0], up=3, down=2)[0].shape == (0,)


def test_equal_rates_keep_integers(where):
    x = np.arange(9, dtype="h")
    assert_same_bits(results(where, "resample_poly", x, up=3, down=3)[0], x)


@pytest.mark.parametrize("zero_phase", [True, False])
def test_decimate(kernels, rng, monkeypatch, zero_phase):
    monkeypatch.setattr(passes, "_SMALLEST_SLAB", 1000)
    x = random_view(rng, (1003, 2), "d")
    systems = [
        scipy.signal.dlti(*scipy.signal.butter(4, 0.2)),
        scipy.signal.dlti([0.1], [0.5 + 0.3j, 0.2], 1),
        scipy.signal.dlti([0.25, 0.5, 0.25], 1),
    ]
    for ftype in "iir", "fir", *systems:
        check(kernels, "decimate", x, q=3, ftype=ftype, axis=0, zero_phase=zero_phase, eps=64)
    check(kernels, "decimate", x.T.astype("f"), q=2, n=3, zero_phase=zero_phase)


def test_new_rates_and_lengths_compile_nothing(kernels, rng):
    def resample(up, down, n):
        results(kernels, "resample_poly", random(rng, n, "f"), up=up, down=down)

    resample(2, 3, 50)
    assert not compiled(lambda: [resample(*case) for case in [(1, 9, 5000), (7, 1, (9, 9))]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: signal.upfirdn([], x), "h must be 1-D"),
        (lambda x: signal.upfirdn([1], x, 0), "up and down"),
        (lambda x: signal.upfirdn([1], x, 2**31), "up and down"),
        (lambda x: signal.upfirdn([1], x, mode="zero"), "mode"),
        (lambda x: signal.upfirdn([1], x, axis=1), "axis"),
        (lambda x: signal.resample_poly(x, 1.5, 1), "up must be an integer"),
        (lambda x: signal.resample_poly(x, 2, 1, padtype="zero"), "padtype"),
        (lambda x: signal.resample_poly(x, 2, 1, padtype="mean", cval=1), "cval"),
        (lambda x: signal.resample_poly(x, 2**29, 1), "taps"),
        (lambda x: signal.decimate(x, 0), "q must"),
        (lambda x: signal.decimate(x, 2, ftype="cic"), "ftype"),
        (lambda x: signal.decimate(x, 2), "padlen"),
    ],
)
def test_bad_arguments(kernels, call, message):
    with pytest.raises(ValueError, match=message):
        call(kernels.put(np.ones(9)))
