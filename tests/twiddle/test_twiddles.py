import numpy as np
import pytest

from rocmini.fft import twiddles
from tests.support import COMPLEX


def w(n, exponents):
    turns = np.array([int(e) % n for e in np.ravel(exponents)], np.longdouble) / n
    return np.exp(-8j * np.arctan(np.longdouble(1)) * turns)


def assert_rounded_once(table, expected):
    assert np.abs(table - expected).max(initial=0) <= 0.4 * np.finfo(table.dtype).eps


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", [1, 2, 3, 256, 1000, 4099])
def test_plain(n, dtype):
    table = twiddles(n, dtype)
    assert (table.shape, table.dtype) == ((n,), dtype)
    assert_rounded_once(table, w(n, range(n)))


def test_quarter_turns_are_exact():
    assert twiddles(12)[::3].tolist() == [1, -1j, -1, 1j]


@pytest.mark.parametrize("dtype", COMPLEX)
def test_radix(dtype):
    table, before = twiddles(240, dtype, layout="radix", radices=[4, 3, 5, 4]), 1
    assert table.shape == (239,)
    for r in [4, 3, 5, 4]:
        for k in range(before):
            row = table[before - 1 + k * (r - 1) :][: r - 1]
            assert_rounded_once(row, w(before * r, k * np.arange(1, r)))
        before *= r


@pytest.mark.parametrize("n", [1, 2, 1024, 360, 1009])
def test_default_radices_cover_any_length(n):
    assert twiddles(n, layout="radix").shape == (n - 1,)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    ("n", "digits"), [(1, 1), (100, 1), (256, 1), (257, 2), (65536, 2), (10**6, 3), (2**32, 4)]
)
def test_large(n, digits, dtype):
    table = twiddles(n, dtype, layout="large")
    assert_rounded_once(table, w(n, [i * 256**d for d in range(digits) for i in range(256)]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n": 0}, ValueError, "n must be"),
        ({"n": 2**32 + 1, "layout": "large"}, ValueError, "n must be"),
        ({"n": 8, "dtype": "float32"}, TypeError, "dtype must be"),
        ({"n": 8, "layout": "square"}, ValueError, "layout must be"),
        ({"n": 8, "layout": "radix", "radices": [2, 2]}, ValueError, "multiply to n=8"),
        ({"n": 8, "layout": "radix", "radices": [-2, -4]}, ValueError, "at least 2"),
        ({"n": 8, "radices": [8]}, ValueError, "only applies"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        twiddles(**arguments)
