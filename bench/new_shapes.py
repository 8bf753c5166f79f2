"""A CuPy program in which every array has a new shape. It prints its seconds and its kernels."""

import sys
import time

import numpy as np

import rocmini

from .harness import peer_fft, peer_module, xp


def _clip(x):
    signal = peer_module("signal")
    return signal.hilbert(x), signal.resample(x, x.size // 3)


# The number of arrays, the range of each side, the rank, and the work.
LOOPS = {
    "irfft(rfft(x))": (200, 16_000, 480_000, 1, lambda x: xp.fft.irfft(xp.fft.rfft(x), x.size)),
    "the 2-D pair": (200, 200, 1200, 2, lambda x: xp.fft.irfft2(xp.fft.rfft2(x), x.shape)),
    "dctn in 3-D": (200, 20, 120, 3, lambda x: peer_fft.dctn(x)),
    "101 taps": (500, 200, 200_000, 1, lambda x: peer_module("signal").fftconvolve(x, x[:101])),
    "hilbert and resample": (8, 100_000, 900_000, 1, _clip),
}

if __name__ == "__main__":
    count, least, most, rank, work = LOOPS[sys.argv[1]]
    rng, side = np.random.default_rng(0), sys.argv[2] == "switched"
    values = xp.asarray(rng.random(most**rank, "float32"))
    rocmini.patch_cupy(fft=side, sparse=False, signal=side)
    with rocmini.profile() as seen:
        start = time.perf_counter()
        for shape in rng.integers(least, most, (count, rank)).tolist():
            work(values[: np.prod(shape)].reshape(shape))
        xp.cuda.Device().synchronize()
        print(time.perf_counter() - start, len(seen.compiles))
