"""The linear filters of `cupyx.scipy.ndimage` give SciPy's results under the switch."""

import itertools

import numpy as np
import pytest
import scipy.ndimage

import rocmini
from rocmini.runtime.dispatch import gpu_module
from tests.signal.support import compiled
from tests.support import Where, assert_close, assert_same_bits, random, random_view

GPU = Where("gpu")
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
CALLS = {
    "convolve": lambda n, x, w, **o: n.convolve(x, w, origin=(1, -1, 0), **o),
    "correlate": lambda n, x, w, **o: n.correlate(x, w[0], axes=(0, 2), **o),
    "convolve1d": lambda n, x, w, **o: n.convolve1d(x, w[0, :, 0], 0, origin=1, **o),
    "correlate1d": lambda n, x, w, **o: n.correlate1d(x, w[:, 0, 0], origin=-1, **o),
    "gaussian_filter": lambda n, x, w, **o: n.gaussian_filter(x, (1.5, 0.7, 2), **o),
    "derivative": lambda n, x, w, **o: n.gaussian_filter(x, 1, (0, 1), axes=(2, 1), radius=3, **o),
    "gaussian_filter1d": lambda n, x, w, **o: n.gaussian_filter1d(x, 9, 1, **o),
    "uniform_filter": lambda n, x, w, **o: n.uniform_filter(x, (3, 1, 6), origin=(1, 0, -2), **o),
    "uniform_filter1d": lambda n, x, w, **o: n.uniform_filter1d(x, 7, 0, **o),
    "sobel": lambda n, x, w, **o: n.sobel(x, 1, **o),
    "prewitt": lambda n, x, w, **o: n.prewitt(x, **o),
    "laplace": lambda n, x, w, **o: n.laplace(x, **o),
    "gaussian_laplace": lambda n, x, w, **o: n.gaussian_laplace(x, 1, **o),
}


@pytest.fixture
def ndimage(cupy):
    with rocmini.patch_cupy():
        yield gpu_module().peer("ndimage")


@pytest.mark.parametrize("dtype", ["f", "D", "h"])
@pytest.mark.parametrize("name", CALLS)
def test_like_scipy(ndimage, either_size, rng, name, dtype):
    for mode in MODES:
        x = random_view(rng, (9, 14, 23), dtype) * np.array(50, dtype)
        w = random_view(rng, (3, 4, 2), "d" if dtype == "h" else dtype)
        with rocmini.profile() as seen:
            found = CALLS[name](ndimage, GPU.put(x), GPU.put(w), mode=mode, cval=3).get()
        expected = CALLS[name](scipy.ndimage, x, w, mode=mode, cval=3)
        assert seen.launches and found.dtype == dtype
        assert_same_bits(found, expected) if dtype == "h" else assert_close(found, expected, 32)


def test_flat_regions_of_integers(ndimage, rng):
    x = np.kron(rng.integers(0, 256, (3, 4)), np.ones((25, 25))).astype("B")
    for name, size in itertools.product(["gaussian_filter", "uniform_filter"], [2, 3, 7]):
        found = getattr(ndimage, name)(GPU.put(x), size).get()
        assert_same_bits(found, getattr(scipy.ndimage, name)(x, size))


def test_long_and_tiny_weights_round_as_in_scipy(ndimage):
    for shape, sigma in ((16, 16, 3), 14), ((20, 20, 20), 22), ((30, 40), 99):
        x = np.full(shape, 255, "B")
        found = ndimage.gaussian_filter(GPU.put(x), sigma).get()
        assert_same_bits(found, scipy.ndimage.gaussian_filter(x, sigma))
    x, w = np.arange(256, dtype="B").repeat(3).reshape(-1, 3), np.blackman(7)[None] / 2.52
    found = ndimage.convolve(GPU.put(x), GPU.put(w), mode="nearest").get()
    assert_same_bits(found, scipy.ndimage.convolve(x, w, mode="nearest"))


