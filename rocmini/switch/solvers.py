"""`cupyx.scipy.sparse.linalg`'s solvers, with CuPy's arguments and results, run by rocmini's."""

import functools
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.locating import is_cupy, locate
from rocmini.sparse import csgraph as graphs
from rocmini.sparse import linalg
from rocmini.sparse.engine import is_cupy_sparse
from rocmini.sparse.linalg.engine import (
    BICGSTAB,
    CG,
    CGS,
    MINRES,
    Method,
    Status,
    factorise,
    tolerance,
    warn_if_singular,
)
from rocmini.sparse.linalg.krylov import solve_with_method

from .bridge import for_solver, in_fortran_order

Callback = Callable[[Any], object] | None

_LIKE_CG = {method.name: method for method in (CG, CGS, BICGSTAB)}
_STEPS_PER_RESTART = 12  # roughly the minimum in eigsh and svds; CuPy's `maxiter` counts steps

# SciPy's factors cannot be pickled, so they stay off CuPy's object, which can.
_factors: weakref.WeakKeyDictionary[Any, linalg.SuperLU] = weakref.WeakKeyDictionary()


def _peer() -> Any:
    return gpu_module().peer("sparse.linalg")


def _operator(name: str, A: Any) -> Any:
    """rocmini's matrix if A is or wraps a sparse one, so that the solver need not synchronize."""
    if type(A) is _peer()._interface.MatrixLinearOperator:
        A = A.A
    A = for_solver(A) if is_cupy_sparse(A) else A if is_cupy(A) else _peer().aslinearoperator(A)
    if name == "A" and np.dtype(A.dtype).char not in "fdFD":
        raise TypeError(f"A must hold real or complex numbers; got the unsupported {A.dtype}")
    return A


def _on_gpu(name: str, array: Any, dtype: np.dtype) -> Array:
    """CuPy computes in the matrix's type."""
    if not is_cupy(array):
        raise TypeError(f"{name} must be a cupy.ndarray; got {type(array).__name__}")
    return array.astype(dtype, copy=False)


def _system(A: Any, b: Any, x0: Any, M: Any, callback: Callback) -> dict[str, Any]:
    A = _operator("A", A)
    return {
        "A": A,
        "b": _on_gpu("b", b, A.dtype),
        "x0": None if x0 is None else _on_gpu("x0", x0, A.dtype),
        "M": None if M is None else _operator("M", M),
        "callback": callback and (lambda x: callback(x.copy())),  # programs keep what they get
    }


def _max_steps(maxiter: Any, default: int) -> int:
    return default if maxiter is None else int(np.ceil(float(maxiter)))


def _as_cupy_reports(
    method: Method | None, maxiter: int, x: Array, info: int, is_rounding_limited: bool = False
) -> tuple[Array, int]:
    """Stagnation at the rounding floor is success. Programs detect failure by `info > 0`."""
    if is_rounding_limited:
        return x, 0
    if info == Status.NOT_FINITE:  # CuPy's x shows it, and few programs look at `info`
        x.fill(np.nan)
    is_cupys_too = info >= 0 or (method is BICGSTAB and info != Status.NOT_FINITE)
    return x, info if is_cupys_too else max(1, maxiter)


def like_cg(
    original: Any,
    A: Any,
    b: Array,
    x0: Array | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: Any = None,
    M: Any = None,
    callback: Callback = None,
) -> tuple[Array, int]:
    method, system = _LIKE_CG[original.__name__], _system(A, b, x0, M, callback)
    limit = _max_steps(maxiter, 10 * b.size)
    found = solve_with_method(
        method, **system, rtol=tolerance("rtol", rtol), atol=atol, maxiter=limit
    )
    return _as_cupy_reports(method, limit, *found)


def minres(
    A: Any,
    b: Array,
    x0: Array | None = None,
    shift: float = 0.0,
    tol: float = 1e-5,
    maxiter: Any = None,
    M: Any = None,
    callback: Callback = None,
    check: bool = False,
) -> tuple[Array, int]:
    system = _system(A, b, x0, M, callback)
    limit = _max_steps(maxiter, 5 * b.size)
    options: Any = {"rtol": tolerance("tol", tol), "atol": 0, "shift": shift, "check": check}
    x, info = _as_cupy_reports(
        MINRES, limit, *solve_with_method(MINRES, **system, **options, maxiter=limit)
    )
    return _to_double(x) if x.dtype.kind == "f" else x, info


