"""A filter's scratch memory is at most the size of its result."""

import numpy as np
import pytest
from scipy.signal import butter

import rocmini
from bench.harness import peak_bytes
from rocmini import signal
from rocmini.runtime.dispatch import gpu_module
from rocmini.signal._filters import passes

SOS, RATIO = butter(16, 0.3, output="sos"), (np.ones(33), np.append(1, np.full(32, 0.01)))
NARROW = butter(16, 0.01, output="sos").astype("f")
CALLS = {
    "sosfilt": lambda x: signal.sosfilt(SOS, x),
    "slow decay": lambda x: signal.sosfilt(NARROW, x.view("f")),
    "lfilter": lambda x: signal.lfilter(*RATIO, x),
    "sosfiltfilt": lambda x: signal.sosfiltfilt(SOS, x),
    "short rows": lambda x: signal.sosfiltfilt(SOS[:2], x.reshape(-1, 32)),
    "FIR filtfilt": lambda x: signal.filtfilt(RATIO[0], 1, x),
    "resample_poly": lambda x: signal.resample_poly(x, 2, 3, 1),
    "decimate": lambda x: signal.decimate(x, 4),
    "causal decimate": lambda x: signal.decimate(x, 4, zero_phase=False),
    "gaussian_filter": lambda x: smooth(x.reshape(40, 40, -1)),
    "in place": lambda x: smooth(y := x.copy().reshape(40, 40, -1), output=y),
}


def smooth(x, **options):
    with rocmini.patch_cupy(fuse=False):
        return gpu_module().peer("ndimage").gaussian_filter(x, 9, **options)


@pytest.mark.pool
@pytest.mark.parametrize("name", CALLS)
def test_scratch(cupy, monkeypatch, name):
    monkeypatch.setattr(passes, "_SMALLEST_SLAB", 2**12)
    x = cupy.ones((2, 32000))
    size = CALLS[name](x).nbytes
    assert peak_bytes(lambda: CALLS[name](x)) <= 2 * size + 2**14