def test_widths_that_filter_nothing(ndimage, cupy):
    x = cupy.arange(12.0).reshape(3, 4)
    assert_same_bits(ndimage.gaussian_filter(x, 0, truncate=None).get(), x.get())
    assert_same_bits(ndimage.uniform_filter(x, iter([1, 1])).get(), x.get())
    assert not ndimage.gaussian_filter(x, 0.1, order=1).get().any()


@pytest.mark.parametrize("name", ["convolve", "correlate1d", "gaussian_filter", "uniform_filter"])
def test_outputs(ndimage, either_size, cupy, rng, name):
    x, w = random(rng, (9, 14, 23), "f"), random(rng, (3, 4, 2), "f")
    expected, weights = CALLS[name](scipy.ndimage, x, w, output=float), GPU.put(w)
    assert_close(CALLS[name](ndimage, GPU.put(x), weights, output=float).get(), expected, 64)
    for view in lambda a: a, lambda a: a[::-1], lambda a: cupy.empty(a.shape[::-1], "f").T:
        out = view(given := GPU.put(x))
        assert CALLS[name](ndimage, given, weights, output=out) is out
        assert_close(out.get(), expected, 16)


def test_new_shapes_and_widths_compile_nothing(ndimage, cupy):
    def smooth(shape, width):
        ndimage.gaussian_filter(x := cupy.ones(shape, "f"), width)
        ndimage.uniform_filter(x, 4 * width, mode="wrap")
        ndimage.convolve(x, cupy.ones([width] * len(shape), "f"), mode="constant")

    smooth((30, 40), 1)
    assert not compiled(lambda: [smooth(*case) for case in [((9, 300), 20), ((9, 8, 7), 2)]])


def test_what_is_not_covered_stays_with_cupy(ndimage, cupy, rng):
    x = cupy.asarray(random(rng, (8, 9), "e"))
    with rocmini.profile() as seen:
        found = ndimage.uniform_filter(x, 3).get()
    assert not seen.launches
    assert_close(found, scipy.ndimage.uniform_filter(x.get().astype("d"), 3), 4)


@pytest.mark.parametrize(
    "call",
    [
        lambda n, x: n.convolve(x, x[0]),
        lambda n, x: n.convolve(x, x, origin=9),
        lambda n, x: n.correlate1d(x, x[0], axis=2),
        lambda n, x: n.correlate1d(x, x[0], mode="zero"),
        lambda n, x: n.gaussian_filter(x, (1, 2, 3)),
        lambda n, x: n.gaussian_filter(x, 1, order=-1),
        lambda n, x: n.uniform_filter(x, output=x[1:]),
        lambda n, x: n.uniform_filter(x, origin=2),
    ],
)
def test_errors_are_cupys(cupy, call):
    ndimage, x = gpu_module().peer("ndimage"), cupy.ones((4, 4), "f")
    with pytest.raises((ValueError, RuntimeError)) as theirs:
        call(ndimage, x)
    with rocmini.patch_cupy(), pytest.raises(theirs.type) as ours:
        call(ndimage, x)
    assert str(ours.value) == str(theirs.value) and (x.get() == 1).all()


def test_inside_a_fused_function(ndimage, cupy, rng):
    @rocmini.fuse
    def sharpen(x):
        doubled = 2 * x
        return doubled - ndimage.gaussian_filter(doubled, 1, output=x)

    x = random(rng, (20, 30), "f")
    assert_close(sharpen(cupy.asarray(x)).get(), 2 * (x - scipy.ndimage.gaussian_filter(x, 1)), 16)


def test_a_remembered_plan_serves_only_calls_that_are_alike(ndimage, cupy, rng):
    x = random(rng, (20, 20), "f")
    for sigma in 1.0, 2.0:
        for given in sigma, cupy.asarray(sigma), np.array([sigma] * 2), [cupy.asarray(sigma)] * 2:
            for view in x, x.T, x[::-1]:
                expected, moved = scipy.ndimage.gaussian_filter(view, sigma), GPU.put(view)
                for output in None, GPU.put(view), moved:
                    found = ndimage.gaussian_filter(moved, given, output=output)
                    assert_close(found.get(), expected, 8)
