"""Each function against CuPy's own, on ordinary and on special values."""

import contextlib
import itertools
import operator

import numpy as np
import pytest

import rocmini
from rocmini.fusion.engine import KINDS
from tests.support import assert_same_bits, random, random_view
from tests.third_party.fusion_checks import uncompiled

from .support import assert_identical, compare, on_host

SPECIAL = [
    0.0,
    -0.0,
    0.1,
    -0.75,
    1,
    -1,
    2,
    -4,
    2e-4,
    90,
    1e-20,
    3e38,
    -3e30,
    np.inf,
    -np.inf,
    np.nan,
]
MATH = {name for name, kinds in KINDS.items() if kinds == "f"} - {"floor", "ceil", "rint", "trunc"}
MATH |= {"exp", "sin", "cos", "sinh", "cosh", "angle"}
NAMES = [name for name in KINDS if isinstance(getattr(np, name, None), np.ufunc)]
NAMES += ["logical_and", "logical_not", "logical_xor", "angle", "nan_to_num"]


def pairs(rng, dtype):
    if (dtype := np.dtype(dtype)).kind == "c":
        values = [complex(a, b) for a in SPECIAL for b in SPECIAL]
        special = np.array([np.tile(values, 16), np.repeat(values[::16], 256)], dtype)
        special[1] = rng.permuted(np.tile(values, 16))
    else:
        values = SPECIAL if dtype.kind == "f" else [0, 1, 2, 7, -1, -3, 100, 127, -128]
        special = np.array(list(itertools.product(values, values))).T.astype(dtype)
    usual = random(rng, (2, 999), dtype)
    if dtype.kind in "fc":
        usual *= 10 ** rng.uniform(-2, 1, usual.shape)
    return np.concatenate([special, usual], 1)


def assert_within_two_ulp(result, expected, label):
    for part in (np.real, np.imag):
        ours, theirs = part(on_host(result)), part(on_host(expected))
        is_special = ~np.isfinite(theirs) | (theirs == 0)
        assert_identical(ours[is_special], theirs[is_special], label)
        ours, theirs = ours[~is_special], theirs[~is_special]
        assert (abs(ours - theirs) <= 2 * abs(np.spacing(theirs))).all(), label


@pytest.mark.parametrize(
    "dtype", ["f", "F", "i", *(pytest.param(c, marks=pytest.mark.slow) for c in "dD?bBHlL")]
)
def test_every_function(cupy, rng, dtype):
    a, b = map(cupy.asarray, pairs(rng, dtype))
    names = [n for n in NAMES if np.dtype(dtype).kind in KINDS.get(n, "biuf")]

    def every(a, b):
        return [getattr(cupy, n)(*(a, b)[: getattr(getattr(np, n), "nin", 1)]) for n in names]

    assert "break" not in rocmini.fuse(every).explain(a, b)
    failures = []
    for name, result, expected in zip(names, rocmini.fuse(every)(a, b), every(a, b)):
        is_math = name in MATH or (name == "sqrt" and dtype in "FD")
        try:
            (assert_within_two_ulp if is_math else assert_identical)(result, expected, name)
        except AssertionError as error:
            failures.append(str(error)[:600])
    assert not failures, "\n".join(failures)


def test_values_that_once_differed(cupy):
    def work(xp, x, z):
        return (
            x[0] // x[1],
            xp.arctan2(x[2] % 2, -1),
            x[3] ** 0.5,
            xp.sqrt(-xp.exp(xp.conj(z[0]))),
            xp.sqrt(z[1]),
            xp.log(z[2]).real,
        )

    x, z = np.array([1, 0.1, -4, -np.inf]), np.array([2, 3e38 + 3e38j, 1 + 2e-4j], "F")
    compare(cupy, work, x, z, is_exact=True)


def test_long_and_long_long_stay_apart(cupy):
    work = rocmini.fuse(lambda x, t: [x.astype(t).dtype.char, cupy.zeros(2, t).dtype.char])
    assert [work(cupy.ones(2), np.dtype(c)) for c in "lq"] == [["l", "l"], ["q", "q"]]


def test_quirks_of_cupys(cupy):
    def work(xp, x, z, raw):
        x[x > 1] = -0.0
        return z.mean(), xp.logical_and(x, 1e-60), raw.view(bool).astype("i")

    arrays = np.array([1, 2], "f"), np.array([np.inf + 1j, 1]), np.array([0, 255, 2], "B")
    compare(cupy, work, *arrays, is_exact=True)


