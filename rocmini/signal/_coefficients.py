"""Checks of a filter's coefficients, which may be on the host whichever device the signal is on."""

from typing import Any

import numpy as np

from rocmini.runtime.arrays import check_numbers, to_device, to_host
from rocmini.runtime.executor import Array, Backend
from rocmini.runtime.locating import is_gpu_array

from ._filters.tiles import tap_dtype


def coefficients(backend: Backend, name: str, value: Any) -> Array:
    """An array that is left on the GPU if it is there, since reading it would synchronize."""
    array = to_device(backend, name, value) if is_gpu_array(value) else to_host(name, value)
    check_numbers(name, array)
    return array


def polynomial(backend: Backend, name: str, value: Any) -> Array:
    array = coefficients(backend, name, value)
    if array.ndim > 1 or not array.size:
        raise ValueError(f"Parameter {name} is not a non-empty 1d array; got shape {array.shape}")
    return array.reshape(-1)


def sections(sos: Any) -> np.ndarray:
    rows = np.atleast_2d(to_host("sos", sos))
    check_numbers("sos", rows)
    if rows.ndim != 2:
        raise ValueError(f"sos array must be 2D; got shape {rows.shape}")
    if rows.shape[1] != 6 or not len(rows):
        raise ValueError(f"sos array must be shape (n_sections, 6); got {rows.shape}")
    if (rows[:, 3] != 1).any():
        raise ValueError(f"sos[:, 3] should be all ones; got {rows[:, 3]}")
    return rows


def filtering_dtype(*dtypes: np.dtype) -> np.dtype:
    dtype = np.result_type(*dtypes)
    if dtype.char not in "fdFD":
        raise NotImplementedError(
            f"Parameter's dtypes produced result type '{dtype}'; the coefficients and x must "
            "together give single or double precision"
        )
    return dtype


def rounded(values: Array, dtype: np.dtype) -> Array:
    """To the precision of `dtype`. Real values stay real."""
    return values.astype(tap_dtype(values.dtype, dtype), copy=False)


def normalized(b: Array, a: Array, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Both on the host, and divided by `a[0]`."""
    b, a = (rounded(to_host(name, p), dtype) for name, p in (("b", b), ("a", a)))
    if a[0] == 0:
        raise ValueError("a[0] must not be 0, since the filter is divided by it")
    return b / a[0], np.append(a.dtype.type(1), a[1:] / a[0])


def for_kernels(x: Array) -> Array:
    """The kernels read every dtype but half precision."""
    return x.astype(np.float32) if x.dtype.char == "e" else x
