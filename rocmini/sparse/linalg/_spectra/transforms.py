"""Spectral transformations, which turn a generalised or shifted problem into a standard one."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array
from rocmini.runtime.importing import scipy
from rocmini.sparse.linalg._krylov.gmres import GmresOptions, restarted_gmres
from rocmini.sparse.linalg._problem.actions import Action
from rocmini.sparse.linalg._problem.operands import is_stored, to_host_csc
from rocmini.sparse.linalg._problem.systems import System
from rocmini.sparse.linalg._triangular.ordering import factorise
from rocmini.sparse.linalg._triangular.superlu import SuperLU

from .lanczos import Apply

MODES = "normal", "buckling", "cayley"
_RESTART = 50

Product = Callable[[Array], Array]


class Transformed(NamedTuple):
    product: Action | Product  # if A is Hermitian, so is this, with `weight` in the inner product
    weight: Action | None = None
    untransform: Callable[[np.ndarray], np.ndarray] = np.positive  # maps its eigenvalues back
    may_be_singular: bool = False  # the weight may be only semidefinite
    start_filter: Product | None = None  # is applied to every starting vector

    @property
    def apply(self) -> Apply:
        def write(x: Array, out: Array) -> None:
            out[...] = self.product(x)

        return self.product.apply if isinstance(self.product, Action) else write


def _inverse(
    name: str, A: Action, M: Action | None, sigma: complex, dtype: np.dtype, is_hermitian: bool
) -> Product:
    """The inverse of `A - sigma * M`: by LU factors, or for an operator by GMRES."""
    n, backend = A.shape[0], A.backend
    if is_stored(A.operator) and (M is None or is_stored(M.operator)):
        mass = scipy.sparse.eye_array(n, dtype=dtype) if M is None else to_host_csc(M.operator)
        wide = wide_dtype(dtype)  # single factors would move the values by eps times A's norm
        shifted = (to_host_csc(A.operator).astype(wide) - sigma * mass.astype(wide)).tocsc()
        factors = SuperLU(factorise(shifted), wide, backend)
        return _hermitian_solve(factors, wide) if is_hermitian else factors.solve

    action = A.with_products(name, matvec=lambda x: A(x) - sigma * (M(x) if M else x))
    cycles = GmresOptions(min(_RESTART, n), 10 * n, math.inf, None, None)
    eps = float(np.finfo(dtype).eps)

    def solve(b: Array) -> Array:
        system = System(action, None, None, b)
        x, info = restarted_gmres(system, None, 10 * eps, 0, cycles)
        if info and not norm2(system.residual(x)) <= eps**0.5 * norm2(b):
            raise ValueError(f"Error in inverting {name}: gmres did not converge (info = {info})")
        return x

    return solve


def _hermitian_solve(factors: SuperLU, dtype: np.dtype) -> Product:
    """Symmetrises the solve if needed: near a multiple eigenvalue it is far from Hermitian."""
    probe = np.random.default_rng(0).standard_normal(factors.shape[0]).astype(dtype)
    plain, adjoint = (factors._factors.solve(probe, trans) for trans in "NH")
    if abs(plain - adjoint).max() <= np.finfo(dtype).eps ** (2 / 3) * abs(plain).max():
        return factors.solve
    return lambda x: (factors.solve(x) + factors.solve(x, "H")) / 2


def transform(
    A: Action,
    M: Action | None,
    inverse: Action | None,
    sigma: complex | None,
    mode: str,
    dtype: np.dtype,
    is_hermitian: bool = True,
) -> Transformed:
    """`inverse` is the caller's inverse of M, or with a sigma of `A - sigma * M`, or None."""
    if sigma is None:
        if M is None:
            return Transformed(A)
        solve = inverse.__call__ if inverse else _inverse("M", M, None, 0, dtype, is_hermitian)
        return Transformed(lambda x: solve(A(x)), M)
    solve = (
        inverse.__call__ if inverse else _inverse("A - sigma * M", A, M, sigma, dtype, is_hermitian)
    )
    mass = M or (lambda x: x)
    if mode == "buckling":
        found = Transformed(lambda x: solve(A(x)), A, lambda t: sigma * t / (t - 1), True)
    elif mode == "cayley":
        found = Transformed(
            lambda x: solve(A(x) + sigma * mass(x)), M, lambda t: sigma * (t + 1) / (t - 1)
        )
    else:
        found = Transformed(lambda x: solve(mass(x)), M, lambda t: sigma + 1 / t, bool(M))
    # The caller's inverse has no adjoint to average with. But near a multiple eigenvalue it is
    # non-Hermitian only within that eigenspace, which is harmless if the Krylov space starts there.
    return found._replace(start_filter=lambda x: solve(mass(x))) if inverse else found
