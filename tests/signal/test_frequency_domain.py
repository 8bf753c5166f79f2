"""Convolutions, analytic signals, resampling and the chirp z-transform."""

import numpy as np
import pytest
import scipy.signal

import rocmini
from rocmini import signal
from rocmini.fft._execution import convolving
from rocmini.signal import analytic, chirp_z, convolution
from rocmini.signal._engines.windows import Window
from tests.support import assert_close, assert_same_bits, random, random_view

from .support import check, launches, results

MODES = ["full", "same", "valid"]


@pytest.fixture
def transforming(cold, monkeypatch):
    """`method="auto"` prefers the FFT for all but a few taps."""
    monkeypatch.setattr(convolution, "_LONGEST_SUM", 100)


@pytest.mark.parametrize(
    ("shape", "taps", "axes", "dtype"),
    [((9001,), (40,), None, "f"), ((3, 5000), (3, 17), 1, "D"), ((5000, 9), (30, 1), 0, "f")],
    ids=["vector", "rows", "columns"],
)
def test_overlap_save(kernels, rng, cold, shape, taps, axes, dtype):
    x, h = random(rng, shape, dtype), random(rng, taps, dtype)
    for mode in MODES:
        check(kernels, "oaconvolve", x, h, mode=mode, axes=axes)
    check(kernels, "fftconvolve", h, x, axes=axes)
    assert launches(kernels, "fftconvolve", x, h, axes=axes)[-1].startswith("filter")


def test_overlap_save_in_slabs(kernels, rng, cold, monkeypatch):
    monkeypatch.setattr(convolving, "_MIN_SLAB", 2**14)
    monkeypatch.setattr(convolving, "_MIN_ITEMS", 0)
    x, h = random(rng, (3000, 20), "f"), random(rng, (9, 4), "f")
    check(kernels, "fftconvolve", x, h, mode="same")
    assert sum(name.startswith("filter") for name in launches(kernels, "fftconvolve", x, h)) > 1


@pytest.mark.parametrize(("rank", "dtype"), [(1, "f"), (2, "D"), (3, "h")])
def test_sums_of_products(kernels, either_size, rng, rank, dtype):
    for _ in range(6):
        shapes = (
            rng.integers(2, [3000, 60, 12][rank - 1], rank),
            rng.integers(2, [150, 7, 4][rank - 1], rank),
        )
        pair = [random_view(rng, tuple(shape), dtype) for shape in shapes][:: rng.choice([1, -1])]
        name, is_nested = rng.choice(["convolve", "correlate"]), (shapes[0] >= shapes[1]).all()
        options = {"mode": rng.choice(MODES[: 2 + is_nested]), "method": "direct"}
        if dtype == "h":
            expected = getattr(scipy.signal, name)(*pair, **options)
            assert_same_bits(results(kernels, name, *pair, **options)[0], expected)
        else:
            check(kernels, name, *pair, **options)


@pytest.mark.parametrize(
    ("shape", "taps"), [((45, 70), (9, 4)), ((19, 40), (1, 5)), ((3, 1100), (2, 80))], ids=str
)
def test_an_infinity_stays_local(kernels, either_size, rng, shape, taps):
    x, h = random(rng, shape, "f"), random(rng, taps, "f")
    x[2, 30] = np.inf
    for mode in MODES:
        found = results(kernels, "convolve", x, h, mode=mode, method="direct")[0]
        expected = scipy.signal.convolve(x.astype("d"), h, mode, "direct")
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize(("largest", "is_direct"), [(2**10, False), (2**40, True)])
def test_integers_are_exact(kernels, rng, transforming, largest, is_direct):
    pair = rng.integers(-largest, largest, (2, 1100))
    assert_same_bits(results(kernels, "convolve", *pair)[0], np.convolve(*pair))
    assert launches(kernels, "convolve", *pair)[-1].startswith("direct") == is_direct


def test_truth_values_and_nan(kernels, either_size):
    marks = np.arange(600) % 300 < 256
    assert_same_bits(results(kernels, "convolve", marks, marks)[0], np.convolve(marks, marks))
    x = np.where(np.arange(9) == 4, np.nan, 1).astype("f")
    found = results(kernels, "convolve", x, np.ones(2, "f"), method="direct")[0]
    assert np.flatnonzero(np.isnan(found)).tolist() == [4, 5]


def sums_of_products(x, h, mode):
    total = np.zeros(np.add(x.shape, h.shape) - 1, np.result_type(x, h, float))
    with np.errstate(invalid="ignore"):
        for index in np.ndindex(h.shape):
            total[tuple(map(slice, index, np.add(index, x.shape)))] += h[index] * x
    kept = {"full": total.shape, "same": x.shape, "valid": np.subtract(x.shape, h.shape) + 1}[mode]
    starts = np.subtract(total.shape, kept) // 2
    return total[tuple(map(slice, starts, starts + kept))]