def _to_double(x: Array) -> Array:
    return x.astype(np.promote_types(x.dtype, float), copy=False)


def gmres(
    A: Any,
    b: Array,
    x0: Array | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: Any = None,
    M: Any = None,
    callback: Callback = None,
    callback_type: str | None = None,
) -> tuple[Array, int]:
    """CuPy counts steps in whole cycles, and calls back once for each cycle."""
    if callback_type not in (None, "x", "pr_norm"):
        raise ValueError(f"Unknown callback_type {callback_type!r}: use 'x' or 'pr_norm'")
    system = _system(A, b, x0, M, callback)
    A, b = system["A"], system["b"].ravel()
    if callback and callback_type != "x":
        xp = locate("b", b)[0].xp
        system["callback"] = lambda x: callback(xp.asarray(norm2(b - A @ x) / norm2(b)))
    steps = max(1, min(_max_steps(restart, 20), b.size))
    cycles = ceil_div(_max_steps(maxiter, 10 * b.size), steps)
    options = {"rtol": rtol, "atol": atol, "restart": steps, "maxiter": cycles}
    x, info = linalg.gmres(**system, callback_type="x", **options)  # type: ignore[arg-type]
    return _as_cupy_reports(None, cycles * steps, x, info * steps if info > 0 else info)


def lsmr(
    A: Any,
    b: Array,
    x0: Array | None = None,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = 1e8,
    maxiter: Any = None,
) -> tuple[Any, ...]:
    A = _operator("A", A)
    x, *rest = linalg.lsmr(A, b, damp, atol, btol, conlim, _max_steps(maxiter, min(A.shape)), x0=x0)
    if rest[0] == Status.NOT_FINITE:
        x.fill(np.nan)
    return _to_double(x), *rest


def _sparse(A: Any) -> Any:
    if not is_cupy_sparse(A):
        raise TypeError(f"A must be a matrix of cupyx.scipy.sparse; got {type(A).__name__}")
    return _operator("A", A)


def lsqr(A: Any, b: Array) -> tuple[Any, ...]:
    """CuPy's `lsqr` is a direct solver of square systems."""
    A = A if is_cupy_sparse(A) else gpu_module().peer("sparse").csr_matrix(A)
    if A.shape[0] != A.shape[1]:
        raise np.linalg.LinAlgError(f"A must be square; got shape {A.shape}")
    if b.ndim != 1:
        raise ValueError(f"b must be a vector; got shape {b.shape}")
    return _to_double(linalg.spsolve(for_solver(A), b)), *[None] * 9


def spsolve(A: Any, b: Array) -> Array:
    A = _sparse(A)
    x = linalg.spsolve(A, _on_gpu("b", b, A.dtype))
    return in_fortran_order(x.reshape(b.shape))


