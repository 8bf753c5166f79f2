"""LSQR and LSMR. An iteration is five kernels that move the matrix twice and 16 or 18 vectors."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse.linalg._problem.scaling import power_of_two_near, scale_by
from rocmini.sparse.linalg._problem.systems import System

from .methods import Method, Status
from .restarts import MAX_STALLS
from .stages import Stages, batch_size, compile_stages


class Stop(IntEnum):
    """SciPy's `istop`. The kernels also give 3, for a condition number over the limit."""

    NO_ITERATION = 0
    SOLVED = 1
    MINIMISED = 2
    SOLVED_TO_EPS = 4  # to machine precision
    MINIMISED_TO_EPS = 5
    ILL_CONDITIONED = 6
    OUT_OF_ITERATIONS = 7


class Stage(IntEnum):
    LEFT = 0
    RIGHT = 1
    STEP = 2
    CHECK = 3


class LsqOptions(NamedTuple):
    damp: float
    atol: float
    btol: float
    conlim: float
    iterations: int
    show: bool
    variances: bool = False


class LsqResult(NamedTuple):
    """The residual norms and the gradient are computed from x, not taken from the recurrence."""

    x: Array
    istop: int
    iterations: int
    residual: float
    damped_residual: float
    gradient_ratio: float  # the gradient's norm, divided by `damped_residual`
    matrix_norm: float
    condition: float
    x_norm: float
    b_norm: float
    variances: Array | None = None


def _start(stages: Stages, vectors: tuple[Any, ...]) -> Callable[[], None]:
    A, adjoint, (_, u, v, q, t, *_) = stages.system.A, stages.system.A.adjoint(), vectors

    def iterate() -> None:
        A.apply(v, q)
        stages.run(Stage.LEFT, vectors)
        adjoint.apply(u, t)
        stages.run(Stage.RIGHT, vectors)
        stages.run(Stage.STEP, vectors)

    return iterate


# `pivot` and `rhs` are the last entries of the rotated bidiagonal matrix and right-hand side, and
# `psi_norm` is the part of the residual that the damping's rotations have moved out of `rhs`.
_COMMON = """op_scale damp atol btol conlim roundoff b_norm needs_check alpha beta pivot rhs
    psi_norm residual gradient matrix_norm condition x_norm"""
_LSMR_ONLY = """rho rho_bar cosine_bar sine_bar zeta zeta_bar rho_dot beta_dot tau theta_tilde
    max_pivot min_pivot"""
LSQR = Method("lsqr", Stage, (*_COMMON.split(), "inverse_square"), _start, has_real_scalars=True)
LSMR = Method("lsmr", Stage, (*_COMMON.split(), *_LSMR_ONLY.split()), _start, has_real_scalars=True)


def true_norms(
    system: System, x: Array, x0: Array | None, damp: float
) -> tuple[float, float, float]:
    """Returns the `residual`, `damped_residual` and `gradient_ratio` of an `LsqResult`."""
    A, r = system.A, system.residual(x)
    scale = power_of_two_near(residual := norm2(r))
    gradient = A.adjoint()(scale_by(r, 1 / scale, r.dtype if A.is_matrix else x.dtype))
    damped = residual
    if damp:
        damping = scale_by(x if x0 is None else x - x0, damp / scale, wide_dtype(x.dtype))
        damped, gradient = math.hypot(residual, norm2(damping) * scale), gradient - damp * damping
    return residual, damped, damped and norm2(gradient) * (scale / damped)


