"""The three twiddle tables. `w(n) = exp(-2πi/n)`."""

from typing import Any

import numpy as np

from rocmini.runtime.integers import as_integer, ceil_div

MAX_LENGTH = 2**32
DIGIT_BITS = 8  # a constant of each kernel that includes large_table.cuh


def checked_length(n: Any) -> int:
    length = as_integer("n", n)
    if not 1 <= length <= MAX_LENGTH:
        raise ValueError(f"n must be from 1 to 2**32; got {length}")
    return length


def roots(exponents: np.ndarray, n: int, dtype: Any) -> np.ndarray:
    """`w(n)**exponents`, rounded once. Multiples of a quarter turn are exact."""
    # Integers reduce the angle to an eighth of a turn around the nearest quarter.
    quarters, rest = np.divmod(4 * (np.asarray(exponents, np.int64) % n) + n // 2, n)
    wide = np.longdouble if np.dtype(dtype) == np.complex128 else np.float64
    angle = (rest - n // 2).astype(wide) * (2 * np.arctan(wide(1))) / n
    result = np.empty(angle.shape, dtype)
    result.real, result.imag = np.cos(angle), -np.sin(angle)
    result *= np.array([1, -1j, -1, 1j], dtype)[quarters % 4]
    return result + 0.0  # no negative zeros


def plain_table(n: int, dtype: Any) -> np.ndarray:
    """`T[k] = w(n)**k`, built in pieces so that the wide temporaries stay small."""
    table, piece = np.empty(n, dtype), 1 << 20
    for start in range(0, n, piece):
        table[start : start + piece] = roots(np.arange(start, min(n, start + piece)), n, dtype)
    return table


def radix_table(radices: tuple[int, ...], dtype: Any) -> np.ndarray:
    """`T[P-1 + k*(r-1) + j-1] = w(P*r)**(j*k)` for each radix r, P the product of those before."""
    parts, before = [np.empty(0, dtype)], 1
    for radix in radices:
        exponents = np.outer(np.arange(before), np.arange(1, radix))
        before *= radix
        parts.append(plain_table(before, dtype)[exponents.ravel()])
    return np.concatenate(parts)


def digit_count(n: int) -> int:
    return max(1, ceil_div((n - 1).bit_length(), DIGIT_BITS))


def large_table(n: int, dtype: Any, digits: int = 0) -> np.ndarray:
    """`T[256*d + i] = w(n)**(i * 256**d)`: one factor for each byte of an exponent."""
    shifts = DIGIT_BITS * np.arange(digits or digit_count(n), dtype=np.int64)
    return roots(np.arange(1 << DIGIT_BITS) << shifts[:, None], n, dtype).ravel()
