"""Scales vectors and operators by powers of two, against overflow and underflow."""

import math

import numpy as np

from rocmini.primitives.map import Map
from rocmini.primitives.random import uniform_random
from rocmini.primitives.reductions import norm2, real_parts
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.locating import locate

from .actions import Action

SCALE = Map("scale_vector", "N item, float64 factor", "R scaled", "scaled = R(item * factor)")


def power_of_two_near(size: float) -> float:
    """A divisor that brings `size` to about 1 with no rounding error. It is 1 for 0."""
    return 2.0 ** min(1023, max(-1000, math.frexp(size)[1]))


def scale_by(vector: Array, factor: float, dtype: np.dtype) -> Array:
    """`vector * factor` as `dtype`, even if the factor is outside single precision's range."""
    backend, is_plain = locate("x", vector)[0], vector.ndim == 1 and vector.flags.c_contiguous
    if isinstance(backend, Executor) and is_plain and vector.dtype.kind == dtype.kind:
        scaled = backend.empty(vector.size, dtype)
        SCALE(backend, real_parts(vector), np.float64(factor), real_parts(scaled))
        return scaled
    return (vector.astype(wide_dtype(dtype), copy=False) * factor).astype(dtype, copy=False)


def operator_scale(action: Action | None, dtype: np.dtype) -> float:
    """A power of two that brings the operator's norm to about 1, or NaN if that is not finite."""
    if action is None:
        return 1.0
    probe = uniform_random(action.backend, np.random.default_rng(0), action.shape[1], dtype)
    probe = scale_by(probe, 1 / power_of_two_near(norm2(probe)), dtype)
    with np.errstate(all="ignore"):
        norm = norm2(action(probe))
    return 1 / power_of_two_near(norm) if math.isfinite(norm) else math.nan


def scaled_operator(action: Action, scale: float) -> Action:
    """`scale * action`. The root of the scale is applied first, to keep the product in range."""
    root = power_of_two_near(math.sqrt(scale))

    def product(factor: Action, x: Array) -> Array:
        return scale_by(factor(scale_by(x, root, x.dtype)), scale / root, x.dtype)

    matvec, rmatvec = lambda x: product(action, x), lambda x: product(action.adjoint(), x)
    return action.with_products(action.name, matvec=matvec, rmatvec=rmatvec)
