"""Eigenvalues and singular values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.runtime.dispatch import gpu_module, locate
from rocmini.runtime.executor import Array, ArrayLike
from rocmini.sparse.linalg._problem.operands import OperatorLike
from rocmini.sparse.linalg.interface import library

from ._call import LibraryCall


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
    call = LibraryCall("eigsh", {"A": A, **others}, {"v0": v0})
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
    call, wanted = LibraryCall("svds", {"A": A}, {"v0": v0}), return_singular_vectors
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

    call = LibraryCall(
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
