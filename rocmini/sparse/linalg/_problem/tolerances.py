"""A solver's tolerances, and the norm that is held against them."""

import math
import numbers
from typing import Any

import numpy as np

from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import as_real
from rocmini.sparse._primitives.segments import reduced

DEFAULT_RTOL = 1e-5


def tolerance(name: str, value: Any) -> float:
    value = as_real(name, value) if getattr(value, "shape", None) == () else value
    if not (isinstance(value, numbers.Real) and float(value) >= 0):
        raise ValueError(f"{name} must be a real number that is not negative; got {value!r}")
    return float(value)


def relative_tolerance(rtol: Any, tol: Any) -> float:
    if tol is not None and rtol not in (DEFAULT_RTOL, tol):
        raise TypeError(f"tol is another name for rtol; got both tol={tol} and rtol={rtol}")
    return tolerance("rtol", rtol) if tol is None else tolerance("tol", tol)


def norm_of(vector: Array) -> float:
    """Without BLAS."""
    place, sizes = locate("vector", vector)[0], abs(vector).astype(float, copy=False).ravel()

    def folded(values: Array, fold: Any = np.add) -> float:
        return reduced(place, values, None, fold).item()

    with np.errstate(over="ignore"):
        norm = math.sqrt(folded(sizes * sizes))
    if 1e-150 < norm < 1e150 or not 0 < (largest := folded(sizes, np.maximum)) < math.inf:
        return norm
    return largest * math.sqrt(folded((sizes / largest) ** 2))
