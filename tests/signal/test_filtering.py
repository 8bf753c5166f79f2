"""`lfilter` and `sosfilt`, and their forms that run both ways."""

import itertools

import numpy as np
import pytest
import scipy.signal
from scipy.signal import butter, cheby1, ellip

import rocmini
from rocmini import signal
from tests.support import (
    assert_close,
    assert_same_bits,
    random,
    random_view,
    relative_error,
    widened,
)

from .support import compiled


def filtered(where, name, coefficients, x, **options):
    found = getattr(signal, name)(*coefficients, where.put(x), **options)
    return tuple(map(where.get, found)) if type(found) is tuple else where.get(found)


def check(where, name, coefficients, x, **options):
    """SciPy's dtypes, and at most three times its error against the next precision."""
    found = filtered(where, name, coefficients, x, **options)
    theirs = getattr(scipy.signal, name)(*coefficients, x, **options)
    dtype = theirs[0].dtype
    exact = getattr(scipy.signal, name)(*coefficients, widened(x.astype(dtype)), **options)
    for parts in zip(found, theirs, exact) if "zi" in options else [(found, theirs, exact)]:
        assert parts[0].dtype == dtype
        assert (
            relative_error(*parts[::2]) <= 3 * relative_error(*parts[1:]) + 4 * np.finfo(dtype).eps
        )


def stable(rng, order, dtype):
    """A denominator whose roots are well inside the unit circle."""
    tail = random(rng, order, dtype)
    return np.append(2, 1.6 * tail / abs(tail).sum()).astype(dtype)


def random_signals(rng, dtype, size=9000):
    rank = int(rng.integers(1, 4))
    shape, axis = rng.integers(1, 7, rank), int(rng.integers(rank))
    shape[axis] = (size / shape.prod() * shape[axis]) ** rng.uniform(0.3, 1)
    return random_view(rng, tuple(shape), dtype), axis


def state_shape(x, axis, width):
    return (*x.shape[:axis], width, *x.shape[axis + 1 :])


@pytest.mark.parametrize(("dtype", "factors"), [("f", "f"), ("d", "d"), ("F", "f"), ("h", "D")])
def test_sections_on_any_axes_and_strides(kernels, rng, dtype, factors):
    for count in 1, 2, 4, 8, 11, 3:
        rows = [[*random(rng, 3, factors), *stable(rng, 2, factors) / 2] for _ in range(count)]
        (x, axis), sos = random_signals(rng, dtype), np.array(rows, factors)
        check(kernels, "sosfilt", [sos], x, axis=axis)
        zi = random_view(rng, (count, *state_shape(x, axis, 2)), factors)
        check(kernels, "sosfilt", [sos], x, axis=axis - x.ndim, zi=zi)


@pytest.mark.parametrize(
    ("zeros", "poles", "dtype"),
    [
        (1, 1, "f"),
        (7, 3, "f"),
        (0, 13, "d"),
        (30, 32, "f"),
        (9, 16, "F"),
        (90, 0, "f"),
        (60, 2, "f"),
        (3, 40, "f"),
    ],
)
def test_ratios_on_any_axes_and_strides(kernels, rng, zeros, poles, dtype):
    for _ in range(4):
        pair = (
            random(rng, zeros + 1, dtype),
            stable(rng, poles, dtype) if poles else np.float32([2]),
        )
        x, axis = random_signals(rng, dtype)
        check(kernels, "lfilter", pair, x, axis=axis)
        zi = random_view(rng, state_shape(x, axis, max(zeros, poles)), dtype)
        check(kernels, "lfilter", pair, x, axis=axis, zi=zi)


HARD = {
    "narrow sections": ("sosfilt", [butter(8, 0.002, output="sos")]),
    "sharp sections": ("sosfilt", [ellip(6, 0.1, 90, [0.1, 0.101], "band", output="sos")]),
    "high-pass": ("sosfilt", [cheby1(4, 1, 1e-3, "high", output="sos")]),
    "ill-conditioned ratio": ("lfilter", butter(8, 0.04)),
    "slow decay": ("lfilter", [[1e-5], [1, -0.99999]]),
    "integrator": ("lfilter", [[1], [1, -1]]),
    "double integrator": ("lfilter", [[1], [1, -2, 1]]),
    "oscillator": ("lfilter", [[1], [1, -2 * np.cos(0.01), 1]]),
    "slow growth": ("lfilter", [[1], [1, -1.0002]]),
}


@pytest.mark.parametrize("case", HARD)
def test_poles_near_the_unit_circle(kernels, rng, case):
    name, coefficients = HARD[case]
    noise = random(rng, (3, 6002), "d")
    for dtype, x in itertools.product("fd", [noise + 10, np.diff(noise, 2)]):
        if (case, dtype) != ("ill-conditioned ratio", "f"):  # which rounding makes unstable
            check(kernels, name, [np.array(part, dtype) for part in coefficients], x.astype(dtype))


def test_a_scan_of_three_levels(kernels, rng):
    check(kernels, "lfilter", [np.float32([1]), np.float32([1, -1])], random(rng, 270_000, "f"))


def test_an_unstable_filter_is_followed_exactly(kernels):
    x = np.zeros(5000)
    x[3000], x[3001:] = 1, -1
    found = filtered(kernels, "lfilter", [[1], [1, -2]], x)
    assert_same_bits(found, (np.arange(5000) >= 3000) * 1.0)


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_nothing_later_changes_an_earlier_output(kernels, rng, dtype):
    x, sos = random(rng, (2, 6000), dtype), butter(4, 0.1, output="sos").astype(dtype)
    x[:, :700] = 0
    for name, coefficients in (
        ("sosfilt", [sos]),
        ("lfilter", [random(rng, 50, dtype), sos[0, 3:4]]),
    ):
        before, spoiled = filtered(kernels, name, coefficients, x), x.copy()
        spoiled[0, 4321], spoiled[0, 5000:] = np.nan, 1e30
        after = filtered(kernels, name, coefficients, spoiled)
        assert not before[:, :700].any()
        assert_same_bits(after[:, :4321], before[:, :4321])
        assert_same_bits(after[1], before[1])
        assert np.isnan(after).sum() == (6000 - 4321 if name == "sosfilt" else 50)


