"""From a transform's arguments to its result."""

from typing import Any

import numpy as np

from rocmini.fft._execution.execute import NO_FACTORS, can_overwrite, execute
from rocmini.fft._problem.broadcasting import (
    Factors,
    broadcast_with_pre,
    checked_factors,
    with_post,
)
from rocmini.fft._problem.request import Kind, Request, along_axes, along_one_axis, integers
from rocmini.fft._problem.variants import centered
from rocmini.fft.plan import Plan, cache_for
from rocmini.runtime.arrays import readable
from rocmini.runtime.executor import Array, Backend
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import as_integer
from rocmini.runtime.locating import is_borrowed, is_cupy, locate


def along_one(
    kind: Kind,
    x: Any,
    n: Any,
    axis: Any,
    norm: str | None,
    overwrite_x: bool,
    workers: Any,
    plan: Plan | None,
    out: Array | None,
    pre: Any = None,
    post: Any = None,
    is_centered: bool = False,
) -> Array:
    backend, array, factors = _operands(x, pre, post)
    n = None if n is None else as_integer("n", n)
    request = along_one_axis(kind, array.shape, array.dtype, n, as_integer("axis", axis), norm)
    return _run(backend, request, x, array, overwrite_x, workers, plan, out, factors, is_centered)


def along_many(
    kind: Kind,
    x: Any,
    s: Any,
    axes: Any,
    norm: str | None,
    overwrite_x: bool,
    workers: Any,
    plan: Plan | None,
    out: Array | None,
    pre: Any = None,
    post: Any = None,
    is_centered: bool = False,
) -> Array:
    backend, array, factors = _operands(x, pre, post)
    s, axes = integers("shape", s), integers("axes", axes)
    request = along_axes(kind, array.shape, array.dtype, s, axes, norm)
    return _run(backend, request, x, array, overwrite_x, workers, plan, out, factors, is_centered)


def _operands(x: Any, pre: Any, post: Any) -> tuple[Backend, Array, Factors]:
    backend, array = locate("x", x)
    if pre is None and post is None:
        return backend, array, NO_FACTORS
    factors = checked_factors(backend, pre=pre, post=post)
    return backend, broadcast_with_pre(backend, array, factors), factors


def _run(
    backend: Backend,
    request: Request,
    given: Any,
    x: Array,
    overwrite_x: bool,
    workers: int | None,
    plan: Plan | None,
    out: Array | None,
    factors: Factors,
    is_centered: bool,
) -> Array:
    if workers is not None:
        with scipy.fft.set_workers(workers):  # checks the number; only the host uses it
            return _run(
                backend, request, given, x, overwrite_x, None, plan, out, factors, is_centered
            )
    cache = cache_for(request, plan)
    if factors:
        request, x = with_post(backend, request, x, factors)
    elif not request.lines and out is None:
        with backend.capturable(x):
            return readable(backend, x).copy() if is_borrowed(given) else x
    request = centered(request) if is_centered else request
    in_place = (
        overwrite_x
        and (out is None or out is given)
        and (isinstance(given, np.ndarray) or is_cupy(given))
        and can_overwrite(backend, request, x)
    )
    return execute(backend, request, x, None if in_place else out, cache, in_place, "x", factors)
