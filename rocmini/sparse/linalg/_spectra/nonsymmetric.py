"""Solves a nonsymmetric eigenvalue problem, and returns only values that it can vouch for."""

import math
from typing import NamedTuple

import numpy as np

from rocmini.primitives.reductions import norm2, vdot
from rocmini.runtime.executor import Array
from rocmini.runtime.importing import scipy
from rocmini.sparse.linalg._basis.on_host import make_basis
from rocmini.sparse.linalg._problem.actions import Action
from rocmini.sparse.linalg._problem.operands import is_stored
from rocmini.sparse.linalg._problem.scaling import operator_scale

from .diagnostics import check_rounding
from .drivers import EigenResult, EigenSettings
from .krylov_schur import Arnoldi, Search, ranked, search
from .schur import eigenvectors
from .thick_restart import LockedPairs
from .transforms import Transformed, transform

_DEFAULT_SPARE, _MIN_SPARE = 32, 20  # the size of the basis, beyond k
_MAX_WHOLE = 200  # rows, for which the basis is the whole space
_VERIFIED = 0.3  # the share of the digits that a residual must have; operators may be inexact
_SUSPECT = 1e3  # a condition number, in the projected matrix, above which a second run must agree
_AGREEMENT = 0.4  # the share of the digits to which it must
_MAX_LOST = 1e3  # the most by which a transformed value may agree worse, if it is close to sigma
# A sigma that is far closer to one value than to the rest leaves them no digits, so they are found
# again with a sigma that is moved by a fraction of their distance.
_MAX_RANGE, _NUDGE, _MAX_NUDGES = 1e7, 1e-6, 2

_INEXACT = "some residuals are large, so an operator or inverse is inexact, and needs a larger tol"
_UNREACHABLE = "; or sigma is an eigenvalue, or there are too few finite ones"
_SENSITIVE = "A is so far from normal that rounding errors move them; a larger tol may do"


class Problem(NamedTuple):
    A: Action
    M: Action | None
    inverse: Action | None  # the caller's, of M or of A - sigma * M
    sigma: complex | None
    part: str | None  # "real" or "imag", for a real problem with a complex sigma

    def operators(self, dtype: np.dtype) -> tuple[Action, Action]:
        """The one to iterate with, and the whole transformed operator for complex vectors."""
        A, M, inverse, sigma, part = self
        if part:
            A, M, dtype = A.on_complex(), M and M.on_complex(), np.promote_types(dtype, "F")
        product = transform(A, M, inverse, sigma, "normal", dtype, is_hermitian=False).product
        whole = product if isinstance(product, Action) else A.with_products(A.name, matvec=product)
        if part:
            taken = A.with_products(A.name, matvec=lambda x: getattr(whole(x.astype(dtype)), part))
            return taken, whole
        return whole, whole if dtype.kind == "c" else whole.on_complex()


class _Run(NamedTuple):
    process: Arnoldi
    search: Search
    values: np.ndarray  # the k best of the scaled operator
    coefs: np.ndarray  # of their vectors


def _run(settings: EigenSettings, operator: Action, checks: bool = True) -> _Run:
    k, n, ncv = settings.k, operator.shape[0], settings.ncv
    size = min(n, max(2 * k, k + _DEFAULT_SPARE) if ncv is None else max(ncv, k + _MIN_SPARE))
    size = n if ncv is None and n <= _MAX_WHOLE else size
    basis = make_basis(settings.backend, n, size + 1, settings.dtype)
    process = Arnoldi([basis], [Transformed(operator).apply], settings.rng)
    found = search(process, settings.wanted, settings.start, checks)
    values, coefs = eigenvectors(process.locked_form, found.error)
    best = ranked(values, settings.wanted.ends[0][0])[:k]
    return _Run(process, found, values[best], coefs[:, best])


def _vectors(run: _Run) -> Array:
    basis, coefs = run.process.bases[0], run.coefs
    if basis.dtype.kind == "c":
        return basis.combine(coefs)
    vectors = basis.backend.empty((coefs.shape[1], basis.n), np.promote_types(basis.dtype, "F"))
    vectors.real, vectors.imag = basis.combine(coefs.real), basis.combine(coefs.imag)
    return vectors


def _are_reproduced(
    settings: EigenSettings, operator: Action, run: _Run, sigma: complex
) -> np.ndarray:
    """A small residual proves nothing if A is far from normal, but rounding then moves a value."""
    again = _run(settings._replace(start=None), operator, checks=False)
    others = again.values * (run.process.scale / again.process.scale)
    others = np.append(others, others.conj()) if settings.dtype.kind == "f" else others
    eps = float(np.finfo(settings.dtype).eps)
    # The digits that count are the eigenvalue's. But any huge value gives sigma, so it needs some.
    sizes = abs(run.values) * abs(1 + sigma * run.values / run.process.scale).clip(1, _MAX_LOST)
    allowed = max(settings.wanted.tol, eps**_AGREEMENT) * sizes + eps ** (2 / 3) * run.search.radius
    return abs(run.values[:, None] - others).min(axis=1) <= allowed


