"""Extreme eigenvalues by a preconditioned block method."""

import math
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from rocmini.runtime.executor import Array, ArrayLike
from rocmini.runtime.integers import as_real
from rocmini.runtime.locating import locate

from ._problem.actions import SolveContext
from ._problem.operands import OperatorLike, checked_operator
from ._problem.scaling import operator_scale
from ._problem.tolerances import max_iterations
from ._spectra.arguments import problem_dtype
from ._spectra.block_search import extreme_pairs
from ._spectra.subspace import Pencil

_DEFAULT_ITERATIONS = 20


def lobpcg(
    A: OperatorLike | Callable[[Array], Array],
    X: ArrayLike,
    B: OperatorLike | Callable[[Array], Array] | None = None,
    M: OperatorLike | Callable[[Array], Array] | None = None,
    Y: ArrayLike | None = None,
    tol: float | None = None,
    maxiter: int | None = None,
    largest: bool = True,
    verbosityLevel: int = 0,
    retLambdaHistory: bool = False,
    retResidualNormsHistory: bool = False,
    restartControl: int = 20,
) -> Any:
    """Extreme eigenvalues of ``A @ v = w * B @ v``, for a Hermitian A, by LOBPCG.

    After convergence, a run from a random vector checks for eigenvectors that X is orthogonal to.
    It synchronizes in every iteration.

    Parameters
    ----------
    A : Operator, sparse matrix, array_like or function of a block
        Square.
    X : array_like
        The initial guess for each eigenvector, as columns. Random ones replace any that depend on
        the others.
    B, M : like A, optional
        A positive definite mass matrix, and a preconditioner such as ``amg(A)``.
    Y : array_like, optional
        Constraints: columns that the eigenvectors are kept B-orthogonal to.
    tol : float, optional
        The tolerance on each residual's norm. The default is ``n * sqrt(eps)``, or 1% of the
        largest eigenvalue found if that is less.
    maxiter : int, optional
        The default is 20. As in SciPy, one more iteration than this may be taken.
    largest : bool
        Whether to find the largest, or the smallest.
    verbosityLevel : int
        If positive, each iteration's eigenvalues and residuals are printed.
    retLambdaHistory, retResidualNormsHistory : bool
        Whether to return lists of those too.
    restartControl : int
        Ignored, since the basis stays orthonormal and needs no restart.

    Returns
    -------
    w : array
        The eigenvalues from the most extreme inwards, on X's device.
    v : array
        The B-orthonormal eigenvectors, as columns. Any histories follow.

    Warns
    -----
    UserWarning
        If the eigenvalues have not converged, or more extreme ones could not be ruled out.

    References
    ----------
    Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block preconditioned
    conjugate gradient method", SIAM J. Sci. Comput., 2001.

    Examples
    --------
    >>> A = sparse.diags_array(cp.arange(1.0, 51.0))
    >>> X = cp.cos(cp.arange(100.0)).reshape(50, 2)
    >>> print(sparse.linalg.lobpcg(A, X, tol=1e-6, maxiter=99)[0].round(6))
    [50. 49.]
    """
    blocks = {
        name: locate(name, block)[1] for name, block in (("X", X), ("Y", Y)) if block is not None
    }
    n, k, constraints = _checked_sizes(**blocks)
    named = {"A": A, "B": B, "M": M}
    operators = {name: _operator(name, op, n) for name, op in named.items() if op is not None}
    tol = None if tol is None or as_real("tol", tol) <= 0 else float(tol)
    if tol is not None and math.isnan(tol):
        raise ValueError("tol must be a number; got nan")
    steps = max_iterations("maxiter", maxiter, _DEFAULT_ITERATIONS) + 1
    dtype = problem_dtype(None, operators["A"], operators.get("B"), *blocks.values())
    context = SolveContext.of(operators["A"], "X", blocks["X"])
    history: list[tuple[np.ndarray, np.ndarray]] = []

    def report(values: np.ndarray, norms: np.ndarray) -> None:
        if verbosityLevel > 0:
            print(f"iteration {len(history)}: eigenvalues {values}, residual norms {norms}")
        history.append((values, norms))

    def for_caller(values: np.ndarray) -> Array:
        return context.caller.upload(values.astype(np.finfo(dtype).dtype))

    with context.backend.scope():
        actions = {name: context.action(name, operator) for name, operator in operators.items()}
        start = context.copy_in("X", blocks["X"], dtype).T
        fixed = context.copy_in("Y", blocks["Y"], dtype).T if constraints else start[:0]
        values, vectors, warning = np.zeros(0), start, None
        if k:
            if math.isnan(scale := operator_scale(actions["A"], dtype)):
                raise ValueError("a product with A has NaN or infinity")
            sign = -1 if largest else 1
            pencil = Pencil(actions["A"], actions.get("B"), actions.get("M"), sign, scale)
            values, vectors, warning = extreme_pairs(pencil, fixed, start, tol, steps, report)
        result = [for_caller(values), context.to_caller(vectors.copy()).T]
        for at, is_wanted in enumerate((retLambdaHistory, retResidualNormsHistory)):
            if is_wanted:
                result.append(list(for_caller(np.array([entry[at] for entry in history]))))
    if warning:
        warnings.warn(warning, UserWarning, 2)
    return tuple(result)


def _checked_sizes(X: Array, Y: Array | None = None) -> tuple[int, int, int]:
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, with a column for each eigenvector; got shape {X.shape}")
    (n, k), constraints = X.shape, 0 if Y is None else Y.shape[-1] if Y.ndim else 1
    if Y is not None and Y.shape != (n, constraints):
        raise ValueError(f"Y must be 2-D, with the {n} rows of X; got shape {Y.shape}")
    if k + constraints > n:
        raise ValueError(f"X and Y have {k + constraints} columns, which is more than the {n} rows")
    return n, k, constraints


def _operator(name: str, given: Any, n: int) -> Any:
    if callable(given) and not hasattr(given, "matvec"):
        return SimpleNamespace(shape=(n, n), matvec=lambda x: given(x[:, None]), matmat=given)
    if tuple((operator := checked_operator(name, given)).shape) != (n, n):
        raise ValueError(f"{name} has shape {operator.shape}, but X has {n} rows")
    return operator
