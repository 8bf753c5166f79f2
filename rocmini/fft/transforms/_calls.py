"""From a transform's arguments to its result."""

from typing import Any

import numpy as np
import scipy.fft

from rocmini.fft._execution.running import NO_FACTORS, can_overwrite, execute
from rocmini.fft._problem.broadcasting import Factors, beside_pre, checked_factors, with_post
from rocmini.fft._problem.request import Kind, Request, along_axes, along_one_axis, integers
from rocmini.fft._problem.variants import centered
from rocmini.fft.plan import Plan, cache_for
from rocmini.runtime.arrays import readable
from rocmini.runtime.dispatch import is_borrowed, is_cupy, locate
from rocmini.runtime.executor import Array, Place
from rocmini.runtime.integers import as_integer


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
    place, array, factors = _operands(x, pre, post)
    n = None if n is None else as_integer("n", n)
    request = along_one_axis(kind, array.shape, array.dtype, n, as_integer("axis", axis), norm)
    return _run(place, request, x, array, overwrite_x, workers, plan, out, factors, is_centered)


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
    place, array, factors = _operands(x, pre, post)
    s, axes = integers("shape", s), integers("axes", axes)
    request = along_axes(kind, array.shape, array.dtype, s, axes, norm)
    return _run(place, request, x, array, overwrite_x, workers, plan, out, factors, is_centered)


def _operands(x: Any, pre: Any, post: Any) -> tuple[Place, Array, Factors]:
    place, array = locate("x", x, True)
    if pre is None and post is None:
        return place, array, NO_FACTORS
    factors = checked_factors(place, pre=pre, post=post)
    return place, beside_pre(place, array, factors), factors


def _run(
    place: Place,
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
                place, request, given, x, overwrite_x, None, plan, out, factors, is_centered
            )
    cache = cache_for(request, plan)
    if factors:
        request, x = with_post(place, request, x, factors)
    elif not request.lines and out is None:
        with place.capturable(x):
            return readable(place, x).copy() if is_borrowed(given) else x
    request = centered(request) if is_centered else request
    in_place = (
        overwrite_x
        and (out is None or out is given)
        and (isinstance(given, np.ndarray) or is_cupy(given))
        and can_overwrite(place, request, x)
    )
    return execute(place, request, x, None if in_place else out, cache, in_place, "x", factors)
