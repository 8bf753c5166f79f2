"""Each function gives under the switch what CuPy's own body gives."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.signal

import rocmini
from rocmini.runtime.dispatch import gpu_module
from rocmini.switch import signals
from tests.fft.vendor import doubling, numpy_as_vendor, plain_cupy, strides_of
from tests.support import Where, assert_close, random

CALLS = {
    "oaconvolve": lambda s, x: s.oaconvolve(x[0], x[1, :9], "same"),
    "correlate": lambda s, x: s.correlate(x, x[:2, :3], "valid"),
    "stft": lambda s, x: s.stft(x, nperseg=32),
    "istft": lambda s, x: s.istft(x.T[:17] * (1 + 0j)),
    "spectrogram": lambda s, x: s.spectrogram(x, 8.0, nperseg=32),
    "periodogram": lambda s, x: s.periodogram(x),
    "welch": lambda s, x: s.welch(x, nperseg=32, average="median"),
    "csd": lambda s, x: s.csd(x, x**3, nperseg=32, average="median"),
    "coherence": lambda s, x: s.coherence(x, x**3, nperseg=32),
    "hilbert": lambda s, x: s.hilbert(x),
    "resample": lambda s, x: s.resample(x, 50, axis=1, window="hann"),
    "zoom_fft": lambda s, x: s.zoom_fft(x, 0.1, 9),
}


@pytest.mark.parametrize("name", CALLS)
def test_signals_are_routed(cupy, rng, name):
    x = random(rng, (4, 200), "d")
    with rocmini.patch_cupy(fft=False, sparse=False), rocmini.profile() as seen:
        found = CALLS[name](gpu_module().peer("signal"), cupy.asarray(x))
    expected = CALLS[name](scipy.signal, x)
    assert seen.launches
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(ours.get(), theirs, 999)


def test_cupys_own_rules_for_signals(cupy, rng):
    x, spotted = random(rng, (4, 6), "d"), np.ones(4000, "f")
    spotted[0] = np.nan
    with rocmini.patch_cupy():
        signal = gpu_module().peer("signal")
        analytic = signal.hilbert2(cupy.asarray(x)).get()
        blurred = signal.convolve(
            cupy.asarray(spotted), cupy.ones(1100, "f"), method="direct"
        ).get()
        with pytest.warns(UserWarning, match="complex"):
            signal.welch(cupy.asarray(x * 1j), nperseg=4)
    gains = np.outer([1, 2, 1, 0], [1, 2, 2, 1, 0, 0])
    assert_close(analytic, np.fft.ifft2(np.fft.fft2(x) * gains), 8)
    assert np.isnan(blurred).sum() == 1100


def test_direct_sums_of_integers_are_routed(cupy, rng):
    x = random(rng, (4, 20), "int16")
    with rocmini.patch_cupy(), rocmini.profile() as seen:
        pair = cupy.asarray(x), cupy.asarray(x[:2, :3])
        found = gpu_module().peer("signal").convolve(*pair, method="direct").get()
    assert seen.launches and found.dtype == x.dtype
    assert (found == scipy.signal.convolve(x, x[:2, :3], method="direct")).all()


def along(name, *arguments, **options):
    return lambda s, x, axis: getattr(s, name)(x, *arguments, axis=axis, **options)


def crossed(name, **options):
    return lambda s, x, axis: getattr(s, name)(x, x * x, axis=axis, **options)


def inverted(**options):
    return lambda s, x, axis: s.istft(x * 1j, freq_axis=axis, time_axis=axis - 1, **options)[1]


ORDERED = {
    "hilbert": along("hilbert"),
    "resample": along("resample", 6),
    "odd window": lambda s, x, axis: s.resample(x[1:, 1:, 1:] * 1j, 6, axis=axis, window="hann"),
    "czt": along("czt", 5),
    "zoom_fft": along("zoom_fft", 0.3, 5),
    "stft": along("stft", nperseg=4),
    **{
        mode: along("spectrogram", nperseg=4, mode=mode)
        for mode in ("psd", "complex", "magnitude", "phase")
    },
    "periodogram": along("periodogram"),
    "welch": along("welch", nperseg=4),
    "one frame": along("welch", nperseg=8, noverlap=1),
    "detrended": along("welch", nperseg=4, detrend=lambda frames: frames - frames[..., :1]),
    "csd": crossed("csd", nperseg=4),
    "one crossed frame": crossed("csd", nperseg=8, noverlap=1),
    "coherence": crossed("coherence", nperseg=4, detrend=False),
    "istft": inverted(),
    "istft, uncut": inverted(boundary=False, window="hamming"),
    "hilbert2": lambda s, x, axis: s.hilbert2(x[0], (6, 5)),
    "fftconvolve": lambda s, x, axis: s.fftconvolve(x, x[..., ::-1], "same", axis),
    "correlate": lambda s, x, axis: s.correlate(x[0], x[1, :2, :3], method="fft"),
}


def check_order(name, x, axis):
    signal, given = gpu_module().peer("signal"), Where("gpu").put(x)
    with plain_cupy():
        theirs = ORDERED[name](signal, given, axis)
    with rocmini.patch_cupy(fft=False, sparse=False):
        ours = ORDERED[name](signal, given, axis)
    theirs, ours = (result[-1] if type(result) is tuple else result for result in (theirs, ours))
    assert (ours.dtype, strides_of(ours)) == (theirs.dtype, strides_of(theirs)), (x.strides, axis)
    if name == "phase":  # a real bin's angle may be either end of the turn
        ours, theirs = np.exp(1j * ours), np.exp(1j * theirs)
    if not name.startswith("istft"):  # cuFFT's is undefined for these spectra
        assert_close(ours.get(), theirs.get(), 9999)


@pytest.mark.parametrize("name", ORDERED)
def test_memory_order(cupy, rng, cold, name):
    check_order(name, random(rng, (8, 10, 12), "d"), 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ORDERED)
def test_memory_order_of_each_axis(cupy, rng, name):
    x = random(rng, (8, 10, 12), "d")
    for given, axis in (x, 1), (x, -1), (x.T, 0), (x.T, -2):
        check_order(name, given, axis)


def test_large_results_are_not_copied_into_order(cupy, rng, monkeypatch):
    ordered = signals._ordered

    def unchanged(result, order):
        assert ordered(result, order) is result
        return result

    monkeypatch.setattr(signals, "_ordered", unchanged)
    for name in "psd", "magnitude", "periodogram":
        check_order(name, random(rng, (8, 10, 12), "d"), 0)


def test_callbacks_go_to_the_vendor(cupy, rng):
    signal, x = gpu_module().peer("signal"), cupy.asarray(random(rng, (4, 8), "d"))
    with numpy_as_vendor(False):
        for call in signal.hilbert, lambda x: signal.welch(x, nperseg=4)[1]:
            plain = call(x).get()
            with doubling(), rocmini.patch_cupy(sparse=False):
                assert_close(call(x).get(), 4 * plain, 8)


def test_cupys_faults_are_not_kept(cupy, rng, cold):
    signal, (x, y) = gpu_module().peer("signal"), cupy.asarray(random(rng, (2, 2, 64), "f"))
    with rocmini.patch_cupy(sparse=False):
        for ones in cupy.ones(100), cupy.ones(100, int), [1] * 100:
            for found in signal.czt(ones, w=0.99), signal.CZT(100, w=0.99)(ones):
                assert abs(found[0] - 100) < 1e-12
        hann = cupy.asarray(scipy.signal.get_window("hann", 32))
        for options in {}, {"detrend": lambda frames: frames}, {"window": hann + 0j}:
            found = [signal.coherence(x * a, y * a, nperseg=32, **options)[1] for a in (1, 3e10)]
            assert_close(found[1].get(), found[0].get(), 99)
        Z = signal.stft(x, nperseg=32)[2]
        with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
            for window in 1e-6 * hann, 1e-6 * hann + 0j:
                t, found = signal.istft(Z, window=window)
                assert t.tolist() == [*range(64)]
                assert_close(found.get(), x.get(), 8)
        for shape, taps, dtype in (
            ((5000,), (600,), "f"),
            ((5000,), (600,), "e"),
            ((40, 45), (23, 25), "d"),
        ):
            spotted = np.ones(shape, dtype)
            spotted.flat[900] = np.nan
            found = signal.convolve(cupy.asarray(spotted), cupy.ones(taps, dtype)).get()
            assert found.dtype == dtype and np.isnan(found).sum() == np.prod(taps)


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_numpys_convolution_keeps_nan_local(cupy, switched, rng, name):
    for sizes, mode in itertools.product([(40, 6), (6, 40), (5, 5)], ["full", "same", "valid"]):
        a, v = (rng.standard_normal(size) for size in sizes)
        (a if a.size > 6 else v)[-1] = np.nan
        result = getattr(cupy, name)(cupy.asarray(a), cupy.asarray(v), mode)
        np.testing.assert_allclose(result.get(), getattr(np, name)(a, v, mode), atol=1e-14)
