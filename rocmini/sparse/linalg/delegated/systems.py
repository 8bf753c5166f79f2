"""Linear systems and least squares."""

from collections.abc import Callable
from typing import Any

from rocmini.runtime.executor import Array, ArrayLike
from rocmini.sparse.linalg._problem.operands import OperatorLike
from rocmini.sparse.linalg._problem.tolerances import norm_of, relative_tolerance, tolerance
from rocmini.sparse.linalg.interface import library

from ._call import LibraryCall


def gmres(
    A: OperatorLike,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-05,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
    tol: float | None = None,
) -> tuple[Array, int]:
    """Solve ``A @ x = b`` by restarted GMRES, as ``scipy.sparse.linalg.gmres``.

    Parameters
    ----------
    A, b, x0, rtol, atol
        As for `cg`, with any square A. "Mb" is for the host only.
    restart : int, optional
        The iterations in a cycle. The default is 20.
    maxiter : int, optional
        The most cycles; with a legacy `callback`, the most iterations.
    M : Operator, sparse matrix or array_like, optional
        A preconditioner.
    callback : callable, optional
        On the GPU it is called once for each cycle.
    callback_type : {"x", "pr_norm", "legacy"}, optional
        Whether `callback` gets x or the residual's norm.
    tol : float, optional
        Another name for `rtol`.

    Returns
    -------
    x : array
        A new vector, where b is.
    info : int
        0 for success; positive if `maxiter` ran out.

    Notes
    -----
    CuPy's routine runs it on the GPU, and SciPy's on the host. It waits for the GPU at every step.
    No argument is written.
    """
    call, rtol = (
        LibraryCall("gmres", {"A": A, "M": M}, {"b": b, "x0": x0}),
        relative_tolerance(rtol, tol),
    )
    scale = call.rescale()
    options: dict[str, Any] = {"rtol": rtol, "atol": tolerance("atol", atol) / scale}
    callback = _unscaled(callback, scale) if callback_type == "x" else callback
    options.update(restart=restart, maxiter=maxiter, callback=callback, callback_type=callback_type)
    call.refuse(x0=isinstance(x0, str))
    with call.place.scope():
        x, info = _cupys_gmres(call, **options) if call.on_gpu else call(**_text(x0), **options)
        return x * scale, info


def _cupys_gmres(
    call: LibraryCall,
    rtol: float,
    atol: float,
    restart: int | None,
    maxiter: int | None,
    callback: Any,
    callback_type: str | None,
) -> tuple[Array, int]:
    """CuPy would take x0 for a preconditioned vector, so it solves for the correction."""
    A, b, x0 = call.operands["A"], call.operands["b"].ravel(), call.operands.pop("x0", None)
    restart, is_legacy = min(restart or 20, b.size), callback_type in (None, "legacy")
    maxiter = 10 * b.size if maxiter is None else maxiter
    if (size := norm_of(b)) == 0:
        return b, 0
    start, goal = 0 * b if x0 is None else x0.ravel(), max(atol, rtol * size)
    correction, _ = call(
        b=b if x0 is None else b - A.matvec(start),
        rtol=0,
        atol=goal,
        restart=restart,
        maxiter=maxiter if callback and is_legacy else maxiter * restart,  # inner iterations
        callback=(lambda x: callback(start + x)) if callback and callback_type == "x" else callback,
        callback_type="pr_norm" if is_legacy else callback_type,
    )
    # CuPy's own `info` is 0 unless it stopped at `maxiter` exactly.
    x = start + correction
    return x, 0 if norm_of(b - A.matvec(x)) <= goal else max(1, maxiter)


def _unscaled(callback: Any, scale: float) -> Any:
    return callback if callback is None or scale == 1 else lambda x: callback(x * scale)


def _text(x0: Any) -> dict[str, str]:
    return {"x0": x0} if isinstance(x0, str) else {}


