"""Eigenvalues of Hermitian operators, and singular values."""

import warnings
from typing import Any

import numpy as np

from rocmini.runtime.executor import Array, ArrayLike
from rocmini.runtime.integers import as_real

from ._problem.actions import SolveContext
from ._problem.operands import OperatorLike, checked_operator
from ._spectra.arguments import (
    all_eigenvalues,
    as_columns,
    check_choice,
    checked_companions,
    eigen_settings,
    no_convergence,
    positive_count,
    problem_dtype,
    wanted_values,
)
from ._spectra.drivers import EigenResult, eigenpairs, singular_triplets, solve_accurately
from ._spectra.transforms import MODES


def eigsh(
    A: OperatorLike,
    k: int = 6,
    M: OperatorLike | None = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: ArrayLike | None = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: OperatorLike | None = None,
    OPinv: OperatorLike | None = None,
    mode: str = "normal",
    rng: int | np.random.Generator | None = None,
) -> Any:
    """Some eigenvalues of ``A @ v = w * M @ v``, for a Hermitian A, by thick-restart Lanczos.

    It synchronizes once in each restart. A single-precision problem is solved in double precision
    if an eigenvalue would have fewer than three correct digits.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Square.
    k : int
        The number of eigenvalues; less than the number of rows.
    M : like A, optional
        Positive definite; with `sigma` it may be semidefinite. The default is the identity.
    sigma : float, optional
        Finds the eigenvalues near this by shift-invert, with ``splu(A - sigma * M)``. `which` then
        refers to the transformed eigenvalues: in the normal mode, ``1 / (w - sigma)``.
    which : {"LM", "SM", "LA", "SA", "BE"}
        The largest or smallest, in magnitude or algebraically, or half from each end.
    v0 : array_like, optional
        The starting vector. A random one then checks for eigenvectors that it is orthogonal to.
    ncv : int, optional
        The size of the basis. The default is ``max(2 * k, k + 24)``, and the minimum ``k + 6``.
    maxiter : int, optional
        The limit on restarts, and again on each check for missed values. The default is ``10 * n``.
    tol : float
        The relative accuracy; 0 means machine precision. Without `sigma`, no eigenvalue is more
        accurate than about ``eps * norm(A, 2)``.
    return_eigenvectors : bool
        Whether to return v.
    Minv, OPinv : like A, optional
        The inverse of M, or with `sigma` of ``A - sigma * M``. Without it, matrices are factorised
        on the host, and operators are inverted by `gmres`.
    mode : {"normal", "buckling", "cayley"}
        With `sigma`, the transformed values are ``1``, ``w`` or ``w + sigma``, over ``w - sigma``.
    rng : int or numpy.random.Generator, optional
        The source of the starting vectors. By default every call uses the same ones.

    Returns
    -------
    w : array
        The eigenvalues in ascending order, with their multiplicities, on the device of `v0` or A.
    v : array
        The eigenvectors, as columns.

    Raises
    ------
    scipy.sparse.linalg.ArpackNoConvergence
        If `maxiter` is reached. It holds the eigenpairs that did converge, and as ``estimates``
        the unconverged result.

    Warns
    -----
    RuntimeWarning
        If A proves not to be Hermitian, an inverse does not match it, or the rounding errors of
        its large entries hide the wanted eigenvalues.

    References
    ----------
    Yamazaki, Bai, Simon, Wang and Wu, "Adaptive projection subspace dimension for the
    thick-restart Lanczos method".

    Examples
    --------
    >>> A = sparse.diags_array(cp.arange(1.0, 51.0))
    >>> print(sparse.linalg.eigsh(A, k=3, sigma=20.2)[0].round(6))
    [19. 20. 21.]
    """
    A, k = checked_operator("A", A), positive_count("k", k)
    others = checked_companions(A, M, Minv, OPinv, sigma)
    check_choice("which", which, ("LM", "SM", "LA", "SA", "BE"))
    check_choice("mode", mode, MODES)
    context, n = SolveContext.of(A, "v0", v0), A.shape[0]
    sigma = None if sigma is None else as_real("sigma", sigma)
    if sigma == 0 and mode != "normal":
        raise ValueError(f"sigma must not be 0 in the {mode} mode")
    with context.backend.scope():
        if k >= n:
            return all_eigenvalues(context, "eigsh", A, others.get("M"), return_eigenvectors)
        action, given = context.action("A", A), {x: context.action(x, B) for x, B in others.items()}
        dtype = problem_dtype(v0, A, others.get("M"))
        wanted = wanted_values(which, k, tol, maxiter, n)._replace(is_graded=sigma is not None)
        settings = eigen_settings(context, action, dtype, k, ncv, wanted, v0, rng)
        inverse = given.get("Minv") or given.get("OPinv")
        problem = action, given.get("M"), inverse, sigma, mode
        actions = action, *given.values()
        found = solve_accurately(lambda s: eigenpairs(s, *problem), settings, *actions)
        values = _real(context, found.values, dtype)
        if found.is_complete and not return_eigenvectors:
            return _warn_and_return(found, values)
        vectors = as_columns(context, found.vectors[0](), dtype)
        if not found.is_complete:
            estimates = (values, vectors) if return_eigenvectors else values
            raise no_convergence(context, settings, found, values, vectors, estimates)
        return _warn_and_return(found, (values, vectors))