def nonsymmetric_pairs(settings: EigenSettings, problem: Problem) -> EigenResult:
    """The values are in the order of `which`. The result's warning says why it is incomplete."""
    A, M, inverse, sigma, _ = problem
    run, found = _solve(settings, problem)
    is_ours = inverse is None and all(is_stored(B.operator) for B in (A, M) if B)
    if (
        sigma is None
        or not is_ours
        or settings.wanted.is_interior
        or not settings.wanted.is_by_magnitude
    ):
        return found
    for _ in range(_MAX_NUDGES):
        sizes, radius = abs(run.values), run.search.radius
        if (known := int(np.sum(_MAX_RANGE * sizes >= radius))) == len(sizes):
            break
        distance = run.process.scale / max(sizes[-1], found.eps * radius)
        run, again = _solve(settings, problem._replace(sigma=sigma + _NUDGE * distance))
        found = _spliced(found, again, known)
    return found


def _spliced(near: EigenResult, far: EigenResult, count: int) -> EigenResult:
    """The first `count` pairs of one result, and then those of another that are not among them."""
    distances = np.nan_to_num(abs(near.values[:count, None] - far.values), nan=1e300, posinf=1e300)
    twins = scipy.optimize.linear_sum_assignment(distances)[1]
    (kept,), (others,) = near.vectors, far.vectors
    for at, source in enumerate(np.delete(np.arange(len(far.values)), twins).tolist(), count):
        near.values[at], near.has_converged[at] = far.values[source], far.has_converged[source]
        kept()[at] = others()[source]
    has_searched = far.is_complete or far.warning is not None
    is_complete = has_searched and bool(near.has_converged.all())
    doubt = None if is_complete else far.warning or near.warning
    return near._replace(is_complete=is_complete, warning=doubt)


def _solve(settings: EigenSettings, problem: Problem) -> tuple[_Run, EigenResult]:
    operator, whole = problem.operators(settings.dtype)
    run, eps = _run(settings, operator), float(np.finfo(settings.dtype).eps)
    vectors, doubt = _vectors(run), None
    values, is_right = _verified(settings, problem, whole, run.values / run.process.scale, vectors)
    if not run.search.is_complete:
        return run, EigenResult(values, is_right, False, [lambda: vectors], None, eps)
    if not is_right.all():
        doubt = _INEXACT + _UNREACHABLE * (problem.sigma is not None)
    elif problem.sigma is None and (doubt := _check_rounding(run, operator, eps)):
        is_right[:] = False
    if run.search.condition > _SUSPECT and is_right.any():
        is_right &= _are_reproduced(settings, operator, run, problem.sigma or 0)
        doubt = doubt or (None if is_right.all() else _SENSITIVE)
    return run, EigenResult(values, is_right, not doubt, [lambda: vectors], doubt, eps)


def _check_rounding(run: _Run, operator: Action, eps: float) -> str | None:
    sizes = np.linalg.norm(run.process.locked_form, axis=0)  # of the Schur vectors' images
    pairs = LockedPairs(sizes, np.ones(len(sizes), bool), True, run.search.others, eps)
    return check_rounding(run.process, pairs, operator)


def _verified(
    settings: EigenSettings, problem: Problem, whole: Action, found: np.ndarray, vectors: Array
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues, and which have small residuals. It M-normalises the vectors.

    A residual of the given problem shows a wrong inverse, but A's large entries can hide a wrong
    value in it. A residual of the transformed problem does the opposite.
    """
    (A, M, _, sigma, part), backend = problem, settings.backend
    a_norm, m_norm = (1 / operator_scale(B, settings.dtype) for B in (A, M))
    if settings.dtype.kind == "f":
        A, M = A.on_complex(), M and M.on_complex()
    eps, values = float(np.finfo(settings.dtype).eps), found.copy()
    allowed, is_right = max(10 * settings.wanted.tol, eps**_VERIFIED), np.ones(len(found), bool)
    for i, vector in enumerate(vectors):
        weighted = M(vector) if M else vector
        with np.errstate(all="ignore"):
            if sigma is not None:
                image = whole(vector)
                # Two eigenvalues give each value of a real or imaginary part.
                theta = np.complex128(vdot(backend, vector, image) if part else found[i])
                is_right[i] = norm2(image - complex(theta) * vector) < allowed * abs(theta)
                values[i] = sigma + 1 / theta
            size = a_norm + max(abs(values[i]), abs(sigma or 0)) * m_norm
            error = norm2(A(vector) - complex(values[i]) * weighted)
            is_right[i] &= error <= allowed * size < math.inf
        if M and (square := abs(vdot(backend, vector, weighted))) > eps * m_norm:
            vector *= square**-0.5
    return values, is_right