@pytest.mark.parametrize("dtype", "fd")
def test_small_powers(cupy, rng, dtype):
    x = cupy.asarray(pairs(rng, dtype)[0])

    def powers(x):
        return [cupy.power(x, n) for n in range(5)]

    for n, (result, expected) in enumerate(zip(rocmini.fuse(powers)(x), powers(x))):
        assert_within_two_ulp(result, expected, f"power {n}")


def test_sines_of_large_angles_within_a_transform(cupy, rng):
    x = (rng.standard_normal((4000, 1)) * 10.0 ** rng.integers(-5, 38, (4000, 1))).astype("f")
    given = cupy.asarray(x * np.ones(2, "f"))
    result = rocmini.fuse(lambda x: cupy.fft.ifft(cupy.exp(1j * x))[:, :1])(given)
    np.testing.assert_allclose(on_host(result), np.exp(1j * x.astype(float)), 0, 2e-7)


@pytest.mark.parametrize("dtype", "fF")
def test_chains_of_arithmetic_have_the_same_bits(cupy, rng, dtype):
    def work(xp, a, b):
        return a * b - b * a, a * a.conj() + b, a / b + a * 0.3, (a * 2.5 - b) / (a + 3), a * a - b

    compare(cupy, work, *random(rng, (2, 999), dtype), is_exact=True)


@pytest.mark.parametrize("dtype", "?BifF")
def test_dtypes_with_numbers(cupy, rng, dtype):
    numbers = 3, 0.5, 1j, True, np.float64(2), np.int8(3)
    x = random(rng, 5, dtype)
    compare(cupy, lambda xp, x: tuple(number * x for number in numbers), x, is_exact=True)


def test_what_a_kernel_cannot_hold_goes_to_cupy(cupy, rng):
    def work(xp, small, unsigned, signed, half):
        return small > 300, unsigned > signed, xp.sqrt(small), half + 1, small << 1, signed**9

    arrays = [random(rng, 7, dtype) for dtype in "BLle"]
    assert len(compare(cupy, work, *arrays, is_exact=True)) <= 1


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((70001,), None, "f"),
        ((3000, 33), 0, "f"),
        ((33, 3000), 1, "f"),
        ((5, 40, 3, 9), (0, 2), "D"),
        ((1, 1), 0, "f"),
        ((900, 50), None, "?"),
    ],
    ids=str,
)
def test_sums(cupy, rng, shape, axis, dtype):
    x = random_view(rng, shape, dtype)
    launches = compare(cupy, lambda xp, x: (xp.sum(x * x, axis), (x + 1).mean(axis)), x)
    assert launches == ["fused_sum"] * 2
    total, given = rocmini.fuse(lambda x: x.sum(axis)), cupy.asarray(x)
    assert_same_bits(on_host(total(given)), on_host(total(given)))


@pytest.mark.parametrize("dtype", ["f", "b", pytest.param("L", marks=pytest.mark.slow)])
def test_extremes_and_truth(cupy, rng, dtype):
    x = random(rng, (40, 3000), dtype)
    x[1], x[2], x[3] = 0, -abs(x[2]) - 1 if dtype != "L" else 1, 1
    x[4, 77] = np.nan if dtype == "f" else 0

    def work(xp, x):
        return x.max(1), xp.min(x[5:]), x.any(1), xp.all(x, axis=1, keepdims=True)

    assert len(compare(cupy, work, x, is_exact=True)) == 4


def test_a_long_formula_is_stored_before_it_is_reduced(cupy, rng):
    def work(xp, x):
        padded = xp.pad(x, ((1, 0), (0, 0))) + xp.pad(x, ((0, 1), (0, 0)))
        return padded.sum(0), abs(xp.sqrt(x) * xp.sinh(x)).max()

    launches = compare(cupy, work, random(rng, (9, 70), "F"))
    assert sorted(launches) == ["fused_map", "fused_map", "fused_maximum", "fused_sum"]


def test_offsets_of_64_bits(cupy, rng, monkeypatch):
    def work(xp, x):
        y = xp.roll(x, 3, 1)[::-1] * 2
        y[1:, :-2] += x[:-1, 2:]
        return y, (x[:, ::-1] * x).mean(0)

    monkeypatch.setattr("rocmini.fusion._planning.loops._MOST_NARROW", 0)
    assert "fused_sum" in compare(cupy, work, random(rng, (13, 71), "f"))


