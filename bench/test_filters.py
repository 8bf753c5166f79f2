"""CuPy's time-domain filters, with the switch on and off."""

import functools

import numpy as np
import pytest
import scipy.signal

from .harness import ON_GPU, one_pass, peer_module, random, sized, xp

pytestmark = pytest.mark.skipif(not ON_GPU, reason="the switch needs a GPU")
FAMILY, OTHERS, SMALL = "filters", "filters, other shapes", "filters, small arrays"
ROWS, IMAGE, VOLUME, LONG = (64, 2**20), (8192, 8192), (256, 512, 512), (2**26,)


def _like(x, values):
    return xp.asarray(values, np.result_type(x.real.dtype, "f"))


def _call(module, name, *arguments, **options):
    """Looks the function up at each call, inside the peer's job."""
    return lambda: getattr(peer_module(module), name)(*arguments, **options)


def fir(taps, **options):
    def job(x):
        return _call(
            "signal",
            "lfilter",
            _like(x, scipy.signal.firwin(taps, 0.2)),
            _like(x, [1]),
            x,
            **options,
        )

    return job


def ratio(name, order, **options):
    return lambda x: _call(
        "signal", name, *(_like(x, p) for p in scipy.signal.butter(order, 0.3)), x, **options
    )


def sections(name, order, **options):
    sos = scipy.signal.butter(order, 0.2, output="sos")
    return lambda x: _call("signal", name, _like(x, sos), x, **options)


def upfirdn(taps, *rates, **options):
    h = scipy.signal.firwin(taps, 0.2)
    return lambda x: _call("signal", "upfirdn", _like(x, h), x, *rates, **options)


def weighted(module, name, shape, **options):
    return lambda x: _call(
        module, name, x, _like(x, abs(random(shape, "f"))) / np.prod(shape).item(), **options
    )


def plain(module, name, *arguments, **options):
    return lambda x: _call(module, name, x, *arguments, **options)


def gaussian(sigma, **options):
    return plain("ndimage", "gaussian_filter", sigma, **options)


def convolve(*shape, **options):
    return weighted("ndimage", "convolve", shape, **options)


