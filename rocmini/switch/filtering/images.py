"""New bodies for the linear filters of `cupyx.scipy.ndimage`.

CuPy's own helpers check the arguments, so a bad call raises as it did. Its sums are as precise as
CuPy's and leave out the terms of zero weights, as CuPy's do. An integer result is SciPy's.
"""

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.arrays import overlap, overlaps_itself
from rocmini.runtime.cache import kept_table
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import Array, Executor
from rocmini.signal.engine import (
    Correlation,
    Edge,
    Pass,
    Rule,
    View,
    correlation,
    separable_correlation,
    tap_dtype,
)

from .covering import Job, NotCovered, covered_axis, covering, cupy, planned_once

_filters, _filters_core, _util = (
    gpu_module().peer(f"ndimage.{name}") for name in ("_filters", "_filters_core", "_util")
)
_EDGES = {
    "constant": Edge.CONSTANT,
    "nearest": Edge.NEAREST,
    "mirror": Edge.MIRROR,
    **dict.fromkeys(("wrap", "grid-wrap"), Edge.WRAP),
    **dict.fromkeys(("reflect", "grid-mirror"), Edge.REFLECT),
}
_SINGLE, _DOUBLE = np.dtype("f"), np.dtype("d")


class _Call(NamedTuple):
    """A filtering that the kernels cover."""

    backend: Executor
    input: View
    output: View
    rule: Rule
    cval: complex

    def table(self, build: Callable[..., Any], *arguments: Any) -> Array:
        """Real weights, which are kept for the next call."""
        dtype = tap_dtype(_DOUBLE, self.rule.total)
        return kept_table(self.backend, build, *arguments, dtype, on_device=True)

    def job(self, run: Correlation, tables: Sequence[Array] = ()) -> Job:
        """Without `tables`, the taps are each call's own `weights`."""
        empty, (shape, _, dtype) = self.backend.empty, self.output

        def filter(given: dict[str, Any]) -> Array:
            output = given.get("output")
            output = output if isinstance(output, cupy.ndarray) else empty(shape, dtype)
            return run(given["input"], output, *tables or [given["weights"]])

        return Job(filter, sum(table.nbytes for table in tables))

    def separably(self, passes: Sequence[tuple[Pass, Array]], are_tables: bool = True) -> Job:
        if not passes:
            raise NotCovered
        seen = [(one, View.of(taps)) for one, taps in passes]
        run = separable_correlation(
            self.backend, self.input, seen, self.output, self.rule, self.cval
        )
        return self.job(run, [taps for _, taps in passes] * are_tables)


def _call(input: Any, output: Any, cval: Any, *weights: Any, reverses: bool = False) -> _Call:
    backend, is_given = covering(input, *weights), isinstance(output, cupy.ndarray)
    is_complex = any(array.dtype.kind == "c" for array in (input, *weights))
    if not isinstance(cval, numbers.Complex) or (cval.imag and not is_complex):
        raise NotCovered
    fill = complex(cval)
    if is_given:
        if (
            covering(output) is not backend
            or output.shape != input.shape
            or overlaps_itself(output)
        ):
            raise NotCovered
        dtype = output.dtype
    elif output is None:
        dtype = np.promote_types(input.dtype, "F") if is_complex else input.dtype
    elif isinstance(output, type | np.dtype | str):
        dtype = np.dtype(output)
    else:
        raise NotCovered
    rounds = dtype.kind in "iu"
    if dtype.char not in ("FD" if is_complex else "fd" + np.typecodes["AllInteger"]):
        raise NotCovered
    if not dtype.isnative or (rounds and not np.isfinite(fill)):
        raise NotCovered
    is_double = rounds or any(array.dtype.kind in "iub" for array in weights)
    rule = Rule(
        np.result_type(input.dtype, dtype, _DOUBLE if is_double else _SINGLE),
        reverses,
        conjugates=not reverses,
        skips_zeros=True,
        is_in_place=is_given and any(overlap(backend, output, x) for x in (input, *weights)),
    )
    result = View.of(output) if is_given else View.dense(input.shape, dtype)
    return _Call(backend, View.of(input), result, rule, fill if is_complex else fill.real)


def _edge(mode: Any) -> Edge:
    if not isinstance(mode, str) or mode not in _EDGES:
        raise NotCovered
    return _EDGES[mode]


def _start(taps: int, origin: int, is_convolution: bool = False) -> int:
    before = taps // 2 + _util._check_origin(origin, taps)
    return before + 1 - taps if is_convolution else -before


def _each(values: Any, axes: Sequence[int], name: str, kind: Any = lambda x: x) -> list[Any]:
    return _util._fix_sequence_arg(values, len(axes), name, kind)


