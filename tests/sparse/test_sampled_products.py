import numpy as np
import pytest

from rocmini.runtime.locating import locate
from rocmini.sparse.engine import sampled_product
from tests.support import assert_close, random, widened


@pytest.mark.parametrize(
    ("dtype", "index", "width", "offset"),
    [
        ("float32", "i4", 100, 0),
        ("float32", "i4", 100, 1),  # not aligned for packs
        ("float64", "i8", 1, 0),
        ("complex64", "i4", 6, 0),
        ("complex128", "i8", 19, 0),
        ("float64", "i8", 0, 0),
    ],
)
def test_against_the_dense_product(where, rng, dtype, index, width, offset):
    u, v = (random(rng, n * width + offset, dtype)[offset:].reshape(n, width) for n in (40, 31))
    for entries in 0, 1, 1500:
        rows, columns = (rng.integers(0, n, entries).astype(index) for n in (40, 31))
        out = where.put(np.full(entries + 1, 7, dtype))
        given = map(where.put, (rows, columns, u, v))
        sampled_product(locate("out", out)[0], *given, out[:-1])
        expected = (widened(u) @ widened(v).conj().T)[rows, columns]
        assert_close(where.get(out), np.append(expected, 7), 4)