CASES = [
    (FAMILY, "lfilter, 255 taps", ROWS, "f", fir(255)),
    (FAMILY, "sosfilt, order 8", ROWS, "f", sections("sosfilt", 8)),
    (FAMILY, "sosfiltfilt, order 8", ROWS, "f", sections("sosfiltfilt", 8)),
    (FAMILY, "upfirdn, 255 taps, down 4", ROWS, "f", upfirdn(255, 1, 4)),
    (FAMILY, "resample_poly by 160/147", ROWS, "f", plain("signal", "resample_poly", 160, 147, 1)),
    (FAMILY, "decimate by 4", ROWS, "f", plain("signal", "decimate", 4)),
    (
        FAMILY,
        "convolve2d, 31²",
        IMAGE,
        "f",
        weighted("signal", "convolve2d", (31, 31), mode="same"),
    ),
    (FAMILY, "ndimage.convolve, 5²", IMAGE, "f", convolve(5, 5)),
    (FAMILY, "ndimage.convolve, 7³", VOLUME, "f", convolve(7, 7, 7)),
    (FAMILY, "gaussian_filter, sigma 2", IMAGE, "f", gaussian(2)),
    (FAMILY, "gaussian_filter, sigma 2", VOLUME, "f", gaussian(2)),
    (FAMILY, "gaussian_filter, sigma 8", IMAGE, "f", gaussian(8)),
    (FAMILY, "uniform_filter, 15", IMAGE, "f", plain("ndimage", "uniform_filter", 15)),
    (OTHERS, "lfilter, 63 taps, axis 0", (10**6, 50), "f", fir(63, axis=0)),
    (OTHERS, "lfilter, 31 taps", (500_000, 100), "f", fir(31)),
    (OTHERS, "lfilter, 101 taps", (2**25,), "F", fir(101)),
    (OTHERS, "lfilter, order 4", LONG, "f", ratio("lfilter", 4)),
    (OTHERS, "filtfilt, order 4", (300, 100_001), "d", ratio("filtfilt", 4)),
    (OTHERS, "sosfilt, order 2", (200_000, 300), "f", sections("sosfilt", 2)),
    (OTHERS, "sosfilt, order 6, axis 0", (10**6, 50), "f", sections("sosfilt", 6, axis=0)),
    (OTHERS, "sosfilt, order 12", (32, 10**6), "d", sections("sosfilt", 12)),
    (OTHERS, "upfirdn, 96 taps, up 3", (20_000_000,), "f", upfirdn(96, 3, 1)),
    (OTHERS, "upfirdn, 200 taps, down 10", (2**25,), "F", upfirdn(200, 1, 10)),
    (OTHERS, "upfirdn, 61 taps, 2/3, axis 0", (10**6, 50), "f", upfirdn(61, 2, 3, axis=0)),
    (
        OTHERS,
        "resample_poly by 160/441",
        (25_000_000, 2),
        "f",
        plain("signal", "resample_poly", 160, 441),
    ),
    (
        OTHERS,
        "correlate2d, 9 × 4, wrap",
        (5000, 6001),
        "d",
        weighted("signal", "correlate2d", (9, 4), boundary="wrap"),
    ),
    (OTHERS, "ndimage.convolve, 3², constant", IMAGE, "f", convolve(3, 3, mode="constant")),
    (
        OTHERS,
        "ndimage.convolve, 3³, nearest",
        (300, 400, 500),
        "f",
        convolve(3, 3, 3, mode="nearest"),
    ),
    (OTHERS, "ndimage.convolve, 1 × 5²", (65536, 28, 28), "f", convolve(1, 5, 5)),
    (OTHERS, "ndimage.convolve, 5² × 1", (4000, 5000, 3), "f", convolve(5, 5, 1)),
    (
        OTHERS,
        "correlate1d, 9 taps, axis 0",
        IMAGE,
        "f",
        weighted("ndimage", "correlate1d", (9,), axis=0),
    ),
    (OTHERS, "gaussian_filter, sigma 1, mirror", (5000, 6001), "d", gaussian(1, mode="mirror")),
    (OTHERS, "gaussian_filter, sigma (3, 3, 0)", (4000, 5000, 3), "f", gaussian((3, 3, 0))),
    (OTHERS, "gaussian_filter, sigma 2", IMAGE, "B", gaussian(2)),
    (
        OTHERS,
        "uniform_filter, 3, wrap",
        (300, 400, 500),
        "f",
        plain("ndimage", "uniform_filter", 3, mode="wrap"),
    ),
    (OTHERS, "sobel", IMAGE, "f", plain("ndimage", "sobel")),
    (SMALL, "lfilter, 31 taps", (2000,), "f", fir(31)),
    (SMALL, "sosfilt, order 8", (10_000,), "d", sections("sosfilt", 8)),
    (SMALL, "sosfiltfilt, order 8", (8, 2000), "f", sections("sosfiltfilt", 8)),
    (SMALL, "upfirdn, 63 taps, 3/2", (2000,), "f", upfirdn(63, 3, 2)),
    (SMALL, "convolve2d, 15²", (64, 64), "f", weighted("signal", "convolve2d", (15, 15))),
    (SMALL, "ndimage.convolve, 3²", (128, 128), "f", convolve(3, 3)),
    (SMALL, "ndimage.convolve, 5³", (16, 16, 16), "f", convolve(5, 5, 5)),
    (SMALL, "correlate1d, 5 taps", (128, 128), "f", weighted("ndimage", "correlate1d", (5,))),
    (SMALL, "gaussian_filter, sigma 2", (128, 128), "f", gaussian(2)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[1]}, {case[2]}, {case[3]}")
def test_filter(switched, case):
    family, title, shape, dtype, prepare = case
    x = random(sized(shape), dtype)
    options = {"calls": 100} if family == SMALL else {"calls": 3, "floor": one_pass(x)}
    title = f"{title}, {x.shape}" + f", {x.dtype}" * (dtype != "f")
    # CuPy rounds its integers from sums in single precision, so some are off by one.
    tolerance = 1e-2 if dtype == "B" else 1e-4
    switched(
        family,
        title,
        prepare(x),
        tolerance=tolerance,
        view=lambda y: y.astype(np.result_type(y.dtype, "f")),
        **options,
    )


@pytest.mark.parametrize("name", ["optical_flow_ilk", "blob_log", "canny"])
def test_cucim(switched, name):
    pytest.importorskip("cucim.skimage")
    from cucim.skimage import feature, registration

    image = peer_module("ndimage").gaussian_filter(random((2048, 2048), "f"), 4)
    jobs = {
        "optical_flow_ilk": functools.partial(
            registration.optical_flow_ilk, image, xp.roll(image, 2, 0)
        ),
        "blob_log": functools.partial(feature.blob_log, image, 2, 16, threshold=0.13),
        "canny": lambda: feature.canny(image, 3).astype("f"),
    }
    switched("cuCIM", f"{name}, 2048²", jobs[name], tolerance=1e-3, calls=1)
