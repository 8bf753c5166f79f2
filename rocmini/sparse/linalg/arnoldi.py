"""Eigenvalues of operators that are not Hermitian."""

import cmath
from typing import Any

import numpy as np

from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import ArrayLike

from ._problem.actions import SolveContext
from ._problem.operands import OperatorLike, checked_operator, complex_if_needed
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
from ._spectra.nonsymmetric import Problem, nonsymmetric_pairs


def eigs(
    A: OperatorLike,
    k: int = 6,
    M: OperatorLike | None = None,
    sigma: complex | None = None,
    which: str = "LM",
    v0: ArrayLike | None = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: OperatorLike | None = None,
    OPinv: OperatorLike | None = None,
    OPpart: str | None = None,
    rng: int | np.random.Generator | None = None,
) -> Any:
    """Some eigenvalues of ``A @ v = w * M @ v``, for any square A, by the Krylov-Schur method.

    It synchronizes once in each restart. Matrices in single precision are solved in double.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Square.
    k : int
        The number of eigenvalues; less than the number of rows minus 1.
    M : like A, optional
        Invertible, unless there is a `sigma`. The default is the identity.
    sigma : complex, optional
        Finds the eigenvalues near this by shift-invert, with ``splu(A - sigma * M)``. `which` then
        refers to the transformed eigenvalues, ``1 / (w - sigma)``; but see `OPpart`.
    which : {"LM", "SM", "LR", "SR", "LI", "SI"}
        The largest or smallest in magnitude, real part or imaginary part. For a real problem, the
        sign of the imaginary part is ignored.
    v0 : array_like, optional
        The starting vector. A random one then checks for eigenvectors that it lacks.
    ncv : int, optional
        The size of the basis. The default is ``max(2 * k, k + 32)``, or all the rows if there
        are at most 200. The minimum is ``k + 20``.
    maxiter, tol, return_eigenvectors, Minv, OPinv, rng
        As for `eigsh`.
    OPpart : {"r", "i"}, optional
        For a real problem with a complex `sigma`, the transformed values are the mean of
        ``1 / (w - sigma)`` and ``1 / (w - conj(sigma))``, or with "i" their difference over 2j. For
        the values nearest to `sigma` alone, give a complex A.

    Returns
    -------
    w : complex array
        The eigenvalues with their multiplicities, the best first, on the device of `v0` or A.
    v : complex array
        The eigenvectors as columns, with ``abs(vdot(v, M @ v))`` equal to 1.

    Raises
    ------
    scipy.sparse.linalg.ArpackNoConvergence
        If `maxiter` is reached, or rounding errors leave a value in doubt. It holds the eigenpairs
        that did converge, and as ``estimates`` the whole result.

    References
    ----------
    Stewart, "A Krylov-Schur algorithm for large eigenproblems", SIAM J. Matrix Anal. Appl., 2001.

    Examples
    --------
    >>> turn = sparse.csr_array([[0.0, -1.0], [1.0, 0.0]])
    >>> A = sparse.kron(sparse.diags_array(cp.arange(1.0, 31.0)), turn)
    >>> print(sparse.linalg.eigs(A, k=2)[0].imag.round(6))
    [ 30. -30.]
    """
    A, k = checked_operator("A", A), positive_count("k", k)
    others = checked_companions(A, M, Minv, OPinv, sigma)
    check_choice("which", which, ("LM", "SM", "LR", "SR", "LI", "SI"))
    context, n = SolveContext.of(A, "v0", v0), A.shape[0]
    dtype, sigma = problem_dtype(None, A, others.get("M")), _checked_sigma(sigma)
    part = _checked_part(OPpart, sigma, dtype)
    with context.backend.scope():
        if k >= n - 1:
            return all_eigenvalues(context, "eigs", A, others.get("M"), return_eigenvectors)
        action, given = context.action("A", A), {x: context.action(x, B) for x, B in others.items()}
        wanted, working = wanted_values(which, k, tol, maxiter, n), dtype
        if all(B.is_matrix for B in (action, *given.values())):
            working = wide_dtype(dtype)
            wanted = wanted._replace(tol=max(wanted.tol, float(np.finfo(dtype).eps)))
        if dtype.kind == "f" and which[1] == "I":
            ((signed, _),) = wanted.ends
            wanted = wanted._replace(ends=[(lambda values: signed(1j * abs(values.imag)), k)])
        wanted = wanted._replace(is_interior=which == "SM" or (which, dtype.kind) == ("SI", "f"))
        if complex_if_needed(dtype, "v0", v0) != dtype:  # such as an eigenvector of an earlier call
            start = context.vector("v0", v0, np.dtype(complex), action, n)
            v0 = context.to_caller((start * cmath.exp(-1j)).real)
        settings = eigen_settings(context, action, working, k, ncv, wanted, v0, rng)
        inverse = given.get("Minv") or given.get("OPinv")
        found = nonsymmetric_pairs(settings, Problem(action, given.get("M"), inverse, sigma, part))
        dtype = np.promote_types(dtype, np.complex64)
        values = context.caller.upload(found.values.astype(dtype))
        if found.is_complete and not return_eigenvectors:
            return values
        vectors = as_columns(context, found.vectors[0](), dtype)
        if not found.is_complete:
            estimates = (values, vectors) if return_eigenvectors else values
            raise no_convergence(context, settings, found, values, vectors, estimates)
        return values, vectors


def _checked_sigma(sigma: Any) -> complex | None:
    """A float if it is real, so that the factors are."""
    if sigma is None:
        return None
    if isinstance(sigma, str) or not hasattr(sigma, "real") or getattr(sigma, "size", 1) != 1:
        raise TypeError(f"sigma must be a number; got {sigma!r}")
    if not cmath.isfinite(sigma := complex(sigma.item() if hasattr(sigma, "item") else sigma)):
        raise ValueError(f"sigma must be finite; got {sigma}")
    return sigma if sigma.imag else sigma.real


def _checked_part(OPpart: Any, sigma: complex | None, dtype: np.dtype) -> str | None:
    if OPpart is not None and (sigma is None or dtype.kind == "c"):
        raise ValueError("OPpart should not be specified with sigma = None or complex A")
    check_choice("OPpart", letter := "r" if OPpart is None else str(OPpart).lower(), ("r", "i"))
    if dtype.kind == "f" and isinstance(sigma, complex):
        return "real" if letter == "r" else "imag"
    if letter == "i":
        raise ValueError("OPpart cannot be 'i' if sigma is real")
    return None