def solve_on_device(
    method: Method, system: System, x0: Array | None, options: LsqOptions
) -> LsqResult:
    A, b, dtype, executor = system.A, system.b, system.b.dtype, system.A.backend
    assert isinstance(executor, Executor)
    xp, columns, b_norm = executor.xp, A.shape[1], norm2(b)
    x0 = None if b_norm == 0 and method is LSMR else x0
    compile_stages(method, system)
    r = b if x0 is None else system.residual(x0)
    # The kernels work with r / scale and op_scale * A, whose norms are both about 1.
    scale = power_of_two_near(beta := norm2(r))
    u = scale_by(r, 1 / scale, dtype)
    t = xp.empty(columns, dtype)
    A.adjoint().apply(u, t)
    t_norm, beta = norm2(t), beta / scale
    op_scale, sums = 1 / power_of_two_near(t_norm), xp.zeros(columns) if options.variances else None
    start, condition = xp.zeros(columns, dtype) if x0 is None else x0, float(method is LSMR)
    if not math.isfinite(t_norm + beta) or t_norm == 0:
        istop, norms = int(Status.NOT_FINITE if t_norm else Stop.NO_ITERATION), (beta * scale,) * 2
        return LsqResult(start, istop, 0, *norms, t_norm, 0.0, condition, 0.0, b_norm, sums)

    v, alpha = scale_by(t, 1 / t_norm, dtype), t_norm * op_scale / beta
    # LSMR's test counts x0 in the norm of x, and LSQR's does not.
    x = scale_by(start, 1 / scale / op_scale, dtype) if method is LSMR else xp.zeros_like(v)
    last = xp.zeros_like(v) if method is LSMR else sums
    vectors = columns, u, v, xp.empty_like(u), t, x, v.copy(), last
    iterate = method.start(stages := Stages(executor, method, system), vectors)
    state = {
        "status": Status.RUNNING,
        "iterations": 0,
        **{name: getattr(options, name) for name in ("atol", "btol", "conlim")},
        **{"op_scale": op_scale, "damp": options.damp * op_scale},
        "roundoff": np.finfo(dtype).eps / 2,
        **{"b_norm": b_norm / scale, "alpha": alpha, "beta": beta, "pivot": alpha, "rhs": beta},
        **{"matrix_norm": 0.0, "condition": condition, "x_norm": 0.0},
    }
    if method is LSMR:
        state |= dict.fromkeys(("rho", "rho_bar", "cosine_bar", "rho_dot"), 1.0)
        state["zeta_bar"] = alpha * beta
    if options.show:
        print(f"{method.name}: iteration, and the norms of r, of A.H @ r and of A")

    for _ in range(MAX_STALLS):
        stages.resume(state)
        while state["status"] == Status.RUNNING and state["iterations"] < options.iterations:
            may_run_ahead = A.is_native and not options.show
            for _ in range(batch_size(state["iterations"], options.iterations, may_run_ahead)):
                iterate()
            stages.run(Stage.CHECK, vectors)
            state = stages.progress()
            if options.show:
                sizes = [state["residual"] * scale, state["gradient"] * scale / op_scale]
                sizes.append(state["matrix_norm"] / op_scale)
                print(f"{state['iterations']:6}", *(f"{size:11.3e}" for size in sizes))
        found = scale_by(x, scale * op_scale, dtype)
        found = found + x0 if method is LSQR and x0 is not None else found
        residual, damped, ratio = true_norms(system, found, x0, options.damp)
        steps, norm, x_norm = state["iterations"], state["matrix_norm"], state["x_norm"]
        istop = state["status"] or int(Stop.OUT_OF_ITERATIONS if steps else Stop.NO_ITERATION)
        allowed = options.btol * b_norm + options.atol * norm * x_norm * scale
        is_met = damped <= allowed or ratio <= options.atol * (norm / op_scale)
        if is_met or istop not in (Stop.SOLVED, Stop.MINIMISED):
            break
        # Only the recurrence meets the criterion, so continue with tighter tolerances.
        state |= {"status": Status.RUNNING, "atol": state["atol"] / 2, "btol": state["btol"] / 2}
    estimates = norm / op_scale, state["condition"], x_norm * scale * op_scale
    sums = None if sums is None else sums * op_scale * op_scale
    return LsqResult(found, istop, steps, residual, damped, ratio, *estimates, b_norm, sums)