@planned_once
def correlate_or_convolve(
    input: Any,
    weights: Any,
    output: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    convolution: bool = False,
    axes: Any = None,
) -> Job:
    call = _call(input, output, cval, weights, reverses=convolution)
    checked = _filters_core._check_nd_args(input, weights, mode, origin, axes=axes)
    _, taps, origins, modes, _ = checked
    starts = tuple([_start(n, at, convolution) for n, at in zip(taps.shape, origins)])
    views, edges = (call.input, View.of(taps), call.output), tuple(map(_edge, modes))
    return call.job(correlation(call.backend, *views, starts, edges, call.rule, call.cval))


def _along_one_axis(is_convolution: bool) -> Any:
    def body(
        input: Any,
        weights: Any,
        axis: Any = -1,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
    ) -> Job:
        if getattr(weights, "ndim", 0) != 1:
            raise NotCovered
        call = _call(input, output, cval, weights, reverses=is_convolution)
        one = Pass(
            covered_axis(input, axis), _start(weights.size, origin, is_convolution), _edge(mode)
        )
        return call.separably([(one, weights)], are_tables=False)

    return planned_once(body)


correlate1d, convolve1d = _along_one_axis(False), _along_one_axis(True)


def _bell(_: Executor, sigma: float, order: int, radius: int, dtype: np.dtype) -> Array:
    return _filters._gaussian_kernel1d(sigma, order, radius).astype(dtype)


def _gaussian(call: _Call, axis: int, sigma: float, order: int, mode: Any, radius: Any) -> Any:
    if not isinstance(radius, numbers.Integral) or radius < 0 or not sigma > 0:
        raise NotCovered
    taps = call.table(_bell, sigma, order, int(radius))
    return Pass(axis, -int(radius), _edge(mode)), taps


@planned_once
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
) -> Job:
    call, radius = _call(input, output, cval), int(float(truncate) * float(sigma) + 0.5)
    one = _gaussian(call, covered_axis(input, axis), float(sigma), int(order), mode, radius)
    return call.separably([one])


@planned_once
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Job:
    call, axes, passes = _call(input, output, cval), _util._check_axes(axes, input.ndim), []
    if max(sigmas := _each(sigma, axes, "sigma", float), default=0) <= 1e-15:
        raise NotCovered
    orders, radii = _each(order, axes, "order", int), _each(radius, axes, "radius")
    modes = _each(mode, axes, "mode", str)
    for axis, width, derivative, edge, reach in zip(axes, sigmas, orders, modes, radii):
        reach = int(float(truncate) * width + 0.5) if reach is None else reach
        if width > 1e-15 and (reach > 0 or derivative):
            passes.append(
                _gaussian(call, covered_axis(input, axis), width, derivative, edge, reach)
            )
        elif edge not in _EDGES:
            raise NotCovered
    return call.separably(passes)


def _box(_: Executor, size: int, weight: float, dtype: np.dtype) -> Array:
    return cupy.asarray(np.full(size, weight, dtype))


def _uniform(call: _Call, axis: int, size: Any, mode: Any, origin: Any) -> tuple[Pass, Array]:
    """A mean of integers is a whole sum, divided once, so that it is exact."""
    if not isinstance(size, numbers.Integral) or size < 1:
        raise NotCovered
    divisor = int(size) if call.output.dtype.kind in "iu" else 1
    taps = call.table(_box, int(size), divisor / int(size))
    return Pass(axis, _start(int(size), origin), _edge(mode), divisor), taps


@planned_once
def uniform_filter1d(
    input: Any,
    size: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Job:
    call = _call(input, output, cval)
    return call.separably([_uniform(call, covered_axis(input, axis), size, mode, origin)])


@planned_once
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    axes: Any = None,
) -> Job:
    call, axes = _call(input, output, cval), _util._check_axes(axes, input.ndim)
    sizes, origins = _each(size, axes, "size", int), _each(origin, axes, "origin", int)
    modes = _each(mode, axes, "mode", _util._check_mode)
    along = [one for one in zip(axes, sizes, modes, origins) if one[1] > 1]
    return call.separably(
        [_uniform(call, covered_axis(input, axis), *rest) for axis, *rest in along]
    )


def _three(_: Executor, weights: tuple[float, ...], dtype: np.dtype) -> Array:
    return cupy.asarray(np.array(weights, dtype))


def _gradient(smoothing: tuple[float, ...]) -> Any:
    def body(
        input: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
    ) -> Job:
        call, edge = _call(input, output, cval), _edge(mode)
        axis, table = covered_axis(input, axis), functools.partial(call.table, _three)
        # The difference comes first, as in SciPy. With a constant edge the order matters.
        passes = [(Pass(axis, -1, edge), table((-1, 0, 1)))]
        passes += [(Pass(a, -1, edge), table(smoothing)) for a in range(input.ndim) if a != axis]
        return call.separably(passes)

    return planned_once(body)


sobel, prewitt = _gradient((1, 2, 1)), _gradient((1, 1, 1))
