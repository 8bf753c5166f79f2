"""Bluestein's tables. With `c[k] = w(2n)**(k*k)`, a DFT is `c * convolve(c * x, conj(c))`."""

import functools
import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.fft._pocketfft import fft  # a program may have rebound the public name

from rocmini.fft._planning.planner import Problem
from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel, Step, Table
from rocmini.twiddle.tables import roots

_MAX_ON_HOST = 2**16  # beyond this the device builds the tables, in double precision
_LOW_BITS = 15
_THREADS = 256

Scheduler = Callable[[Problem, Target], Any]

TableKind = IntEnum("TableKind", "CHIRP WRAP REVERSE_DIGITS")


@functools.cache
def plan_tables(dtype: np.dtype) -> Kernel:
    return Kernel.of(
        f"fft_chirp_{dtype.name}",
        "fft/_codegen/kernels/chirp.cu",
        threads=_THREADS,
        declares=(TableKind,),
        LOW_BITS=_LOW_BITS,
        Value=dtype,
    )


def chirp(n: int, dtype: np.dtype) -> Table:
    if n <= _MAX_ON_HOST:
        return Table(_chirp_on_host, (n, dtype))
    return Table(_chirp_on_device, (n, dtype), True, (plan_tables(dtype),))


def spectrum(
    n: int, factors: tuple[int, ...], dtype: np.dtype, schedule_of: Scheduler, target: Target
) -> Table:
    """The transform of conj(c), wrapped to the product of `factors` and in digit-reversed order.

    A long one is itself computed by rocmini's kernels, which `schedule_of` plans.
    """
    if n <= _MAX_ON_HOST:
        return Table(_spectrum_on_host, (n, factors, dtype))
    kernels = plan_tables(dtype), *(s.kernel for s in _transform(factors, schedule_of, target))
    return Table(_spectrum_on_device, (n, factors, dtype, schedule_of), True, kernels)


@functools.lru_cache(16)
def _transform(factors: tuple[int, ...], schedule_of: Scheduler, target: Target) -> Sequence[Step]:
    length = math.prod(factors)
    return schedule_of(Problem.of_vector(length, np.dtype(complex), scale=1 / length), target).steps


def _chirp_on_host(n: int, dtype: np.dtype) -> np.ndarray:
    return roots(np.arange(n) ** 2, 2 * n, dtype)


def _step(
    job: TableKind, slots: tuple[str | None, str], n: int, factors: tuple[int, ...], dtype: np.dtype
) -> Step:
    exponents = range(2**_LOW_BITS), range(0, 2 * n, 2**_LOW_BITS)
    tables = *(Table(roots, (e, 2 * n, complex)) for e in exponents), Table(np.int64, (factors,))
    size = math.prod(factors)
    return Step(plan_tables(dtype), ceil_div(size, _THREADS), slots, (*tables, int(job), n, size))


def _chirp_on_device(executor: Executor, n: int, dtype: np.dtype) -> Array:
    result = executor.empty(n, dtype)
    program = executor.bind([_step(TableKind.CHIRP, (None, "out"), n, (n,), dtype)])
    program({"out": result})
    executor.synchronize()  # before the program's own tables are freed
    return result


def _spectrum_on_host(n: int, factors: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    length = math.prod(factors)
    wrapped = np.zeros(length, np.complex128 if dtype == np.complex64 else np.clongdouble)
    wrapped[:n] = _chirp_on_host(n, np.dtype(complex)).conj()
    wrapped[:-n:-1] = wrapped[1:n]
    return fft(wrapped, norm="forward").reshape(factors[::-1]).T.astype(dtype, order="C")


def _spectrum_on_device(
    executor: Executor, n: int, factors: tuple[int, ...], dtype: np.dtype, schedule_of: Scheduler
) -> Array:
    length, double = math.prod(factors), np.dtype(complex)
    wrap = _step(TableKind.WRAP, (None, "source"), n, factors, dtype)
    reverse = _step(TableKind.REVERSE_DIGITS, ("out", "source"), n, factors, dtype)
    slots = {name: executor.empty(length, double) for name in ("source", "out")}
    program = executor.bind([wrap, *_transform(factors, schedule_of, executor.target), reverse])
    program(slots)
    executor.synchronize()
    return slots["source"].view(dtype)[:length]
