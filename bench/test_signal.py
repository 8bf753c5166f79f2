"""`rocmini.signal`, beside the functions of the same names in CuPy."""

import pytest

import rocmini

from .harness import Clock, one_pass, peer_module, random, sized

FAMILY, OTHERS = "signals", "signals, other shapes"
CALLS = [
    (FAMILY, "stft", (2**26,), {"nperseg": 1024}),
    (FAMILY, "spectrogram", (2**26,), {"nperseg": 1024}),
    (FAMILY, "welch", (2**26,), {"nperseg": 1024}),
    (FAMILY, "hilbert", (16384, 4096), {}),
    (FAMILY, "resample", (16384, 4096), {"num": 3000, "axis": 1}),
    (OTHERS, "stft", (64, 10**6), {"nperseg": 400, "noverlap": 240, "nfft": 512}),
    (OTHERS, "spectrogram", (2**20, 64), {"axis": 0, "mode": "magnitude"}),
    (OTHERS, "welch", (4096, 16000), {"nperseg": 200, "detrend": "linear"}),
    (OTHERS, "periodogram", (16384, 4000), {"window": "hann"}),
    (OTHERS, "hilbert", (2**26,), {}),
    (OTHERS, "resample", (4000, 16384), {"num": 6000}),
    (OTHERS, "zoom_fft", (16384, 1000), {"fn": 0.1}),
]


def last(result):
    return result[-1] if isinstance(result, tuple) else result


def timed(compare, family, case, x, ours, theirs):
    compare(family, case, ours, theirs, tolerance=1e-4, floor=one_pass(x), calls=5, view=last)


@pytest.mark.parametrize(("family", "name", "shape", "options"), CALLS, ids=str)
def test_spectra(compare, family, name, shape, options):
    x = random(sized(shape), "f")
    timed(
        compare,
        family,
        ", ".join([f"{name} {x.shape}", *(f"{key}={value}" for key, value in options.items())]),
        x,
        lambda: getattr(rocmini.signal, name)(x, **options),
        lambda: getattr(peer_module("signal"), name)(x, **options),
    )


@pytest.mark.parametrize(
    ("family", "name", "shape", "taps"),
    [
        (FAMILY, "fftconvolve", (2**26,), (1001,)),
        (FAMILY, "fftconvolve", (8192, 8192), (31, 31)),
        (OTHERS, "fftconvolve", (10**7,), (101,)),
        (OTHERS, "convolve", (2**26,), (9,)),
        (OTHERS, "convolve", (8192, 8192), (5, 5)),
    ],
    ids=str,
)
def test_convolution(compare, family, name, shape, taps):
    x, h, fastest = random(sized(shape), "f"), random(taps, "f"), []

    def theirs():
        if not fastest:
            peer = peer_module("signal")
            jobs = [lambda: peer.fftconvolve(x, h, "same"), lambda: peer.oaconvolve(x, h, "same")]
            jobs += [lambda: peer.convolve(x, h, "same", "direct")] * (name == "convolve")
            fastest.append(min(jobs, key=lambda job: Clock().median(job, 1, 3)))
        return fastest[0]()

    def ours():
        return getattr(rocmini.signal, name)(x, h, "same")

    timed(compare, family, f"{name} {x.shape} with {taps}, same", x, ours, theirs)
