"""Runs LSQR or LSMR, on the device or by SciPy, and checks `istop` against the true residual."""

import math

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.importing import scipy
from rocmini.sparse.linalg._problem.actions import NotFinite
from rocmini.sparse.linalg._problem.scaling import (
    operator_scale,
    power_of_two_near,
    scale_by,
    scaled_operator,
)
from rocmini.sparse.linalg._problem.systems import System

from .golub_kahan import LSMR, LsqOptions, LsqResult, Stop, solve_on_device, true_norms
from .methods import Method, Status

_ROUNDING = 4  # in eps: the error of a residual or gradient, relative to the terms that it sums
_MAX_ROUNDING = 0.01  # relative to norm(b): a larger residual is never put down to rounding
_SAFE_ATOL = 100  # in eps: the gradient gets this small before x drifts into the null space


def _if_significant(factor: float) -> float:
    return factor if abs(math.log2(factor)) > 10 else 1.0


def _solve_on_host(
    method: Method, system: System, x0: Array | None, options: LsqOptions
) -> LsqResult:
    """SciPy's stopping tests add eps to the norms, so the problem is scaled to norms of about 1."""
    A, dtype = system.A, system.b.dtype
    b_norm, op_scale = norm2(system.b), operator_scale(A, dtype)
    if not math.isfinite(b_norm + op_scale):
        raise NotFinite
    scale, op_scale = _if_significant(power_of_two_near(b_norm)), _if_significant(op_scale)
    roundoff = float(np.finfo(dtype).eps) / 2 * (dtype != wide_dtype(dtype))
    tolerances = options.damp * op_scale, max(options.atol, roundoff), max(options.btol, roundoff)
    limits = options.conlim, options.iterations
    operator = (A if op_scale == 1 else scaled_operator(A, op_scale)).for_scipy(dtype)
    arguments = operator, scale_by(system.b, 1 / scale, dtype), *tolerances, *limits, options.show
    with np.errstate(all="ignore"):
        start = None if x0 is None else scale_by(x0, 1 / scale / op_scale, dtype)
        if method is LSMR:
            found = scipy.sparse.linalg.lsmr(*arguments, start)
            x, istop, itn, damped, _, norm, condition, x_norm = found
            residual, sums = damped, None
        else:
            found = scipy.sparse.linalg.lsqr(*arguments, options.variances, start)
            x, istop, itn, residual, damped, norm, condition, _, x_norm, sums = found
            sums = sums * op_scale * op_scale
        x = scale_by(x, scale * op_scale, wide_dtype(dtype))
        true = true_norms(system, x if A.is_matrix else x.astype(dtype), x0, options.damp)
    residual = float(residual) * scale
    residual = residual if math.isclose(float(damped) * scale, true[1], rel_tol=1e-3) else true[0]
    estimates = float(norm) / op_scale, condition, float(x_norm) * scale * op_scale
    return LsqResult(x, istop, itn, residual, *true[1:], *estimates, b_norm, sums)


def _verify(found: LsqResult, options: LsqOptions, eps: float) -> LsqResult:
    """Corrects `istop`, so that it reports success only if the true norms meet the criterion."""
    if not math.isfinite(found.damped_residual):
        return found._replace(istop=int(Status.NOT_FINITE))
    if found.istop not in (Stop.SOLVED, Stop.MINIMISED, Stop.SOLVED_TO_EPS, Stop.MINIMISED_TO_EPS):
        return found
    residual, norm, ratio = found.damped_residual, found.matrix_norm, found.gradient_ratio
    allowed = options.btol * found.b_norm + options.atol * norm * found.x_norm
    is_solved = residual <= allowed and not _has_blown_up(found, eps)
    if found.istop in (Stop.SOLVED, Stop.MINIMISED) and (is_solved or ratio <= options.atol * norm):
        return found._replace(istop=int(Stop.SOLVED if is_solved else Stop.MINIMISED))
    rounding, istop = _ROUNDING * eps * (found.b_norm + norm * norm2(found.x)), Stop.ILL_CONDITIONED
    if not _has_blown_up(found, eps):
        if residual <= allowed + rounding:
            istop = Stop.SOLVED_TO_EPS
        elif ratio <= (options.atol + rounding / residual) * norm:
            istop = Stop.MINIMISED_TO_EPS
    return found._replace(istop=int(istop))


def _has_blown_up(found: LsqResult, eps: float) -> bool:
    """Whether x is so large that its rounding errors would explain a large residual."""
    rounding = eps * found.matrix_norm * found.x_norm
    return min(rounding, found.damped_residual) > _MAX_ROUNDING * found.b_norm


def solve_least_squares(
    method: Method, system: System, x0: Array | None, options: LsqOptions
) -> LsqResult:
    """Minimises `norm(b - A @ x)**2 + damp**2 * norm(x - x0)**2`."""
    run = solve_on_device if isinstance(system.A.backend, Executor) else _solve_on_host
    eps = float(np.finfo(system.b.dtype).eps)
    try:
        found = run(method, system, x0, options)
        if _has_blown_up(found, eps) and options.atol < _SAFE_ATOL * eps:
            looser = options._replace(atol=_SAFE_ATOL * eps, show=False)
            earlier = run(method, system, x0, looser)
            found = found if found.damped_residual < earlier.damped_residual else earlier
    except NotFinite:
        x = np.full(system.A.shape[1], math.nan, system.b.dtype)
        nan = math.nan
        return LsqResult(x, int(Status.NOT_FINITE), 0, nan, nan, nan, nan, nan, nan, nan, abs(x))
    return _verify(found, options, eps)