def spsolve_triangular(
    A: Any,
    b: Array,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    A = _sparse(A)
    b = _on_gpu("b", b, np.promote_types(A.dtype, b.dtype if is_cupy(b) else A.dtype))
    return _to_double(linalg.spsolve_triangular(A, b, lower, unit_diagonal=unit_diagonal))


def keep_factors(original: Any, self: Any, obj: Any) -> None:
    original(self, obj)
    _factors[self] = linalg.SuperLU(obj, self.L.dtype, locate("L", self.L.data)[0])


def solve_with_factors(self: Any, rhs: Array, trans: str = "N") -> Array:
    x = _on_gpu("rhs", rhs, self.L.dtype)
    if (factors := _factors.get(self)) is not None:
        return in_fortran_order(factors.solve(x, trans))
    if trans not in ("N", "T", "H"):
        raise ValueError(f"trans must be N, T, or H; got {trans!r}")
    if x.shape[:1] != self.shape[:1]:
        raise ValueError(f"shapes of A {self.shape} and rhs {x.shape} are incompatible")
    is_plain, is_permuted = trans == "N", self.perm_r is not None
    x = x.conj() if trans == "H" else x
    x = x[self._perm_r_rev if is_plain else self._perm_c_rev] if is_permuted else x
    L, U = for_solver(self.L), for_solver(self.U)
    first, second = (L, U) if is_plain else (U.T, L.T)
    x = linalg.spsolve_triangular(second, linalg.spsolve_triangular(first, x), lower=False)
    x = x[self.perm_c if is_plain else self.perm_r] if is_permuted else x
    return in_fortran_order(x.conj() if trans == "H" else x)


def splu(original: Any, A: Any, *arguments: Any, **options: Any) -> Any:
    if not is_cupy_sparse(A) or A.shape[0] != A.shape[-1] or A.dtype.char not in "fdFD":
        return original(A, *arguments, **options)  # which raises
    factors = factorise(matrix := A.get().tocsc(), *arguments, **options)
    warn_if_singular(matrix, factors, stacklevel=3)
    return _peer().SuperLU(factors)


def spilu(
    original: Any, A: Any, drop_tol: Any = None, fill_factor: Any = None, *rest: Any, **options: Any
) -> Any:
    if fill_factor != 1:
        return original(A, drop_tol, fill_factor, *rest, **options)
    factors = linalg.ilu0(_sparse(A))._factors
    arrays = factors.data, factors.indices, factors.indptr
    return _peer()._solve.CusparseLU(A._csr_container(arrays, factors.shape))


def _with_maxiter(maxiter: Any, solve: Callable[..., Any]) -> Any:
    """With `maxiter`, unconverged values are returned with a warning. Without it, they raise."""
    if maxiter is None:
        return solve()
    try:
        return solve(maxiter=max(1, ceil_div(_max_steps(maxiter, 0), _STEPS_PER_RESTART)))
    except linalg.ArpackNoConvergence as error:
        message = f"these values are only estimates: they did not converge in maxiter={maxiter}"
        warnings.warn(message, RuntimeWarning, 4)
        return error.estimates


def eigsh(a: Any, k: int = 6, *, which: str = "LM", maxiter: Any = None, **options: Any) -> Any:
    if len(a.shape) != 2 or a.shape[0] != a.shape[1]:
        raise ValueError(f"a must be a square matrix; got shape {a.shape}")
    if k >= (a := _operator("A", a)).shape[0]:
        raise ValueError(f"k must be less than the {a.shape[0]} rows of a; got {k}")
    if which not in ("LM", "SM", "LA", "SA"):
        raise ValueError(f"which must be 'LM', 'SM', 'LA' or 'SA'; got {which!r}")
    for name in options.keys() & {"M", "Minv", "OPinv"}:
        options[name] = None if options[name] is None else _operator(name, options[name])
    return _with_maxiter(maxiter, functools.partial(linalg.eigsh, a, k, which=which, **options))


def svds(a: Any, k: int = 6, *, which: str = "LM", maxiter: Any = None, **options: Any) -> Any:
    if which not in ("LM", "LA", "SA"):
        raise ValueError(f"which must be 'LM', 'LA' or 'SA'; got {which!r}")
    a, end = _operator("A", a), "SM" if which == "SA" else "LM"
    options["return_singular_vectors"] = bool(options.get("return_singular_vectors", True))
    return _with_maxiter(maxiter, functools.partial(linalg.svds, a, k, which=end, **options))


def lobpcg(
    A: Any,
    X: Array,
    B: Any = None,
    M: Any = None,
    Y: Array | None = None,
    tol: float | None = None,
    maxiter: int | None = None,
    largest: bool = True,
    verbosityLevel: int = 0,
    retLambdaHistory: bool = False,
    retResidualNormsHistory: bool = False,
) -> Any:
    """CuPy's histories lack the last entries of SciPy's, which come from fresh products."""
    A, B, M = (for_solver(given) if is_cupy_sparse(given) else given for given in (A, B, M))
    w, v, values, norms = linalg.lobpcg(
        A, X, B, M, Y, tol, maxiter, largest, verbosityLevel, True, True
    )
    limit = _max_steps(maxiter, 20) + 1
    histories = [[*values[: min(limit, len(values) - 1)], w]] * bool(retLambdaHistory)
    return w, v, *histories, *[norms[:limit]] * bool(retResidualNormsHistory)


def connected_components(
    csgraph: Any, directed: bool = True, connection: str = "weak", return_labels: bool = True
) -> Any:
    """In CuPy, every nonzero of a dense array is an edge, and labels have the indices' type."""
    edges = for_solver(csgraph) if is_cupy_sparse(csgraph) else csgraph != 0
    count, labels = graphs.connected_components(edges, directed, connection)
    index = getattr(csgraph, "indices", labels).dtype
    return (count, labels.astype(index, copy=False)) if return_labels else count