def minres(
    A: OperatorLike,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-05,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: OperatorLike | None = None,
    callback: Callable[[Any], object] | None = None,
    show: bool = False,
    check: bool = False,
    tol: float | None = None,
) -> tuple[Array, int]:
    """Solve ``(A - shift * I) @ x = b`` for a symmetric A, as ``scipy.sparse.linalg.minres``.

    Parameters
    ----------
    A, b, x0, rtol
        As for `cg`, but A need not be definite. "Mb" is for the host only.
    shift : float
        Taken off the diagonal.
    maxiter, M, callback
        As for `cg`; the default is ``5 * n`` iterations.
    show : bool
        Prints a log, on the host only.
    check : bool
        Tests that A and M are symmetric.
    tol : float, optional
        Another name for `rtol`.

    Returns
    -------
    x : array
        A new vector, where b is.
    info : int
        0 for success; positive if `maxiter` ran out.

    Notes
    -----
    CuPy's routine runs it on the GPU, and SciPy's on the host. It waits for the GPU at every step.
    No argument is written.
    """
    call, rtol = (
        LibraryCall("minres", {"A": A, "M": M}, {"b": b, "x0": x0}),
        relative_tolerance(rtol, tol),
    )
    call.refuse(show=show, x0=isinstance(x0, str))
    own = {"tol": rtol} if call.on_gpu else {"rtol": rtol, "show": show, **_text(x0)}
    callback = _unscaled(callback, scale := call.rescale())
    x, info = call(shift=shift, maxiter=maxiter, callback=callback, check=check, **own)
    with call.place.scope():
        return x * scale, info


def lsmr(
    A: OperatorLike,
    b: ArrayLike,
    damp: float = 0.0,
    atol: float = 1e-06,
    btol: float = 1e-06,
    conlim: float = 100000000.0,
    maxiter: int | None = None,
    show: bool = False,
    x0: ArrayLike | None = None,
) -> tuple[Any, ...]:
    """Minimise ``norm(b - A @ x)**2 + damp**2 * norm(x)**2``, as ``scipy.sparse.linalg.lsmr``.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Of any shape. An operator needs ``rmatvec``.
    b : array_like
        A vector.
    damp : float
        The weight of the regularisation.
    atol, btol : float
        The relative errors in A and b, which set when to stop.
    conlim : float
        Stops once the estimate of the condition number is over this.
    maxiter : int, optional
        The default is ``min(A.shape)``.
    show : bool
        Prints a log, on the host only.
    x0 : array_like, optional
        The first guess.

    Returns
    -------
    tuple
        SciPy's ``(x, istop, itn, normr, normar, norma, conda, normx)``. x is new, and where b is.

    Notes
    -----
    CuPy's routine runs it on the GPU, and SciPy's on the host. It waits for the GPU at every step.
    No argument is written.
    """
    call = LibraryCall("lsmr", {"A": A}, {"b": b, "x0": x0})
    call.refuse(show=show)
    maxiter = min(call.operands["A"].shape) if maxiter is None else maxiter
    options = {"damp": damp, "atol": atol, "btol": btol, "conlim": conlim, "maxiter": maxiter}
    scale = call.rescale()
    with call.place.scope():
        found = _cupys_lsmr(call, **options) if call.on_gpu else call(show=show, **options)
        # x and the norms of r, of A.H @ r and of x go by b's size.
        return tuple(v * scale if k in (0, 3, 4, 7) else v for k, v in enumerate(found))


def _cupys_lsmr(call: LibraryCall, **options: Any) -> tuple[Any, ...]:
    operands = call.operands
    if norm_of(operands["b"]) == 0:  # CuPy would divide by its norm
        operands.pop("x0", None)
    if operands["b"].dtype.kind != "c":
        return call(**options)
    # CuPy's result is always real, so it gets the same problem in pairs of real numbers.
    A = operands.pop("A")
    call.operands = {name: _as_real(vector) for name, vector in operands.items()}
    call.operands["A"] = library(True).LinearOperator(
        (2 * A.shape[0], 2 * A.shape[1]),
        lambda x: _as_real(A.matvec(_as_complex(x))),
        rmatvec=lambda x: _as_real(A.rmatvec(_as_complex(x))),
        dtype=call.operands["b"].dtype,
    )
    x, *rest = call(**options)
    return _as_complex(x), *rest


def _as_real(vector: Array) -> Array:
    return vector.ravel().view(vector.dtype.char.lower())


def _as_complex(vector: Array) -> Array:
    return vector.ravel().view(vector.dtype.char.upper())
