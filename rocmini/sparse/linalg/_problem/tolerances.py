"""A solver's tolerances and limits, and the sizes of its vectors."""

import functools
import math
import numbers
from typing import Any

import numpy as np

from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.runtime.integers import as_integer, as_real, ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._primitives.segments import reduced
from rocmini.sparse._spmv.update import wide_dtype

DEFAULT_RTOL = 1e-5
_THREADS = 256


def tolerance(name: str, value: Any) -> float:
    value = as_real(name, value) if getattr(value, "shape", None) == () else value
    if not (isinstance(value, numbers.Real) and float(value) >= 0):
        raise ValueError(f"{name} must be a real number that is not negative; got {value!r}")
    return float(value)


def relative_tolerance(rtol: Any, tol: Any) -> float:
    if tol is not None and rtol not in (DEFAULT_RTOL, tol):
        raise TypeError(f"tol is another name for rtol; got both tol={tol} and rtol={rtol}")
    return tolerance("rtol", rtol) if tol is None else tolerance("tol", tol)


def most_iterations(name: str, value: Any, default: int) -> int:
    if isinstance(value, float | np.floating) and value.is_integer():  # programs write 1e3
        return int(value)
    return default if value is None else as_integer(name, value)


def power_of_two_near(size: float) -> float:
    """Dividing by it changes no digit, and brings `size` to about 1. It is 1 for 0."""
    return 2.0 ** min(1023, max(-1000, math.frexp(size)[1]))


def times(vector: Array, factor: float, dtype: np.dtype) -> Array:
    """The factor may lie outside the range of single precision."""
    return (vector.astype(wide_dtype(dtype), copy=False) * factor).astype(dtype, copy=False)


@functools.cache
def plan_noise(real: np.dtype) -> Kernel:
    file = "sparse/linalg/_problem/kernels/noise.cu"
    return Kernel.of(f"noise_{real.name}", file, threads=_THREADS, Real=real)


def noise(place: Place, rng: np.random.Generator, size: int, dtype: np.dtype) -> Array:
    """Every card draws the same numbers from one `rng`."""
    real, count = np.finfo(dtype).dtype, size * (1 + (dtype.kind == "c"))
    if not isinstance(place, Executor):
        return (rng.random(count, real) - 0.5).view(dtype)
    vector, seed = place.empty(size, dtype), int(rng.integers(2**63))
    place.launch(plan_noise(real), ceil_div(count, _THREADS), vector, count, seed)
    return vector


def inner(place: Place, a: Array, b: Array) -> complex:
    """`vdot(a, b)`, without BLAS."""
    return reduced(place, a.conj().astype(wide_dtype(a.dtype)) * b, None, np.add).item()


def host_dot(a: np.ndarray, b: np.ndarray) -> Any:
    """`vdot(a, b)` in double precision, as a Python number that is real if they are."""
    wide = wide_dtype(a.dtype)
    return np.vdot(a.astype(wide, copy=False), b.astype(wide, copy=False)).item()


@functools.cache
def plan_squares(real: np.dtype, wave: int) -> Kernel:
    file, name = "sparse/linalg/_problem/kernels/squares.cu", f"squares_{real.name}"
    lds_bytes = 8 * _THREADS // wave
    return Kernel.of(name, file, threads=_THREADS, lds_bytes=lds_bytes, WAVE=wave, Real=real)


def _squares(place: Place, parts: Array, scale: float) -> float:
    with np.errstate(over="ignore"):
        if not isinstance(place, Executor):
            return float(np.square(np.float64(scale) * parts).sum())
        blocks = min(ceil_div(parts.size, 8 * _THREADS), 4 * place.target.compute_units)
        kernel, shares = plan_squares(parts.dtype, place.target.wave), place.empty(blocks, float)
        place.launch(kernel, blocks, parts, parts.size, np.float64(scale), shares)
        return float(place.download(shares).sum())


def norm_of(vector: Array) -> float:
    """Without BLAS."""
    place, dtype = locate("vector", vector)[0], np.promote_types(vector.dtype, np.float32)
    parts = place.xp.ascontiguousarray(vector, dtype)
    parts = parts.view(dtype.char.lower()) if dtype.kind == "c" else parts
    norm = math.sqrt(_squares(place, parts, 1.0))
    if 1e-140 < norm < math.inf or math.isnan(norm):
        return norm
    scale = 2.0**600 if norm < 1 else 2.0**-600  # no square then overflows or vanishes
    return math.sqrt(_squares(place, parts, scale)) / scale
