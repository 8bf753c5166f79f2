"""The radix sort."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import rocmini
from rocmini.primitives.sort import POSITIONS, count_distinct, radix_sort
from rocmini.runtime.dispatch import default_backend, overridden
from rocmini.runtime.locating import locate
from tests.support import assert_same_bits, random_view


def check_sort(where, keys, bound, *payloads):
    backend, given = locate("keys", where.put(keys))
    moved = (payload if payload is POSITIONS else where.put(payload) for payload in payloads)
    found, order = radix_sort(backend, given, bound, *moved), np.argsort(keys, kind="stable")
    for result, array in zip(found, (keys, *payloads), strict=True):
        if array is POSITIONS:
            np.testing.assert_array_equal(where.get(result), order)
        else:
            assert_same_bits(where.get(result), array[order])
    assert_same_bits(where.get(given), keys)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64", "complex128"])
def test_payloads_follow_their_keys(where, rng, dtype):
    keys = rng.integers(0, 70_000, 9001, "int32")
    check_sort(where, keys, 70_000, POSITIONS, random_view(rng, keys.shape, dtype))


def test_any_size_and_any_number_of_bits(where, rng):
    sizes = [0, 1, 2, 63, 64, 65, 2047, 2048, 2049, 4095, 4096, 4097, 8192, 12_289]
    for size, bits in zip(
        sizes, rng.permutation([0, 1, 2, 7, 8, 9, 16, 17, 24, 31, 32, 33, 47, 63])
    ):
        bound = int(rng.integers(2 ** int(bits) // 2, 2 ** int(bits))) + 1
        keys = rng.integers(0, bound, size, "int64")
        keys[: size // 9] = bound - 1
        check_sort(where, rng.permutation(keys), bound, POSITIONS)


@pytest.mark.parametrize("bound", [1, 256, 257, 2**31])
def test_keys_that_repeat_or_are_in_order(where, rng, bound):
    rising = np.sort(rng.integers(0, bound, 5000)).astype("int32")
    for keys in (rising, rising[::-1], np.full(5000, bound - 1, "int32"), rising[[0, -1] * 2500]):
        check_sort(where, keys, bound, POSITIONS)
    backend, given = locate("keys", where.put(rng.permutation(rising)))
    assert count_distinct(backend, given, bound) == np.unique(rising).size


@pytest.mark.real_gpu
@pytest.mark.parametrize("size", [3_000_001, pytest.param(2**31 + 5, marks=pytest.mark.slow)])
def test_a_sort_by_many_blocks_at_once(cupy, size):
    keys = cupy.random.default_rng(0).integers(0, 2**12, size, "int16")
    ordered, order = radix_sort(locate("keys", keys)[0], keys, 2**12, POSITIONS)
    assert cupy.array_equal(ordered, keys[order])
    assert cupy.where(
        ordered[1:] == ordered[:-1], order[1:] > order[:-1], ordered[1:] > ordered[:-1]
    ).all()


@pytest.mark.parametrize("few_tiles", [0, 4096])
def test_both_ways_to_scan_the_counts(kernels, rng, few_tiles):
    tuning = replace(default_backend().target.tuning, sort_few_tiles=few_tiles)
    again = nullcontext if kernels.name == "gpu" else partial(rocmini.emulate, kernels.name)
    with overridden(tuning=tuning), again():
        for bound in (3, 1000):
            check_sort(kernels, rng.integers(0, bound, 20_011).astype("int32"), bound, POSITIONS)
