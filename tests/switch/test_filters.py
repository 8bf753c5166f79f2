"""CuPy's time-domain filters keep their dtypes and their form of state under the switch."""

import itertools

import numpy as np
import pytest
import scipy.signal

import rocmini
from rocmini.runtime.dispatch import gpu_module
from tests.support import Where, assert_close, random, random_view

GPU = Where("gpu")
SOS = scipy.signal.butter(5, 0.3, output="sos").astype("f")
B, A = (part.astype("f") for part in scipy.signal.butter(3, 0.3))
CALLS = {
    "lfilter": lambda s, put, x: s.lfilter(put(B), put(A), x, 0),
    "FIR": lambda s, put, x: s.lfilter(put(B), put(A[1:2]), x),
    "filtfilt": lambda s, put, x: s.filtfilt(put(B), put(A), x, padtype="even"),
    "sosfilt": lambda s, put, x: s.sosfilt(put(SOS), x),
    "sosfiltfilt": lambda s, put, x: s.sosfiltfilt(put(SOS), x),
    "upfirdn": lambda s, put, x: s.upfirdn(put(B), x, 3, 2, 0),
    "resample_poly": lambda s, put, x: s.resample_poly(x, 3, 2, 1),
    "decimate": lambda s, put, x: s.decimate(x, 2),
    "decimate FIR": lambda s, put, x: s.decimate(x, 3, ftype="fir"),
    "convolve2d": lambda s, put, x: s.convolve2d(x, put(SOS), "same", "symm"),
    "correlate2d": lambda s, put, x: s.correlate2d(x, put(SOS), "same", fillvalue=2),
}


@pytest.fixture
def signal(cupy):
    with rocmini.patch_cupy():
        yield gpu_module().peer("signal")


@pytest.mark.parametrize("name", CALLS)
def test_filters_are_routed(signal, rng, name):
    x = random_view(rng, (7, 500), "f")
    with rocmini.profile() as seen:
        found = CALLS[name](signal, GPU.put, GPU.put(x)).get()
    assert seen.launches and found.dtype == ("d" if name == "resample_poly" else "f")
    expected = CALLS[name](scipy.signal, lambda c: c.astype("d"), x.astype("d"))
    assert_close(found, expected, 16)


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", ["f", "D", "h"])
@pytest.mark.parametrize("name", CALLS)
def test_dtypes_are_cupys(cupy, rng, name, dtype):
    signal, x = gpu_module().peer("signal"), cupy.asarray(random(rng, (7, 500), dtype))
    expected = CALLS[name](signal, GPU.put, x).get()
    with rocmini.patch_cupy():
        found = CALLS[name](signal, GPU.put, x).get()
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, atol=2e-3)


def in_blocks(filter, x, state, axis):
    parts = []
    for block in np.split(x, [1, 3, 4, 300], axis):
        y, state = filter(GPU.put(block), axis, state)
        parts.append(y.get())
    return np.concatenate(parts, axis), state.get()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_state_is_the_last_inputs_and_outputs(signal, cupy, rng, axis):
    x, sos = np.moveaxis(random(rng, (700, 2, 3), "d"), 0, axis), SOS.astype("d")

    def ends(*pairs):
        return np.concatenate([part.take(range(-n, 0), axis) for part, n in pairs], axis)

    for b, a in (B, 2 * A), (random(rng, 50, "d"), A[1:2]), (B[:1], A):
        b, a = b.astype("d"), a.astype("d")
        expected = scipy.signal.lfilter(b, a, x, axis)
        history = ends((x, len(b) - 1), (expected, len(a) - 1))
        pair, rest = (GPU.put(b), GPU.put(a)), cupy.zeros(history.shape)
        y, state = in_blocks(lambda *given, p=pair: signal.lfilter(*p, *given), x, rest, axis)
        assert_close(y, expected, 64)
        assert_close(state, history, 64)
    stages = [x, *(scipy.signal.sosfilt(sos[: n + 1], x, axis) for n in range(len(sos)))]
    history = np.array([ends((u, 2), (v, 2)) for u, v in itertools.pairwise(stages)])
    rest = cupy.zeros(history.shape)
    y, state = in_blocks(lambda *given: signal.sosfilt(GPU.put(sos), *given), x, rest, axis)
    assert_close(y, stages[-1], 64)
    assert_close(state, history, 64)


def test_what_is_not_covered_stays_with_cupy(signal, cupy):
    with rocmini.profile() as seen:
        assert signal.convolve2d(cupy.ones((0, 2)), cupy.ones((2, 2))).size == 0
        ones = cupy.ones((2, 2), "B")
        assert signal.convolve2d(ones, ones, "valid", fillvalue=300).tolist() == [[4]]
        with pytest.raises(ValueError, match="unsupported type"):
            signal.convolve2d(cupy.ones((2, 2), bool), cupy.ones((2, 2)))
    assert not seen.launches
