"""The arguments and results that `eigs`, `eigsh` and `svds` have in common."""

import warnings
from typing import Any

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.executor import Array
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import as_integer
from rocmini.runtime.locating import locate
from rocmini.sparse.linalg._problem.actions import Action, SolveContext
from rocmini.sparse.linalg._problem.operands import (
    check_square,
    checked_operator,
    complex_if_needed,
    solver_dtype,
)
from rocmini.sparse.linalg._problem.tolerances import max_iterations, tolerance

from .drivers import EigenResult, EigenSettings
from .lanczos import arpack_error
from .thick_restart import Wanted


def checked_companions(A: Any, M: Any, Minv: Any, OPinv: Any, sigma: Any) -> dict[str, Any]:
    """Those of the three operators that are given, by name."""
    named = {"M": M, "Minv": Minv, "OPinv": OPinv}
    others = {name: checked_operator(name, B) for name, B in named.items() if B is not None}
    check_square(A)
    for name, other in others.items():
        if tuple(other.shape) != tuple(A.shape):
            raise ValueError(f"wrong {name} dimensions {other.shape}, should be {A.shape}")
    if OPinv is not None and sigma is None:
        raise ValueError("OPinv should not be specified with sigma = None.")
    if Minv is not None and (M is None or sigma is not None):
        raise ValueError("Minv should not be specified with M = None, or with a sigma.")
    return others


def no_convergence(
    context: SolveContext,
    settings: EigenSettings,
    found: EigenResult,
    values: Array,
    vectors: Array,
    estimates: Any,
) -> Exception:
    kept = np.flatnonzero(found.has_converged)
    message = (
        f"No convergence ({settings.wanted.max_restarts} iterations, {len(kept)}/{settings.k} "
        f"eigenvectors converged{', but better ones may be left' * (len(kept) == settings.k)})"
    )
    message += f": {found.warning}" if found.warning else ""
    kept = context.caller.upload(kept)
    error = scipy.sparse.linalg.ArpackNoConvergence(message, values[kept], vectors[:, kept])
    error.estimates = estimates
    return error


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def positive_count(name: str, value: Any) -> int:
    """A positive integer. SciPy also accepts a float with an integer value."""
    is_whole = isinstance(value, float) and value.is_integer()
    if (count := int(value) if is_whole else as_integer(name, value)) <= 0:
        raise ValueError(f"{name} must be greater than 0; got {value}")
    return count


def problem_dtype(v0: Any, *operators: Any) -> np.dtype:
    dtype = solver_dtype(*(getattr(A, "dtype", None) for A in operators))
    return complex_if_needed(dtype, "v0", v0)


def wanted_values(which: str, k: int, tol: Any, maxiter: Any, n: int) -> Wanted:
    restarts = positive_count("maxiter", max_iterations("maxiter", maxiter, 10 * n))
    return Wanted.of(which, k, tolerance("tol", tol), restarts)


def eigen_settings(
    context: SolveContext,
    A: Action,
    dtype: np.dtype,
    k: int,
    ncv: Any,
    wanted: Wanted,
    v0: Any,
    rng: Any,
) -> EigenSettings:
    start = None if v0 is None else context.vector("v0", v0, dtype, A, A.shape[1])
    if start is not None and not 0 < norm2(start) < np.inf:
        raise arpack_error("the starting vector v0 is zero, or is not finite")
    ncv, rng = None if ncv is None else positive_count("ncv", ncv), np.random.default_rng(rng or 0)
    return EigenSettings(context.backend, dtype, k, ncv, wanted, start, rng)


def as_columns(context: SolveContext, rows: Array, dtype: np.dtype) -> Array:
    return context.to_caller(rows.astype(dtype, copy=False)).T


def all_eigenvalues(context: SolveContext, name: str, A: Any, M: Any, with_vectors: bool) -> Any:
    """The fallback for a k that is too large. As in SciPy, it accepts only dense arrays."""
    limit, solve = ("N", scipy.linalg.eigh) if name == "eigsh" else ("N - 1", scipy.linalg.eig)
    message = f"k >= {limit} for an N * N matrix, so {name} tries a dense solver"
    warnings.warn(message, RuntimeWarning, 3)
    if any(hasattr(given, "matvec") or hasattr(given, "tocsr") for given in (A, M)):
        most = A.shape[0] - (name == "eigs")
        raise TypeError(f"k must be less than {most}, unless A and M are dense arrays")
    dense = (B if B is None else locate("A", B)[0].download(B) for B in (A, M))
    values, vectors = map(context.caller.upload, solve(*dense))
    return (values, vectors) if with_vectors else values
