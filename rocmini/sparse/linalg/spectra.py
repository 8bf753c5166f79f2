"""Eigenvalues and singular values."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.arrays import readable
from rocmini.runtime.executor import HOST, Array, ArrayLike
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import as_integer, as_real
from rocmini.runtime.locating import is_scipy_sparse, locate, require_same_device
from rocmini.runtime.replacing import original_of
from rocmini.sparse._matrix.matrix import SparseMatrix
from rocmini.sparse._spmv.operator import NativeOperator

from ._problem.actions import Action, SolveContext
from ._problem.operands import (
    OperatorLike,
    check_device_of,
    check_square,
    checked_operator,
    complex_if_needed,
    solver_dtype,
)
from ._problem.tolerances import max_iterations, tolerance
from ._spectra.drivers import (
    EigenResult,
    EigenSettings,
    eigenpairs,
    singular_triplets,
    solve_accurately,
)
from ._spectra.lanczos import arpack_error
from ._spectra.lobpcg_checks import LobpcgProblem, checked_lobpcg
from ._spectra.thick_restart import Wanted
from ._spectra.transforms import MODES
from .interface import linalg_module, to_library_operator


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
    A, k = checked_operator("A", A), _count("k", k)
    named = {"M": M, "Minv": Minv, "OPinv": OPinv}
    others = {name: checked_operator(name, B) for name, B in named.items() if B is not None}
    check_square(A)
    for name, other in others.items():
        if tuple(other.shape) != tuple(A.shape):
            raise ValueError(f"wrong {name} dimensions {other.shape}, should be {A.shape}")
    _check_choice("which", which, ("LM", "SM", "LA", "SA", "BE"))
    _check_choice("mode", mode, MODES)
    if OPinv is not None and sigma is None:
        raise ValueError("OPinv should not be specified with sigma = None.")
    if Minv is not None and (M is None or sigma is not None):
        raise ValueError("Minv should not be specified with M = None, or with a sigma.")
    context, n = SolveContext.of(A, "v0", v0), A.shape[0]
    sigma = None if sigma is None else as_real("sigma", sigma)
    if sigma == 0 and mode != "normal":
        raise ValueError(f"sigma must not be 0 in the {mode} mode")
    with context.backend.scope():
        if k >= n:
            return _all_eigenvalues(context, A, others.get("M"), return_eigenvectors)
        action, given = context.action("A", A), {x: context.action(x, B) for x, B in others.items()}
        dtype = _dtype(v0, A, others.get("M"))
        wanted = _wanted(which, k, tol, maxiter, n)._replace(is_graded=sigma is not None)
        settings = _settings(context, action, dtype, k, ncv, wanted, v0, rng)
        inverse = given.get("Minv") or given.get("OPinv")
        problem = action, given.get("M"), inverse, sigma, mode
        actions = action, *given.values()
        found = solve_accurately(lambda s: eigenpairs(s, *problem), settings, *actions)
        values = _real(context, found.values, dtype)
        if found.is_complete and not return_eigenvectors:
            return _warn_and_return(found, values)
        vectors = _columns(context, found.vectors[0](), dtype)
        if not found.is_complete:
            estimates = (values, vectors) if return_eigenvectors else values
            raise _no_convergence(context, settings, found, values, vectors, estimates)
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
    which, solver, k = str(which).upper(), str(solver).lower(), _count("k", k)
    _check_choice("which", which, ("LM", "SM"))
    _check_choice("solver", solver, ("arpack", "propack", "lobpcg"))
    _check_choice("return_singular_vectors", sides, (True, False, "u", "vh"))
    if rng is not None and random_state is not None:
        raise TypeError("random_state is the older name of rng; got both")
    if k >= min(A.shape) + (solver == "propack"):
        raise ValueError(f"k must be less than min(A.shape), for A of shape {A.shape}; got {k}")
    with context.backend.scope():
        action, is_wide, dtype = context.action("A", A), A.shape[0] < A.shape[1], _dtype(v0, A)
        action = action.adjoint() if is_wide else action
        if solver == "propack" and v0 is not None and A.shape[0] > A.shape[1]:
            left = context.vector("v0", v0, dtype, action, A.shape[0])
            v0 = context.to_caller(action.adjoint()(left))
        wanted = _wanted("LA" if which == "LM" else "SA", k, tol, maxiter, min(A.shape))
        seed = rng if random_state is None else random_state
        settings = _settings(context, action, dtype, k, ncv, wanted, v0, seed)
        is_sm = which == "SM"
        found = solve_accurately(lambda s: singular_triplets(s, action, is_sm), settings, action)
        result = values = _real(context, found.values, dtype)
        if sides:
            right, left = found.vectors[:: -1 if is_wide else 1]
            u = None if sides == "vh" else _columns(context, left(), dtype)
            vh = None if sides == "u" else _columns(context, right().conj(), dtype).T
            result = u, values, vh
        if not found.is_complete:
            vectors = _columns(context, found.vectors[0](), dtype)
            raise _no_convergence(context, settings, found, values**2, vectors, result)
        return _warn_and_return(found, result)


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
    """Extreme eigenvalues of a Hermitian A by LOBPCG, as ``scipy.sparse.linalg.lobpcg``.

    CuPy's routine runs on the GPU, with the vendor's libraries, and SciPy's on the host. After
    convergence, a run from a random vector checks for eigenvectors that X is orthogonal to. It
    synchronizes at every iteration.

    Parameters
    ----------
    A : Operator, sparse matrix, array_like or function of a block
        Square.
    X : array_like
        The initial guess for each eigenvector, as columns.
    B, M : like A, optional
        The mass matrix of a generalised problem, and a preconditioner.
    Y : array_like, optional
        Constraints: columns that the eigenvectors are kept orthogonal to.
    tol : float, optional
        The tolerance on each residual's norm.
    maxiter : int, optional
        The default is 20.
    largest : bool
        Whether to find the largest, or the smallest.
    verbosityLevel : int
        How much to print.
    retLambdaHistory, retResidualNormsHistory : bool
        Whether to return these too.
    restartControl : int
        As in SciPy, on the host only.

    Returns
    -------
    w : array
        The eigenvalues, on X's device.
    v : array
        The eigenvectors, as columns. Any histories follow.

    Warns
    -----
    UserWarning
        If the eigenvalues have not converged, or more extreme ones could not be ruled out.

    References
    ----------
    Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block preconditioned
    conjugate gradient method", SIAM J. Sci. Comput., 2001.
    """
    backend, X = locate("X", X)
    if backend.on_gpu and restartControl != 20:
        raise NotImplementedError(
            "CuPy's lobpcg does not support this value of restartControl; for SciPy's, pass a "
            "NumPy X"
        )

    def check(name: str, given: Any) -> Any:
        if callable(given) and not hasattr(given, "shape"):
            kind, shape = linalg_module(backend.on_gpu).LinearOperator, (len(X), len(X))
            return kind(shape, lambda x: given(x.reshape(-1, 1)), matmat=given, dtype=X.dtype)
        check_device_of(name, operator := checked_operator(name, given), "X", backend.on_gpu)
        if isinstance(operator, NativeOperator) and operator._backend() is HOST:
            stored = operator._on_host()  # which SciPy can factorise
            return stored if is_scipy_sparse(stored) else operator
        return operator._frozen() if isinstance(operator, SparseMatrix) else operator

    operators = {k: check(k, v) for k, v in {"A": A, "B": B, "M": M}.items() if v is not None}
    blocks = {"X": X} | ({} if Y is None else {"Y": require_same_device(backend, "X", "Y", Y)})
    # CuPy casts the blocks to A's dtype, even if that loses precision. Both libraries modify them.
    dtypes = [block.dtype for block in blocks.values()]
    dtype = solver_dtype(getattr(operators["A"], "dtype", None), *dtypes)
    with backend.scope():
        for name, block in blocks.items():
            blocks[name] = readable(backend, block).astype(dtype if backend.on_gpu else block.dtype)
        ops = {k: to_library_operator(v, backend.on_gpu, dtype) for k, v in operators.items()}
        routine = original_of(linalg_module(backend.on_gpu).lobpcg)
        result, warning = checked_lobpcg(
            LobpcgProblem(routine, ops["A"], ops.get("B"), ops.get("M"), blocks.get("Y"), largest),
            blocks["X"],
            tol,
            maxiter,
            verbosityLevel=verbosityLevel,
            retLambdaHistory=retLambdaHistory,
            retResidualNormsHistory=retResidualNormsHistory,
            **({} if backend.on_gpu else {"restartControl": restartControl}),
        )
    if warning:
        warnings.warn(warning, UserWarning, 2)
    return result


def _warn_and_return(found: EigenResult, result: Any) -> Any:
    if found.warning:
        warnings.warn(found.warning, RuntimeWarning, 3)
    return result


def _no_convergence(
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
    kept = context.caller.upload(kept)
    error = scipy.sparse.linalg.ArpackNoConvergence(message, values[kept], vectors[:, kept])
    error.estimates = estimates
    return error


def _check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def _count(name: str, value: Any) -> int:
    """A positive integer. SciPy also accepts a float with an integer value."""
    is_whole = isinstance(value, float) and value.is_integer()
    if (count := int(value) if is_whole else as_integer(name, value)) <= 0:
        raise ValueError(f"{name} must be greater than 0; got {value}")
    return count


def _dtype(v0: Any, *operators: Any) -> np.dtype:
    dtype = solver_dtype(*(getattr(A, "dtype", None) for A in operators))
    return complex_if_needed(dtype, "v0", v0)


def _wanted(which: str, k: int, tol: Any, maxiter: Any, n: int) -> Wanted:
    restarts = _count("maxiter", max_iterations("maxiter", maxiter, 10 * n))
    return Wanted.of(which, k, tolerance("tol", tol), restarts)


def _settings(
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
    ncv, rng = None if ncv is None else _count("ncv", ncv), np.random.default_rng(rng or 0)
    return EigenSettings(context.backend, dtype, k, ncv, wanted, start, rng)


def _real(context: SolveContext, values: np.ndarray, dtype: np.dtype) -> Array:
    return context.caller.upload(values.astype(np.finfo(dtype).dtype))


def _columns(context: SolveContext, rows: Array, dtype: np.dtype) -> Array:
    return context.to_caller(rows.astype(dtype, copy=False)).T


def _all_eigenvalues(context: SolveContext, A: Any, M: Any, with_vectors: bool) -> Any:
    """The fallback for k >= n. As in SciPy, it accepts only dense arrays."""
    warnings.warn("k >= N for an N * N matrix, so eigsh tries a dense solver", RuntimeWarning, 3)
    if any(hasattr(given, "matvec") or hasattr(given, "tocsr") for given in (A, M)):
        raise TypeError(f"k must be less than {A.shape[0]}, unless A and M are dense arrays")
    dense = (B if B is None else locate("A", B)[0].download(B) for B in (A, M))
    values, vectors = map(context.caller.upload, scipy.linalg.eigh(*dense))
    return (values, vectors) if with_vectors else values