def test_blocks_continue_each_other(kernels, rng):
    x, sos = random(rng, (2, 3000), "d"), butter(5, 0.05, output="sos")
    cases = [("sosfilt", [sos], (3, 2, 2)), ("lfilter", [random(rng, 40, "d"), [2.0]], (1, 39))]
    for name, coefficients, shape in cases:
        state, parts = kernels.put(np.zeros(shape)), []
        for block in np.split(x, [1, 1, 8, 2000], 1):
            y, state = getattr(signal, name)(*coefficients, kernels.put(block), zi=state)
            parts.append(kernels.get(y))
        assert_close(np.hstack(parts), getattr(scipy.signal, name)(*coefficients, x), 200)


@pytest.mark.parametrize("padtype", ["odd", "even", "constant", None])
def test_both_ways(kernels, rng, padtype):
    sos = butter(5, 0.2, output="sos")
    ratios = butter(3, 0.2), (random(rng, 9, "d"), [2]), (random(rng, 40, "d"), [1, -0.5])
    for name, coefficients in [("sosfiltfilt", [sos]), *(("filtfilt", pair) for pair in ratios)]:
        x = random_view(rng, (2, int(rng.integers(130, 900)), 3), "d") + 3
        options = {"axis": 1, "padtype": padtype, "padlen": rng.choice([None, 0, 129])}
        expected = getattr(scipy.signal, name)(*coefficients, x, **options)
        assert_close(filtered(kernels, name, coefficients, x, **options), expected, 64)


def test_padding_does_not_wrap_integers(where, rng):
    x, sos = rng.integers(0, 256, 99).astype("B"), butter(2, 0.2, output="sos")
    x[0] = 250
    for call in [
        lambda s, x: s.sosfiltfilt(sos, x),
        lambda s, x: s.filtfilt(*butter(2, 0.2), x),
        lambda s, x: s.decimate(x, 2),
        lambda s, x: s.resample_poly(x, 2, 3, padtype="maximum"),
    ]:
        found = where.get(call(signal, where.put(x)))
        assert found.dtype == float
        assert_close(found, call(scipy.signal, x.astype(float)), 64)


def test_gustafssons_method(kernels, rng):
    x, pair = random(rng, (60, 2), "d"), butter(3, 0.2)
    expected = scipy.signal.filtfilt(*pair, x, 0, method="gust")
    assert_close(filtered(kernels, "filtfilt", pair, x, axis=0, method="gust"), expected, 4)


def test_new_lengths_and_coefficients_compile_nothing(kernels, rng):
    def run(order, shape):
        sos = butter(order, 0.3, output="sos")
        filtered(kernels, "sosfilt", [sos], random(rng, shape, "d"))

    run(2, 10)
    assert not compiled(lambda: [run(*case) for case in [(9, 5000), (3, (300, 7))]])


def test_coefficients_may_be_on_either_side(cupy, rng):
    x, pair = random(rng, 500, "d"), butter(3, 0.2)
    for b, a in pair, (pair[0], np.array([2.0])):
        for moved in (cupy.asarray(b), a), (b, cupy.asarray(a)), map(cupy.asarray, (b, a)):
            found = signal.lfilter(*moved, cupy.asarray(x)).get()
            assert_close(found, scipy.signal.lfilter(b, a, x), 64)
    with pytest.raises(TypeError, match="b is on the GPU but x is on the host"):
        signal.lfilter(cupy.ones(2), 1, x)


def test_the_host_runs_scipy(rng):
    x, sos = random(rng, 99, "d"), butter(3, 0.2, output="sos")
    with rocmini.profile() as seen:
        assert_same_bits(signal.sosfilt(sos, x=list(x)), scipy.signal.sosfilt(sos, x))
    assert not seen.launches


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: signal.lfilter([], [1], x), ValueError, "Parameter b"),
        (lambda x: signal.lfilter([1], [[1]], x), ValueError, "Parameter a"),
        (lambda x: signal.lfilter([1], [0, 1], x), ValueError, r"a\[0\]"),
        (lambda x: signal.lfilter([1], [1, 1], x, zi=[1, 2]), ValueError, "zi"),
        (lambda x: signal.lfilter([1], [1, 1], x, 1), ValueError, "axis"),
        (lambda x: signal.lfilter([1], [1, 1], x.astype(int)), NotImplementedError, "int64"),
        (lambda x: signal.sosfilt(np.ones(5), x), ValueError, "sos"),
        (lambda x: signal.sosfilt(np.full(6, 2), x), ValueError, "all ones"),
        (lambda x: signal.sosfilt(np.ones(6), x, zi=[1, 2]), ValueError, "zi"),
        (lambda x: signal.filtfilt([1], [1, 1], x, padlen=9), ValueError, "padlen"),
        (lambda x: signal.filtfilt([1], [1, 1], x, padtype="zero"), ValueError, "padtype"),
        (lambda x: signal.filtfilt([1], [1, 1], x, method="zero"), ValueError, "method"),
        (lambda x: signal.filtfilt([1], [1, -1], x), np.linalg.LinAlgError, "pole at 1"),
    ],
)
def test_bad_arguments(kernels, call, error, message):
    with pytest.raises(error, match=message):
        call(kernels.put(np.ones(9)))
