"""The Krylov solvers that run on rocmini's own kernels."""

from collections.abc import Callable
from typing import Any

from rocmini.runtime.executor import Array, ArrayLike
from rocmini.runtime.integers import as_integer

from ._krylov.bicgstab import BICGSTAB
from ._krylov.cg import CG
from ._krylov.restarts import Callback, solve
from ._krylov.stages import Method
from ._problem.operands import OperatorLike, checked_operator
from ._problem.systems import settled, solving_place
from ._problem.tolerances import DEFAULT_RTOL, relative_tolerance, tolerance


def cg(
    A: OperatorLike,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = DEFAULT_RTOL,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callable[[Array], object] | None = None,
    tol: float | None = None,
) -> tuple[Array, int]:
    """Solve ``A @ x = b`` by conjugate gradients, for a Hermitian positive definite A.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Square.
    b : array_like
        Of shape ``(n,)`` or ``(n, 1)``.
    x0 : array_like or "Mb", optional
        The first guess, which lives where b does. The default is zero.
    rtol, atol : float
        The goal is ``norm(b - A @ x) <= max(rtol * norm(b), atol)``.
    maxiter : int, optional
        The most iterations. The default is ``10 * n``.
    M : Operator, sparse matrix or array_like, optional
        A preconditioner, close to the inverse of A. A diagonal sparse one costs no kernel.
    callback : callable, optional
        Called after each iteration with x, which the next iteration overwrites.
    tol : float, optional
        Another name for `rtol`.

    Returns
    -------
    x : array
        A new vector, where b is.
    info : int
        0 only if the true residual meets the goal. The iterations made, if `maxiter` or the
        precision ran out; -1 after NaN or overflow; -10 or -11 after a breakdown.

    Notes
    -----
    No argument is written. The host waits for the GPU every 4 to 32 iterations; with a `callback`,
    a dense array or an operator that is not rocmini's, for every one.

    Examples
    --------
    >>> A = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(3, 3))
    >>> x, info = sparse.linalg.cg(A, cp.ones(3))
    >>> print(x.round(6), info)
    [1.5 2.  1.5] 0
    """
    return _solve(CG, A, b, x0, relative_tolerance(rtol, tol), atol, maxiter, M, callback)


def bicgstab(
    A: OperatorLike,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = DEFAULT_RTOL,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callable[[Array], object] | None = None,
    tol: float | None = None,
) -> tuple[Array, int]:
    """Solve ``A @ x = b`` by stabilised biconjugate gradients, for any square A.

    Parameters
    ----------
    A, b, x0, rtol, atol, maxiter, M, callback, tol
        As for `cg`.

    Returns
    -------
    x : array
        A new vector, where b is.
    info : int
        As for `cg`.

    Notes
    -----
    No argument is written. The host waits for the GPU as often as in `cg`.

    Examples
    --------
    >>> A = sparse.csr_array([[2.0, 1.0], [0.0, 4.0]])
    >>> x, info = sparse.linalg.bicgstab(A, cp.asarray([4.0, 8.0]))
    >>> print(x.round(6), info)
    [1. 2.] 0
    """
    return _solve(BICGSTAB, A, b, x0, relative_tolerance(rtol, tol), atol, maxiter, M, callback)


def _solve(
    method: Method,
    A: Any,
    b: Any,
    x0: Any,
    rtol: float,
    atol: Any,
    maxiter: Any,
    M: Any,
    callback: Callback,
) -> tuple[Array, int]:
    atol, A = tolerance("atol", 0 if atol is None else atol), checked_operator("A", A)
    maxiter = 10 * A.shape[0] if maxiter is None else as_integer("maxiter", maxiter)
    place = solving_place(A, b)
    with place.scope():
        system, x = settled(place, A, b, x0, M)
        x, info = solve(method, system, x, rtol, atol, maxiter, callback)
        return system.A.to_caller(x), info
