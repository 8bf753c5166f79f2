"""SciPy's other solvers, run by CuPy for GPU vectors and by SciPy for host vectors.

CuPy's signatures differ, so its arguments are passed by keyword and what it lacks is refused.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.runtime.dispatch import beside, gpu_module, locate
from rocmini.runtime.executor import HOST, Array, ArrayLike, Place
from rocmini.sparse._spmv.operator import NativeOperator

from ._problem.operands import OperatorLike, check_place, checked_operator, solver_dtype
from ._problem.tolerances import norm_of, relative_tolerance
from .interface import follows_gpu, handed_over, library


class _Call:
    """One call of a library's routine, with its operands in that library's types."""

    def __init__(self, name: str, operators: dict[str, Any], vectors: dict[str, Any]) -> None:
        self.name = name
        operators = {
            k: checked_operator(k, A) for k, A in operators.items() if k == "A" or A is not None
        }
        vectors = {k: v for k, v in vectors.items() if v is not None and not isinstance(v, str)}
        A, lead = operators["A"], next(iter(vectors), "A")
        self.place: Place = A._place() if isinstance(A, NativeOperator) else HOST
        self.on_gpu = follows_gpu(A)
        if vectors:
            self.place = locate(lead, vectors[lead])[0]
            self.on_gpu = self.place.on_gpu
            vectors = {k: beside(self.place, lead, k, v) for k, v in vectors.items()}
        for key, operator in operators.items():
            check_place(key, operator, lead, self.on_gpu)
        # CuPy converts the vectors to A's type, whatever that loses. Both may write to them.
        dtype = solver_dtype(getattr(A, "dtype", None), *(v.dtype for v in vectors.values()))
        with self.place.scope():
            self.operands = {
                k: v.astype(dtype if self.on_gpu else v.dtype) for k, v in vectors.items()
            }
        for key, operator in operators.items():
            self.operands[key] = handed_over(operator, self.on_gpu, dtype)

    def refuse(self, **given: Any) -> None:
        """On the GPU, any of these that is true."""
        if self.on_gpu and (lacking := [name for name, is_used in given.items() if is_used]):
            raise NotImplementedError(
                f"CuPy's {self.name} does not support this value of {' or '.join(lacking)}; for "
                "SciPy's, pass NumPy vectors or A.get()"
            )

    def __call__(self, **options: Any) -> Any:
        operands = dict(self.operands)
        with self.place.scope():
            routine = getattr(library(self.on_gpu), self.name)
            return routine(operands.pop("A"), **{**operands, **options})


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
    call, rtol = _Call("gmres", {"A": A, "M": M}, {"b": b, "x0": x0}), relative_tolerance(rtol, tol)
    if not call.on_gpu:
        return call(
            **_text(x0),
            rtol=rtol,
            atol=atol,
            restart=restart,
            maxiter=maxiter,
            callback=callback,
            callback_type=callback_type,
        )
    call.refuse(x0=isinstance(x0, str))
    A, b, x0 = call.operands["A"], call.operands["b"].ravel(), call.operands.pop("x0", None)
    restart, is_legacy = min(restart or 20, b.size), callback_type in (None, "legacy")
    maxiter = 10 * b.size if maxiter is None else maxiter
    with call.place.scope():
        # CuPy would take x0 for a preconditioned vector, so it solves for the correction.
        if (size := norm_of(b)) == 0:
            return b, 0
        start, goal = 0 * b if x0 is None else x0.ravel(), max(atol, rtol * size)
        report = (lambda x: callback(start + x)) if callback and callback_type == "x" else callback
        x = (
            start
            + call(
                b=b if x0 is None else b - A.matvec(start),
                rtol=0,
                atol=goal,
                restart=restart,
                maxiter=maxiter
                if callback and is_legacy
                else maxiter * restart,  # inner iterations
                callback=report,
                callback_type="pr_norm" if is_legacy else callback_type,
            )[0]
        )
        # CuPy's own `info` is 0 unless it stopped at `maxiter` exactly.
        return x, 0 if norm_of(b - A.matvec(x)) <= goal else max(1, maxiter)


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
        _Call("minres", {"A": A, "M": M}, {"b": b, "x0": x0}),
        relative_tolerance(rtol, tol),
    )
    call.refuse(show=show, x0=isinstance(x0, str))
    own = {"tol": rtol} if call.on_gpu else {"rtol": rtol, "show": show, **_text(x0)}
    return call(shift=shift, maxiter=maxiter, callback=callback, check=check, **own)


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
    call = _Call("lsmr", {"A": A}, {"b": b, "x0": x0})
    call.refuse(show=show)
    maxiter = min(call.operands["A"].shape) if maxiter is None else maxiter
    options = {"damp": damp, "atol": atol, "btol": btol, "conlim": conlim, "maxiter": maxiter}
    if not call.on_gpu:
        return call(show=show, **options)
    operands = call.operands
    with call.place.scope():
        if not operands["b"].any():  # CuPy would divide by its norm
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
    """Some eigenvalues of a Hermitian A, as ``scipy.sparse.linalg.eigsh``.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Square.
    k : int
        How many.
    M, sigma
        A generalised or a shifted problem, on the host only.
    which : {"LM", "LA", "SA", "SM", "BE"}
        Which end of the spectrum. The last two are for the host only.
    v0 : array_like, optional
        The starting vector.
    ncv, maxiter : int, optional
        The Lanczos vectors, and the most restarts.
    tol : float
        The relative accuracy; 0 means the machine's.
    return_eigenvectors : bool
        Whether to return v.
    Minv, OPinv, mode
        As in SciPy, on the host only.
    rng : int or numpy.random.Generator, optional
        Draws the default `v0`.

    Returns
    -------
    w : array
        New eigenvalues, where `v0` or else A is.
    v : array
        Their vectors, as columns.

    Notes
    -----
    CuPy's routine runs it on the GPU, and SciPy's on the host. It waits for the GPU at every step.
    No argument is written.
    """
    others = {"M": M, "Minv": Minv, "OPinv": OPinv}
    call = _Call("eigsh", {"A": A, **others}, {"v0": v0})
    call.refuse(
        **{name: value is not None for name, value in {**others, "sigma": sigma}.items()},
        which=which in ("SM", "BE"),
        mode=mode != "normal",
    )
    own = {} if call.on_gpu else {"sigma": sigma, "mode": mode, "rng": rng}
    if call.on_gpu and v0 is None:
        A = call.operands["A"]
        start = np.random.default_rng(rng).uniform(-1, 1, A.shape[0]).astype(A.dtype)
        with call.place.scope():
            own["v0"] = gpu_module().cupy.asarray(start)
    return call(
        k=k,
        which=which,
        ncv=ncv,
        maxiter=maxiter,
        tol=tol,
        return_eigenvectors=return_eigenvectors,
        **own,
    )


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
    """Some singular values of A, as ``scipy.sparse.linalg.svds``.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Of any shape. An operator needs ``rmatvec``.
    k, ncv, tol
        As for `eigsh`.
    which : {"LM", "SM"}
        The largest or, on the host only, the smallest.
    v0 : array_like, optional
        The starting vector, on the host only.
    maxiter : int, optional
        The most restarts.
    return_singular_vectors : bool or {"u", "vh"}
        Which vectors to compute.
    solver, rng, options, random_state
        As in SciPy, on the host only.

    Returns
    -------
    u, s, vh : array
        New arrays, where A is; s alone if no vectors are wanted.

    Notes
    -----
    CuPy's routine runs it on the GPU, and SciPy's on the host. It waits for the GPU at every step.
    No argument is written.
    """
    call, wanted = _Call("svds", {"A": A}, {"v0": v0}), return_singular_vectors
    seeds = {name: s for name, s in (("rng", rng), ("random_state", random_state)) if s is not None}
    shared = {"k": k, "ncv": ncv, "tol": tol, "which": which, "maxiter": maxiter}
    if not call.on_gpu:
        return call(
            return_singular_vectors=wanted, solver=solver, options=options, **seeds, **shared
        )
    call.refuse(
        which=which != "LM",
        v0=v0 is not None,
        solver=solver != "arpack",
        options=options,
        **dict.fromkeys(seeds, True),
    )
    found = call(return_singular_vectors=bool(wanted), **shared)
    if wanted in ("u", "vh"):
        return (*found[:2], None) if wanted == "u" else (None, *found[1:])
    return found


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
    """Extreme eigenvalues of a Hermitian A by blocks, as ``scipy.sparse.linalg.lobpcg``.

    Parameters
    ----------
    A : Operator, sparse matrix, array_like or function of a block
        Square.
    X : array_like
        A first guess at each vector, as columns.
    B, M : like A, optional
        The right side of a generalised problem, and a preconditioner.
    Y : array_like, optional
        Columns that the vectors are kept orthogonal to.
    tol : float, optional
        For each residual's norm.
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
        New eigenvalues, where X is.
    v : array
        Their vectors, as columns. Any histories follow.

    Notes
    -----
    CuPy's routine runs it on the GPU, and SciPy's on the host. It waits for the GPU at every step.
    No argument is written.
    """
    place, X = locate("X", X)

    def as_operator(A: Any) -> Any:
        if not callable(A) or hasattr(A, "shape"):
            return A
        kind = library(place.on_gpu).LinearOperator
        return kind((len(X), len(X)), lambda x: A(x.reshape(-1, 1)), matmat=A, dtype=X.dtype)

    call = _Call(
        "lobpcg", {"A": as_operator(A), "B": as_operator(B), "M": as_operator(M)}, {"X": X, "Y": Y}
    )
    call.refuse(restartControl=restartControl != 20)
    return call(
        tol=tol,
        maxiter=maxiter,
        largest=largest,
        verbosityLevel=verbosityLevel,
        retLambdaHistory=retLambdaHistory,
        retResidualNormsHistory=retResidualNormsHistory,
        **({} if call.on_gpu else {"restartControl": restartControl}),
    )
