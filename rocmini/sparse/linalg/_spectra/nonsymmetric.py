"""Solves a nonsymmetric eigenvalue problem, and returns only values that it can vouch for."""

import math
from typing import NamedTuple

import numpy as np

from rocmini.primitives.reductions import norm2, vdot
from rocmini.runtime.executor import Array
from rocmini.sparse.linalg._basis.on_host import make_basis
from rocmini.sparse.linalg._problem.actions import Action
from rocmini.sparse.linalg._problem.operands import is_stored
from rocmini.sparse.linalg._problem.scaling import operator_scale

from .diagnostics import check_rounding
from .drivers import EigenResult, EigenSettings
from .krylov_schur import Arnoldi, Search, ranked, search
from .schur import eigenvectors
from .thick_restart import LockedPairs
from .transforms import Product, Transformed, shifted_inverse

_DEFAULT_SPARE, _MIN_SPARE = 32, 20  # the size of the basis, beyond k
_SUSPECT = 1e3  # a condition number, in the projected matrix, above which a second run must agree
_AGREEMENT = 0.4  # the share of the digits to which it must
# A sigma that is far closer to one value than to the rest leaves them no digits, so it is moved.
_MAX_RANGE, _NUDGE, _MAX_NUDGES = 1e7, 1e-6, 3


class Problem(NamedTuple):
    A: Action
    M: Action | None
    inverse: Action | None  # the caller's, of M or of A - sigma * M
    sigma: complex | None
    part: str | None  # "real" or "imag", for a real problem with a complex sigma

    def operator(self, dtype: np.dtype) -> Action:
        A, M, inverse, sigma, part = self
        if sigma is None and M is None:
            return A
        inner: Product
        if sigma is None:
            assert M
            solve, inner = inverse or shifted_inverse("M", M, None, 0, dtype, False), A.__call__
        else:
            wide = np.promote_types(dtype, np.complex64) if part else dtype
            pencil = (A.on_complex(), M and M.on_complex()) if part else (A, M)
            solve = inverse or shifted_inverse("A - sigma * M", *pencil, sigma, wide, False)

            def inner(x: Array) -> Array:
                return (M(x) if M else x).astype(wide, copy=False)

        def product(x: Array) -> Array:
            return getattr(solve(inner(x)), part) if part else solve(inner(x))

        return A.with_products(A.name, matvec=product)


class _Run(NamedTuple):
    process: Arnoldi
    search: Search
    values: np.ndarray  # the k best of the scaled operator
    coefs: np.ndarray  # of their vectors


def _run(settings: EigenSettings, operator: Action, checks: bool = True) -> _Run:
    k, n, ncv = settings.k, operator.shape[0], settings.ncv
    size = min(n, max(2 * k, k + _DEFAULT_SPARE) if ncv is None else max(ncv, k + _MIN_SPARE))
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
    sizes = abs(run.values) * np.maximum(1, abs(1 + sigma * run.values / run.process.scale))
    allowed = max(settings.wanted.tol, eps**_AGREEMENT) * sizes + eps ** (2 / 3) * run.search.radius
    return abs(run.values[:, None] - others).min(axis=1) <= allowed


def _may_move(settings: EigenSettings, problem: Problem, run: _Run) -> bool:
    A, M, inverse, sigma, _ = problem
    is_ours = inverse is None and all(is_stored(B.operator) for B in (A, M) if B)
    is_graded = run.search.radius > _MAX_RANGE * abs(run.values).min()
    return sigma is not None and is_ours and is_graded and settings.wanted.is_by_magnitude


def nonsymmetric_pairs(settings: EigenSettings, problem: Problem) -> EigenResult:
    """The values are in the order of `which`. The result's warning says why it is incomplete."""
    for _ in range(_MAX_NUDGES + 1):
        run = _run(settings, operator := problem.operator(settings.dtype))
        sigma, scale = problem.sigma, run.process.scale
        if sigma is None or not _may_move(settings, problem, run):
            break
        least = max(abs(run.values).min(), np.finfo(settings.dtype).eps * run.search.radius)
        problem = problem._replace(sigma=sigma + _NUDGE * scale / least)
    with np.errstate(all="ignore"):
        values = run.values / scale if sigma is None else sigma + scale / run.values
    vectors, eps = _vectors(run), float(np.finfo(settings.dtype).eps)
    values, is_right = _verified(settings, problem, values, vectors)
    if not run.search.is_complete:
        return EigenResult(values, is_right, False, [lambda: vectors], None, eps)
    doubt = None
    if not is_right.all():
        doubt = "some residuals are large, so an inverse is inexact, or sigma is an eigenvalue"
    elif sigma is None and (doubt := _check_rounding(run, operator, eps)):
        is_right[:] = False
    elif run.search.condition > _SUSPECT:
        is_right &= _are_reproduced(settings, operator, run, sigma or 0)
        if not is_right.all():
            doubt = "A is so far from normal that rounding errors move them; a larger tol may do"
    return EigenResult(values, is_right, not doubt, [lambda: vectors], doubt, eps)


def _check_rounding(run: _Run, operator: Action, eps: float) -> str | None:
    sizes = np.linalg.norm(run.process.locked_form, axis=0)  # of the Schur vectors' images
    pairs = LockedPairs(sizes, np.ones(len(sizes), bool), True, run.search.others, eps)
    return check_rounding(run.process, pairs, operator)


def _verified(
    settings: EigenSettings, problem: Problem, values: np.ndarray, vectors: Array
) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which have a small residual in the given problem. It M-normalises vectors."""
    a_norm, m_norm = (1 / operator_scale(B, settings.dtype) for B in problem[:2])
    A, M = problem.A, problem.M
    if settings.dtype.kind == "f":
        A, M = A.on_complex(), M and M.on_complex()
    eps, backend = float(np.finfo(settings.dtype).eps), settings.backend
    allowed, is_right = max(10 * settings.wanted.tol, eps**0.5), np.zeros(len(values), bool)
    for i, vector in enumerate(vectors):
        image, weighted = A(vector), M(vector) if M else vector
        with np.errstate(all="ignore"):
            if problem.part:  # two eigenvalues give each value of such an operator
                values[i] = np.divide(vdot(backend, weighted, image), norm2(weighted) ** 2)
            size = a_norm + max(abs(values[i]), abs(problem.sigma or 0)) * m_norm
            is_right[i] = norm2(image - complex(values[i]) * weighted) <= allowed * size < math.inf
        if M and (square := abs(vdot(backend, vector, weighted))) > eps * m_norm:
            vector *= square**-0.5
    return values, is_right