@pytest.mark.parametrize(
    ("shape", "taps", "dtype"),
    [
        ((5000,), (600,), "f"),
        ((40, 45), (23, 25), "d"),
        pytest.param((12, 13, 14), (9, 8, 9), "F", marks=pytest.mark.slow),
        pytest.param((3, *[2] * 9), (2,) * 10, "f", marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_auto_keeps_nan_and_inf_local(where, either_size, rng, transforming, shape, taps, dtype):
    for spoiled, value, mode in zip([0, 1, 0], [np.nan, np.inf, -np.inf], MODES):
        pair = [random(rng, shape, dtype), random(rng, taps, dtype)]
        pair[spoiled].flat[pair[spoiled].size // 7] = value
        expected = sums_of_products(*pair, mode)
        found = results(where, "convolve", *pair, mode=mode)[0]
        crossed = results(where, "correlate", pair[0], np.flip(pair[1]).conj(), mode=mode)[0]
        for result in found, crossed:
            assert result.dtype == dtype
            np.testing.assert_allclose(result, expected, rtol=0, atol=999 * np.finfo(dtype).eps)


def test_auto_survives_an_overflow_in_the_transform(where, transforming):
    x, h = np.full(5000, 1e36, "f"), np.full(600, 1e-3, "f")
    with np.errstate(all="ignore"):
        assert_close(results(where, "convolve", x, h)[0] / 1e30, np.convolve(x, h) / 1e30, 99)


def test_the_host_s_integers_are_exact(rng):
    for largest, dtype in (2**20, "int64"), (2**14, "int32"):
        pair = rng.integers(largest // 2, largest, (2, 4000)).astype(dtype)
        assert_same_bits(signal.convolve(*pair), np.convolve(*pair))


def test_analytic_signals(kernels, rng, cold):
    x = random_view(rng, (6, 21), "f")
    for options in ({}, {"axis": 0}, {"N": 32}, {"N": 1}):
        check(kernels, "hilbert", x, **options)
    check(kernels, "hilbert2", random(rng, (6, 3, 9), "d"), N=(5, 7), axes=(2, 0))


def test_hilbert2_keeps_the_nyquist_frequencies(where, rng, cold):
    x = np.outer([1.0, -1, 1, -1], np.ones(3))
    assert_close(results(where, "hilbert2", x)[0], x, 4)
    for N in (4, 6), (8, 7), (1, 2):
        a, b = random(rng, 6, "d"), random(rng, 5, "d")
        expected = np.outer(*map(scipy.signal.hilbert, (a, b), N))
        assert_close(results(where, "hilbert2", np.outer(a, b), N=N)[0], expected, 8)


def test_a_long_line_s_gains_are_bytes(kernels, rng, monkeypatch):
    monkeypatch.setattr(analytic, "_LONGEST_IN_FLOATS", 0)
    check(kernels, "hilbert", random(rng, (9, 96), "f"))


def test_chirp_z(kernels, rng, cold):
    x = random_view(rng, (30, 4), "f")
    check(kernels, "czt", x, axis=0)
    check(kernels, "czt", x, m=9, w=0.99 * np.exp(-0.2j), a=1.1j, eps=32)
    check(kernels, "zoom_fft", x * 1j, fn=[0.2, 0.7], m=41, endpoint=True, axis=0, eps=64)


def check_spiral(where, x, m, w, a):
    """Against the sum itself, and the sizes of its terms. Rounding w turns each by up to n * k."""
    logs = np.arange(m) * np.log(np.clongdouble(w)) - np.log(np.clongdouble(a))
    powers = np.exp(np.outer(np.arange(len(x)), logs))
    found = results(where, "czt", x, m=m, w=w, a=a, axis=0)[0]
    bound = (200 + 4 * len(x) * abs(logs).max()) * np.finfo(float).eps * (abs(powers).T @ abs(x))
    assert found.dtype == complex and (abs(found - powers.T @ x) <= bound).all()


def test_spirals_off_the_unit_circle(where, rng, cold):
    assert abs(results(where, "czt", np.ones(100), w=0.99)[0][0] - 100) < 1e-12
    for n, m, w, a in [
        (100, 100, 0.99, 1),
        (100, 100, 1.01, 1),
        (300, 7, 0.999 * np.exp(-0.1j), 0.9j),
        (3, 300, 1.01j, 2),
        (40, 30, 0.5, 1.5),
        (1, 90, 0.9, 1),
        (500, 500, 0.9999 * np.exp(-0.01j), 1),
    ]:
        check_spiral(where, random(rng, (n, 2), "d"), m, w, a)
    check_spiral(where, 0.4 ** np.arange(1500.0), 9, np.exp(-0.3j), 0.5)  # a**-n overflows


def test_random_spirals(where, rng, cold, monkeypatch):
    monkeypatch.setattr(chirp_z, "_SLAB", 500)
    for _ in range(10):
        n, m = rng.integers(1, 200, 2).tolist()
        sizes = rng.uniform(-1, 1, 2) * [min(0.1, 200 / (n * m)), 0.5] * 10 ** rng.uniform(-2, 0)
        w, a = np.exp(sizes + 1j * rng.uniform(-3, 3, 2))
        check_spiral(where, random_view(rng, (n, 3), rng.choice(["f", "D"])), m, w, a)


def test_a_long_chirp_keeps_its_phase(rng):
    x = random(rng, 2**18, "d")
    assert_close(signal.zoom_fft(x, [0, 2], 4), np.fft.fft(x.reshape(-1, 4).sum(0)), 2**20)


@pytest.mark.pool
def test_an_impossible_size_is_refused_before_the_host_works(where, monkeypatch):
    monkeypatch.setattr(chirp_z, "_chirp", lambda *_: pytest.fail("a chirp was computed"))
    monkeypatch.setattr(Window, "values", lambda *_: pytest.fail("a window was computed"))
    x = where.put(np.ones((2, 3)))
    many = np.broadcast_to(x[0, :1], (2**12, 2**26))
    for call in [
        lambda: signal.czt(many[:, :9], 2**27),
        lambda: signal.czt(many[:, :9], 2**27, 0.5),
        lambda: signal.zoom_fft(many[:, :9], 0.1, 2**27),
        lambda: signal.istft(many[:, :6].reshape(-1, 3, 2), nperseg=2**26, nfft=2**26),
        *[lambda: signal.periodogram(many, window="hann")] * (where.name != "host"),
        *[lambda: signal.stft(many, nperseg=2**26)] * (where.name != "host"),
    ]:
        with pytest.raises(MemoryError):
            call()


@pytest.mark.pool
def test_the_pool_s_limit_is_met_at_once(cupy, monkeypatch):
    monkeypatch.setattr(chirp_z, "_chirp", lambda *_: pytest.fail("a chirp was computed"))
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    before = pool.get_limit()
    pool.set_limit(pool.used_bytes() + 2**30)
    try:
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            signal.czt(cupy.ones(9), 2**27)
    finally:
        pool.set_limit(before)


def test_numbers_that_are_items_of_an_array(kernels, rng, cold):
    x, numbers = kernels.put(random(rng, 30, "d")), kernels.put(np.array([0.2, 0.7]))
    for call in (
        lambda low, high: signal.zoom_fft(x, [low, high]),
        lambda low, high: signal.periodogram(x, high, ("kaiser", low))[1],
    ):
        found = call(numbers[0, ...], numbers[1, ...])
        assert_close(kernels.get(found), kernels.get(call(0.2, 0.7)), 1)


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("hilbert", "f", {}),
        ("zoom_fft", "d", {"fn": 0.1, "m": 30}),
        ("resample", "f", {"num": 40}),
        ("resample", "d", {"num": 250, "window": "hann"}),
        ("resample", "f", {"num": 45}),
        ("resample", "D", {"num": 48, "window": ("kaiser", 3)}),
        ("resample", "F", {"num": 135}),
    ],
    ids=str,
)
def test_in_one_kernel(kernels, rng, name, dtype, options):
    x = random(rng, (9, 96), dtype)
    check(kernels, name, x, axis=1, eps=16, **options)
    assert len(launches(kernels, name, x, axis=1, **options)) == 1


def test_resampling_through_the_spectrum(kernels, rng, cold):
    for _ in range(30):
        length, num = rng.integers(1, 9, 2).tolist()
        x, domain = random_view(rng, (length, 3), rng.choice(["d", "D"])), "time"
        if x.dtype.kind == "c" and min(length, num) != 2:  # SciPy joins the wrong bins at 2
            domain = rng.choice(["time", "freq"])
        elif x.dtype.kind == "c":
            continue
        window = [None, "hamming", lambda f: 1 - abs(f)][rng.integers(3) * (length > 2)]
        check(kernels, "resample", x, num=num, window=window, domain=domain)
    check(kernels, "resample", np.arange(6), num=9, t=np.arange(6) / 2 + 1)


def test_inside_fuse(kernels, rng, cold):
    envelope = rocmini.fuse(lambda x: abs(signal.hilbert(2 * x)) + 1)
    x = random(rng, 50, "d")
    assert_close(kernels.get(envelope(kernels.put(x))), abs(scipy.signal.hilbert(2 * x)) + 1, 8)


def test_bad_arguments(kernels):
    x = kernels.put(np.ones((2, 3)))
    for call, message in [
        (lambda: signal.convolve(x, x.T, "valid"), "at least as large"),
        (lambda: signal.convolve(x, x[0]), "dimensionality"),
        (lambda: signal.correlate(x, x, method="best"), "method"),
        (lambda: signal.convolve(x, x[:0]), "empty"),
        (lambda: signal.hilbert(x * 1j), "x must be real"),
        (lambda: signal.hilbert(x, 2**40), "limit"),
        (lambda: signal.hilbert2(x, (1, 2, 3)), "N must"),
        (lambda: signal.resample(x, 0), "num"),
        (lambda: signal.resample(x, 3, window=x[0]), "window"),
        (lambda: signal.czt(x, 2.5), "m must"),
        (lambda: signal.czt(x, w=0), "w must"),
        (lambda: signal.czt(x, a=np.inf), "a must"),
        (lambda: signal.zoom_fft(x, np.nan), "fn"),
        (lambda: signal.zoom_fft(x, [1, 2, 3]), "fn"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
