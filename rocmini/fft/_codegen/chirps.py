"""Bluestein's tables. With `c[k] = w(2n)**(k*k)`, a DFT is `c * convolve(c * x, conj(c))`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from rocmini.fft._planning.planner import Problem
from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.snippet import Elementwise
from rocmini.runtime.spec import Table
from rocmini.twiddle.tables import roots

_LONGEST_ON_HOST = 2**16  # beyond this the device builds the tables, in double precision
_LOW_BITS = 15

Scheduler = Callable[[Problem, Target], Any]

# w(2n)**(k*k), from two small tables.
CHIRP = Elementwise(
    "fft_chirp",
    "raw T low, raw T high, int64 n",
    "T chirp",
    f"""
    const long long exponent = (long long)i * i % (2 * n);
    chirp = low[exponent & {2**_LOW_BITS - 1}] * high[exponent >> {_LOW_BITS}]
    """,
)


def chirp(n: int, dtype: np.dtype) -> Table:
    if n <= _LONGEST_ON_HOST:
        return Table(_chirp_on_host, (n, dtype))
    return Table(_chirp_on_device, (n, dtype), on_device=True)


def spectrum(n: int, factors: tuple[int, ...], dtype: np.dtype, schedule_of: Scheduler) -> Table:
    """The transform of conj(c), wrapped to the product of `factors` and in digit-reversed order.

    A long one is itself computed by rocmini's kernels, which `schedule_of` plans.
    """
    if n <= _LONGEST_ON_HOST:
        return Table(_spectrum_on_host, (n, factors, dtype))
    return Table(_spectrum_on_device, (n, factors, dtype, schedule_of), on_device=True)


def _chirp_on_host(n: int, dtype: np.dtype) -> np.ndarray:
    return roots(np.arange(n) ** 2, 2 * n, dtype)


def _chirp_on_device(executor: Executor, n: int, dtype: np.dtype) -> Array:
    low = roots(np.arange(2**_LOW_BITS), 2 * n, np.complex128)
    high = roots(np.arange(0, 2 * n, 2**_LOW_BITS), 2 * n, np.complex128)
    result = executor.empty(n, np.complex128)
    executor.elementwise(CHIRP, executor.upload(low), executor.upload(high), np.int64(n), result)
    return result.astype(dtype, copy=False)


def _wrap(chirp: Array, wrapped: Array) -> Array:
    wrapped[: chirp.size] = chirp.conj()
    wrapped[: -chirp.size : -1] = wrapped[1 : chirp.size]
    return wrapped


def _spectrum_on_host(n: int, factors: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    length = math.prod(factors)
    wrapped = np.zeros(length, np.complex128 if dtype == np.complex64 else np.clongdouble)
    with scipy.fft.set_backend("scipy", only=True):
        transformed = scipy.fft.fft(
            _wrap(_chirp_on_host(n, np.dtype(complex)), wrapped), norm="forward"
        )
    return transformed.reshape(factors[::-1]).T.astype(dtype, order="C")


def _spectrum_on_device(
    executor: Executor, n: int, factors: tuple[int, ...], dtype: np.dtype, schedule_of: Scheduler
) -> Array:
    length, double = math.prod(factors), np.dtype(complex)
    wrapped = _wrap(_chirp_on_device(executor, n, double), executor.xp.zeros(length, double))
    transformed = executor.empty(length, double)
    schedule = schedule_of(Problem.of_vector(length, double, scale=1 / length), executor.target)
    executor.bind(schedule.steps)({"source": wrapped, "out": transformed})
    return transformed.reshape(factors[::-1]).T.astype(dtype, order="C")
