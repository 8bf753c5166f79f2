"""Reductions of whole arrays and of rows."""

import numpy as np
import pytest

from rocmini.primitives.reductions import (
    count_nonzero,
    difference,
    extremum,
    first_true,
    integer_sum,
    min_max,
    norm2,
    starts_with,
    sum_rows,
)
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.locating import locate
from tests.support import assert_same_bits, random


@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "int64", "uint64"])
def test_min_max_and_sum(where, rng, dtype):
    limits = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for size in (1, 255, 2048, 2049, 30_001):
        values = rng.integers(*limits, 2 * size, dtype, endpoint=True)[::2]
        backend, given = locate("values", where.put(values))
        assert min_max(backend, given) == (int(values.min()), int(values.max()))
        small = random(rng, size, dtype)
        assert integer_sum(backend, where.put(small)) == sum(small.tolist())


def test_the_first_true_flag(where, rng):
    flags = np.zeros((700, 1000), bool)  # more than gfx1100's blocks take in one round
    backend = locate("flags", where.put(flags))[0]
    assert first_true(backend, where.put(flags[:0])) is None
    assert first_true(backend, where.put(flags)) is None
    for at in (flags.size - 1, int(rng.integers(2048, 9000)), 0):
        flags.flat[at] = True
        assert first_true(backend, where.put(np.asfortranarray(flags))) == at


@pytest.mark.parametrize("size", [4097, 5121, pytest.param(2**22 + 2049, marks=pytest.mark.slow)])
def test_a_whole_array_is_reduced_in_passes(where, rng, size):
    values = rng.integers(-999, 999, size).astype(float)
    values[-1] = 1000
    backend, given = locate("values", where.put(values))
    for fold in (np.add, np.minimum, np.maximum):
        assert where.get(segmented_reduce(backend, given, None, fold)).tolist() == [
            fold.reduce(values)
        ]


@pytest.mark.parametrize("dtype", ["bool", "int16", "int64", "float32", "complex128"])
def test_sums_of_rows(where, rng, dtype):
    """Small whole numbers, whose sums are exact in any order. The tall shapes share their tiles."""
    for shape in [(1, 5), (2, 1), (3000, 1), (40_000, 1), (700, 3), (300, 70), (9, 2, 257)]:
        rows = rng.integers(0, 200, shape) == 0 if dtype == "bool" else rng.integers(-1, 2, shape)
        rows = (rows * (1 - 2j) if dtype == "complex128" else rows).astype(dtype)
        backend, given = locate("rows", where.put(rows))
        np.testing.assert_array_equal(where.get(sum_rows(backend, given)), rows.sum(0, dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_mean_of_rows_does_not_overflow(where, dtype):
    rows = np.full((1024, 3), np.finfo(dtype).max / 2, dtype)
    backend, given = locate("rows", where.put(rows))
    np.testing.assert_allclose(where.get(sum_rows(backend, given, 1 / 1024)), rows[0], rtol=1e-12)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_norms(where, rng, scale):
    for size in (0, 1, 2047, 2049, 30_001):
        vector = random(rng, size, "complex128")
        expected = scale * np.linalg.norm(vector)
        assert norm2(where.put(scale * vector)) == pytest.approx(expected, rel=1e-13, abs=0)
    assert np.isnan(norm2(where.put(np.array([1, np.nan, 3] * 999))))


@pytest.mark.parametrize("sizes", [(1,), (5000,), (0, 1), (1, 0), (2047, 3), (3, 9000)], ids=str)
def test_a_difference_anywhere_in_a_prefix_is_found(where, rng, sizes):
    arrays = [rng.integers(0, 99, size + 2, "int32") for size in sizes]
    prefixes = [where.put(array[:-2].copy()) for array in arrays]
    backend = locate("prefix", prefixes[0])[0]
    for array, size in zip(arrays, sizes):
        for at in {0, size // 2, max(0, size - 1), size}:
            array[at] += 1
            assert starts_with(backend, [*map(where.put, arrays)], prefixes) == (at == size)
            array[at] -= 1


def test_repeated_sums_have_the_same_bits(kernels, rng):
    backend, rows = locate("rows", kernels.put(random(rng, (5000, 7), "float64")))
    first, second = (kernels.get(sum_rows(backend, rows)) for _ in range(2))
    assert_same_bits(first, second)


def test_the_guard_against_cupys_own_reductions(cupy):
    flags = cupy.ones((3, 3), bool)
    for call in ("flags.any()", "np.count_nonzero(flags)", "np.sort(flags)"):
        with pytest.raises(AssertionError, match="rocmini.planted calls CuPy's"):
            eval(call, {"__name__": "rocmini.planted", "flags": flags, "np": cupy})
    assert eval("flags.any(0)", {"__name__": "rocmini.planted", "flags": flags}).shape == (3,)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "complex128"])
def test_extremum_and_count(where, rng, dtype):
    for size in (1, 1025, 70_001):
        values = rng.integers(0, 90, 2 * size).astype(dtype)[::2]
        values[rng.integers(size)] = np.nan if values.dtype.kind in "fc" else 1
        for vector in (values, np.where(values == 0, values.dtype.type(3), values)):
            backend, given = locate("values", where.put(vector))
            assert count_nonzero(backend, given) == np.count_nonzero(vector)
            for operation in (np.minimum, np.maximum, np.fmin, np.fmax):
                for zeros in (0, 1):
                    found = backend.xp.asarray(extremum(backend, given, operation, bool(zeros)))
                    expected = operation.reduce(np.append(vector, np.zeros(zeros, dtype)))
                    np.testing.assert_array_equal(where.get(found), expected, strict=True)


@pytest.mark.parametrize("dtypes", ["fd", "DD", "dD"])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_difference(where, rng, dtypes, scale):
    a, b = random(rng, 5001, dtypes[0]) * (scale == 1), random(rng, 5001, dtypes[1]) * scale
    backend, given = locate("a", where.put(a))
    found, norm = difference(backend, given, where.put(b))
    assert_same_bits(where.get(found), a - b)
    assert norm == norm2(found) == pytest.approx(scale * np.linalg.norm((a - b) / scale), 1e-14)