def test_a_quotient_that_is_transformed_too_has_the_same_bits(cupy, rng):
    a, b = map(cupy.asarray, random(rng, (2, 64, 64), "F"))
    quotient, _ = rocmini.fuse(lambda: (w := a / b, cupy.fft.fft(w)))()
    assert_identical(quotient, a / b)


def test_division_within_a_transform(cupy, rng):
    a, b = random(rng, (2, 61, 1), "F") * np.logspace(-30, 30, 61, dtype="f")[:, None]
    b[0] = 0
    given = [cupy.asarray(x * np.ones(2, "f")) for x in (a, b)]
    result = on_host(rocmini.fuse(lambda a, b: cupy.fft.ifft(a / b)[:, :1])(*given))
    assert np.isnan(result[0])
    np.testing.assert_allclose(result[1:], a[1:].astype("D") / b[1:], 5e-7)


def test_a_short_sum_starts_from_plus_zero(cupy):
    x = np.array([[-0.0, 1, np.inf], [-0.0, 2, 1]])
    assert compare(cupy, lambda xp, x: x.sum(0) * 2, x, is_exact=True) == ["fused_map"]


@pytest.mark.parametrize("shape", [(1,), (1025,), (4100,), (300, 3), (7, 513), (2,) * 8], ids=str)
def test_ragged_maps(cupy, rng, shape):
    x, y = random_view(rng, shape, "f"), random(rng, shape[-1:], "f")
    assert compare(cupy, lambda xp, x, y: x * y + 1, x, y, is_exact=True) == ["fused_map"]


def test_arrays_with_no_items_no_axes_or_many_axes(cupy, rng):
    def work(xp, empty, number, many):
        total = (many * number).sum()
        total += 1
        return empty * 2, empty.sum(), number * 3, total, many[(0,) * 9] + 1, (number + 1)[None]

    compare(cupy, work, np.zeros((0, 3)), np.array(2.0), random(rng, (2,) * 9, "d"))


@pytest.mark.parametrize("operation", [operator.iadd, operator.setitem], ids=lambda f: f.__name__)
def test_a_write_that_overlaps_what_it_reads(cupy, rng, operation):
    def work(xp, x):
        operation(x[1:], *[...] * (operation is operator.setitem), 2 * x[:-1])
        x[...] = xp.roll(x, 5) - x[::-1]
        return x

    compare(cupy, work, random(rng, 3000, "f"), is_exact=True)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, uncompiled])
def test_joins_pads_and_copies(cupy, rng, mode):
    def work(xp, x, y):
        joined = [xp.concatenate([x + 1, y[::-1], x], axis) for axis in (0, -1)]
        joined += xp.stack([x.T, -y.T], 1), xp.hstack((x[0, :1], y[1])), xp.concatenate([x[:1]])
        joined += xp.concatenate([x, y > 0]), xp.concatenate([x[:0], y])
        padded = xp.pad(x, 2), xp.pad(x.T, 1), xp.pad(x, (1, 2)), xp.pad(x, [[0, 0], [3, 0]])
        copied = x.T.copy(), x.T.copy("K"), x.copy("F"), xp.ones((2, 3), "F"), xp.ones(3, "?")
        copied += xp.ascontiguousarray(x.T), xp.ascontiguousarray(x), xp.ascontiguousarray(y[::-2])
        values = 2, 0.1, -0.0, -1e-60, 2**53 - 1, np.nan
        full = [xp.full_like(a, v) for a in (x, x.T, x[0, 0], y.astype("D")) for v in values]
        return *joined, *padded, *copied, *full, joined[0][2:9] * 2

    with mode():
        compare(cupy, work, *random(rng, (2, 5, 7), "f"), is_exact=True)


def test_results_keep_cupys_memory_order(cupy, rng):
    def work(xp, a):
        single = a.astype("f")
        single.T.reshape(-1)[:3] = 7
        return (
            single,
            xp.zeros_like(a),
            xp.roll(a, 1, 0),
            a + 1,
            xp.pad(a, 1),
            xp.fft.fft(a, axis=0),
        )

    compare(cupy, work, np.asfortranarray(random(rng, (4, 6), "d")))
