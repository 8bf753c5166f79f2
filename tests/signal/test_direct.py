"""The tiled direct convolution, through `convolve2d` and through its own interface."""

import itertools

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import rocmini
from rocmini import signal
from rocmini.runtime.locating import locate
from rocmini.signal.engine import Edge, Pass, Rule, View, correlation, separable_correlation
from tests.support import assert_close, assert_same_bits, random, random_view

from .support import compiled, results

EDGES = [edge for edge in Edge if edge]
MODES, BOUNDARIES = ["full", "same", "valid"], ["fill", "wrap", "symm"]


pytestmark = pytest.mark.usefixtures("either_size")


def rule_for(*dtypes):
    total = np.result_type(*dtypes, "d" if np.dtype(dtypes[-1]).kind in "iu" else "f")
    return Rule(total, skips_zeros=True)


def correlated(where, x, taps, out, origins, edge, fill=0):
    x, taps, out = map(where.put, (x, taps, out))
    starts = tuple(-(n // 2) - int(origin) for n, origin in zip(taps.shape, origins))
    rule, edges = rule_for(x.dtype, out.dtype), (edge,) * x.ndim
    run = correlation(locate("x", x)[0], *map(View.of, (x, taps, out)), starts, edges, rule, fill)
    return where.get(run(x, out, taps))


def separably(where, x, passes, out, fill=0):
    """Each pass is (axis, taps, origin, edge). Without `out`, it works in place."""
    x = where.put(x)
    out = x if out is None else where.put(out)
    rule = rule_for(x.dtype, out.dtype)._replace(is_in_place=out is x)
    seen = [(Pass(a, -(len(t) // 2) - o, edge), View.of(t)) for a, t, o, edge in passes]
    run = separable_correlation(locate("x", x)[0], View.of(x), seen, View.of(out), rule, fill)
    return where.get(run(x, out, *(where.put(taps) for _, taps, _, _ in passes)))


def random_origin(rng, taps):
    return int(rng.integers(taps)) - taps // 2


def random_shape(rng, rank, size):
    """Some axes are far shorter than others."""
    shares = rng.dirichlet(np.ones(rank))
    return tuple(max(1, round(size**share)) for share in shares)


def by_padding(x, taps, origins, edge, fill):
    names = "constant", "edge", "wrap", "symmetric", "reflect"
    margins = [(n // 2 + o, (n - 1) // 2 - o) for n, o in zip(taps.shape, origins)]
    options = {"constant_values": fill} if edge == Edge.CONSTANT else {}
    padded = np.pad(x.astype(complex), margins, names[edge - 1], **options)
    return scipy.signal.convolve(padded, np.flip(taps).astype(complex), "valid")


@pytest.mark.parametrize("dtype", ["f", "D"])
def test_any_axes_edges_origins_and_strides(kernels, rng, dtype):
    for rank, edge in itertools.product([1, 2, 3, 4], EDGES):
        x = random_view(rng, random_shape(rng, rank, 9000), dtype)
        taps = random_view(rng, random_shape(rng, rank, rng.choice([6, 40])), dtype)
        origins = [random_origin(rng, n) for n in taps.shape]
        found = correlated(kernels, x, taps, random_view(rng, x.shape, dtype), origins, edge, 0.5)
        assert_close(found, by_padding(x, taps, origins, edge, 0.5), 8)


@pytest.mark.parametrize(
    ("shape", "taps"), [((700,), (1300,)), ((40, 50), (45, 47)), ((3, 2), (20, 31))], ids=str
)
def test_taps_in_pieces_and_past_both_ends(kernels, rng, shape, taps):
    x, h, origins = random(rng, shape, "f"), random(rng, taps, "f"), [0] * len(shape)
    for edge in Edge.MIRROR, Edge.WRAP:
        found = correlated(kernels, x, h, x, origins, edge)
        assert_close(found, by_padding(x, h, origins, edge, 0), 30)


@pytest.mark.parametrize("dtype", ["f", "D"])
def test_separable_filters(kernels, rng, dtype):
    for rank, longest, _ in itertools.product([1, 2, 3], [6, 70], range(3)):
        x, passes = random_view(rng, random_shape(rng, rank, 12000), dtype), []
        expected = x.astype(complex)
        for axis in rng.permutation(rank)[: max(1, rank - (rng.random() < 0.3))].tolist():
            taps, edge = (
                random(rng, rng.integers(1, longest), dtype.lower()),
                Edge(rng.choice(EDGES)),
            )
            passes.append((axis, taps, origin := random_origin(rng, len(taps)), edge))
            along = np.moveaxis(expected, axis, -1)
            origins, row = [*[0] * (rank - 1), origin], taps[(None,) * (rank - 1)]
            expected = np.moveaxis(by_padding(along, row, origins, edge, 2), -1, axis)
        out = None if rng.random() < 0.4 else random_view(rng, x.shape, dtype)
        assert_close(separably(kernels, x, passes, out, 2), expected, 16)


def test_two_short_passes_share_a_kernel(kernels, rng):
    x, taps = random(rng, (200, 300), "f"), random(rng, 5, "f")
    with rocmini.profile() as seen:
        separably(kernels, x, [(axis, taps, 0, Edge.WRAP) for axis in (0, 1)], x)
    assert len(seen.launches) == 1


def test_integers_round_as_scipys(kernels, rng):
    """In a flat region a sum is within rounding of an integer, so its order of terms shows."""
    x = np.kron(rng.integers(0, 256, (5, 6)), np.ones((17, 19))).astype("B")
    bell = np.exp(-(np.arange(-6, 7) ** 2) / 7)
    for taps in bell / bell.sum(), rng.dirichlet(np.ones(6)), bell * np.arange(-6, 7), [0.1] * 10:
        taps = np.array(taps)
        once = scipy.ndimage.correlate1d(x, taps, 0)
        passes = [(axis, taps, 0, Edge.REFLECT) for axis in (0, 1)]
        assert_same_bits(separably(kernels, x, passes[:1], x), once)
        assert_same_bits(separably(kernels, x, passes, x), scipy.ndimage.correlate1d(once, taps))
    for image in x, x.T, x.reshape(5, 17, -1):
        taps = rng.dirichlet(np.ones(5**image.ndim)).reshape([5] * image.ndim)
        found = correlated(kernels, image, taps, image, [0] * image.ndim, Edge.REFLECT)
        assert_same_bits(found, scipy.ndimage.correlate(image, taps))


def test_a_zero_weight_can_leave_out_a_nan(kernels):
    x, cross = np.zeros((40, 50), "f"), np.float32([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    x[20, 17] = np.nan
    found = correlated(kernels, x, cross, x, [0, 0], Edge.NEAREST)
    assert np.argwhere(found != 0).tolist() == [[19, 17], [20, 16], [20, 18], [21, 17]]
    assert np.isnan(results(kernels, "convolve2d", x, cross)[0]).sum() == 9


@pytest.mark.parametrize("dtype", ["f", "D", "h"])
def test_two_dimensions_like_scipy(where, rng, dtype):
    for name, mode, boundary in itertools.product(["convolve2d", "correlate2d"], MODES, BOUNDARIES):
        shapes = rng.integers(7, 50, 2), rng.integers(1, 8, 2)
        pair = [random_view(rng, tuple(shape), dtype) for shape in shapes][:: rng.choice([1, -1])]
        options = {"mode": mode, "boundary": boundary, "fillvalue": int(rng.integers(-1, 2))}
        found = results(where, name, *pair, **options)[0]
        wide = [x.astype("d") if dtype == "f" else x for x in pair]
        expected = getattr(scipy.signal, name)(*wide, **options)
        if (name, mode) == ("correlate2d", "valid"):  # SciPy's conjugates the smaller one
            expected = scipy.signal.correlate(*wide, mode, "direct")
        assert found.dtype == dtype
        assert_same_bits(found, expected) if dtype == "h" else assert_close(found, expected, 16)


def test_an_infinite_tap_has_no_terms_outside(where):
    x, h = np.ones((30, 40), "f"), np.ones((5, 6), "f")
    h[1, 2] = np.inf
    for name in "convolve2d", "convolve":
        found = results(where, name, x, h)[0]
        assert np.isinf(found[1:31, 2:42]).all() and np.isfinite(found).sum() == found.size - x.size


def test_new_lengths_and_weights_compile_nothing(kernels, rng):
    def convolve(n, m):
        results(kernels, "convolve2d", random(rng, (n, m), "f"), random(rng, (m // 9, 3), "f"))

    convolve(20, 30)
    assert not compiled(lambda: [convolve(n, m) for n, m in [(3, 500), (300, 9), (70, 200)]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "all"}, "mode='all'"),
        ({"boundary": "edge"}, "boundary='edge'"),
        ({"fillvalue": 1j}, "fillvalue"),
        ({"fillvalue": [1, 2]}, "fillvalue"),
        ({"in2": np.ones(3)}, "2-D"),
        ({"in2": np.ones((1, 9)), "mode": "valid"}, "at least as large"),
    ],
)
def test_bad_arguments(where, options, message):
    options = {"in1": np.ones((4, 4)), "in2": np.ones((2, 2))} | options
    with pytest.raises(ValueError, match=message):
        signal.convolve2d(**options | {name: where.put(options[name]) for name in ("in1", "in2")})
