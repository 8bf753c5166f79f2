"""A solver's tolerances, and the norm that is held against them."""

import math
import numbers
from typing import Any

import numpy as np

from rocmini.runtime.executor import Array

DEFAULT_RTOL = 1e-5


def tolerance(name: str, value: Any) -> float:
    is_real = isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()
    if not (is_real and value >= 0):
        raise ValueError(f"{name} must be a real number that is not negative; got {value!r}")
    return float(value)


def relative_tolerance(rtol: Any, tol: Any) -> float:
    if tol is not None and rtol not in (DEFAULT_RTOL, tol):
        raise TypeError(f"tol is another name for rtol; got both tol={tol} and rtol={rtol}")
    return tolerance("rtol", rtol) if tol is None else tolerance("tol", tol)


def norm_of(vector: Array) -> float:
    """Without BLAS."""
    sizes = abs(vector).astype(float, copy=False)
    with np.errstate(over="ignore"):
        norm = math.sqrt((sizes * sizes).sum())
    if (
        1e-150 < norm < 1e150
        or not 0 < (largest := float(sizes.max()) if sizes.size else 0) < math.inf
    ):
        return norm
    return largest * math.sqrt(((sizes / largest) ** 2).sum())