def svds(
    A: OperatorLike,
    k: int = 6,
    ncv: int | None = None,
    tol: float = 0,
    which: str = "LM",
    v0: ArrayLike | None = None,
    maxiter: int | None = None,
    return_singular_vectors: bool | str = True,
    solver: str = "arpack",
    rng: int | np.random.Generator | None = None,
    options: dict[str, Any] | None = None,
    *,
    random_state: int | np.random.RandomState | None = None,
) -> Any:
    """Some singular values of A, by thick-restart Lanczos bidiagonalisation.

    It synchronizes once in each restart. Single precision is treated as in `eigsh`.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Of any shape. An operator needs ``rmatvec``.
    k : int
        The number of singular values; less than ``min(A.shape)``, or with "propack" up to that.
    ncv, tol, maxiter, rng
        As for `eigsh`.
    which : {"LM", "SM"}
        The largest or the smallest.
    v0 : array_like, optional
        The starting vector, of length ``min(A.shape)``.
    return_singular_vectors : bool or {"u", "vh"}
        Which vectors to compute. The others are None.
    solver : {"arpack", "propack", "lobpcg"}
        All three run the same method.
    options : dict, optional
        Ignored, as in SciPy.
    random_state : int or numpy.random.RandomState, optional
        The older name of `rng`.

    Returns
    -------
    u, s, vh : array
        On the device of `v0` or A, with s in ascending order; s alone if no vectors are wanted.

    Raises
    ------
    scipy.sparse.linalg.ArpackNoConvergence
        If `maxiter` is reached, as in `eigsh`.

    Warns
    -----
    RuntimeWarning
        If the rounding errors of A's large entries hide the wanted singular values.

    References
    ----------
    Baglama and Reichel, "Augmented implicitly restarted Lanczos bidiagonalization methods",
    SIAM J. Sci. Comput. 27, 2005.

    Examples
    --------
    >>> A = sparse.diags_array(cp.arange(1.0, 41.0), shape=(50, 40))
    >>> print(sparse.linalg.svds(A, k=2, return_singular_vectors=False).round(6))
    [39. 40.]
    """
    A, sides = checked_operator("A", A), return_singular_vectors
    context = SolveContext.of(A, "v0", v0)
    which, solver, k = str(which).upper(), str(solver).lower(), positive_count("k", k)
    check_choice("which", which, ("LM", "SM"))
    check_choice("solver", solver, ("arpack", "propack", "lobpcg"))
    check_choice("return_singular_vectors", sides, (True, False, "u", "vh"))
    if rng is not None and random_state is not None:
        raise TypeError("random_state is the older name of rng; got both")
    if k >= min(A.shape) + (solver == "propack"):
        raise ValueError(f"k must be less than min(A.shape), for A of shape {A.shape}; got {k}")
    with context.backend.scope():
        action, is_wide, dtype = (
            context.action("A", A),
            A.shape[0] < A.shape[1],
            problem_dtype(v0, A),
        )
        action = action.adjoint() if is_wide else action
        if solver == "propack" and v0 is not None and A.shape[0] > A.shape[1]:
            left = context.vector("v0", v0, dtype, action, A.shape[0])
            v0 = context.to_caller(action.adjoint()(left))
        wanted = wanted_values("LA" if which == "LM" else "SA", k, tol, maxiter, min(A.shape))
        seed = rng if random_state is None else random_state
        settings = eigen_settings(context, action, dtype, k, ncv, wanted, v0, seed)
        is_sm = which == "SM"
        found = solve_accurately(lambda s: singular_triplets(s, action, is_sm), settings, action)
        result = values = _real(context, found.values, dtype)
        if sides:
            right, left = found.vectors[:: -1 if is_wide else 1]
            u = None if sides == "vh" else as_columns(context, left(), dtype)
            vh = None if sides == "u" else as_columns(context, right().conj(), dtype).T
            result = u, values, vh
        if not found.is_complete:
            vectors = as_columns(context, found.vectors[0](), dtype)
            raise no_convergence(context, settings, found, values**2, vectors, result)
        return _warn_and_return(found, result)


def _warn_and_return(found: EigenResult, result: Any) -> Any:
    if found.warning:
        warnings.warn(found.warning, RuntimeWarning, 3)
    return result


def _real(context: SolveContext, values: np.ndarray, dtype: np.dtype) -> Array:
    return context.caller.upload(values.astype(np.finfo(dtype).dtype))
