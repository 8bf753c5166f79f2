"""Each function gives under the switch what CuPy's own body gives."""

import numpy as np
import pytest
import scipy.signal

import rocmini
from rocmini.runtime.dispatch import gpu_module
from tests.support import assert_close, random

CALLS = {
    "oaconvolve": lambda s, x: s.oaconvolve(x[0], x[1, :9], "same"),
    "correlate": lambda s, x: s.correlate(x, x[:2, :3], "valid"),
    "stft": lambda s, x: s.stft(x, nperseg=32),
    "istft": lambda s, x: s.istft(x.T[:17] * (1 + 0j)),
    "spectrogram": lambda s, x: s.spectrogram(x, 8.0, nperseg=32),
    "periodogram": lambda s, x: s.periodogram(x),
    "welch": lambda s, x: s.welch(x, nperseg=32, average="median"),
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
