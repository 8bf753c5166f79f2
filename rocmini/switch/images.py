"""New bodies for the linear filters of `cupyx.scipy.ndimage`.

CuPy's own helpers check the arguments, so a bad call raises as it did. Its sums are as precise as
CuPy's and leave out the terms of zero weights, as CuPy's do. An integer result is SciPy's.
"""

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupyx.scipy.ndimage import _filters, _filters_core, _util

from rocmini.runtime.arrays import is_aligned, overlap, overlaps_itself
from rocmini.runtime.cache import kept_table
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.locating import locate
from rocmini.signal.engine import (
    MAX_RANK,
    Edge,
    Pass,
    Rule,
    correlate,
    correlate_separably,
    tap_dtype,
)

from .declining import NotCovered, or_cupys

_EDGES = {
    "constant": Edge.CONSTANT,
    "nearest": Edge.NEAREST,
    "mirror": Edge.MIRROR,
    **dict.fromkeys(("wrap", "grid-wrap"), Edge.WRAP),
    **dict.fromkeys(("reflect", "grid-mirror"), Edge.REFLECT),
}
_SINGLE, _DOUBLE = np.dtype("f"), np.dtype("d")


class _Call(NamedTuple):
    """The arrays of a filtering that the kernels cover."""

    backend: Executor
    input: Array
    output: Array
    rule: Rule
    cval: complex

    def table(self, build: Callable[..., Any], *arguments: Any) -> Array:
        """Real weights, which are kept for the next call."""
        dtype = tap_dtype(_DOUBLE, self.rule.total)
        return kept_table(self.backend, build, *arguments, dtype, on_device=True)

    def separably(self, passes: Sequence[tuple[Pass, Array]]) -> Array:
        if not passes or any(overlap(self.backend, self.output, taps) for _, taps in passes):
            raise NotCovered
        correlate_separably(self.backend, self.input, passes, self.output, self.rule, self.cval)
        return self.output


def _is_plain(backend: Any, array: Any) -> bool:
    if not isinstance(array, cupy.ndarray) or locate("input", array)[0] is not backend:
        return False
    is_typed = array.dtype.kind in "biufc" and array.dtype.char != "e"
    return is_typed and 0 < array.ndim < MAX_RANK and array.size > 0 and is_aligned(backend, array)


def _call(
    input: Any, output: Any, cval: Any, weights: Any = None, conjugates: bool = False
) -> _Call:
    backend: Any = locate("input", input)[0] if isinstance(input, cupy.ndarray) else None
    arrays = [input] if weights is None else [input, weights]
    if not all(_is_plain(backend, array) for array in arrays):
        raise NotCovered
    if not isinstance(cval, numbers.Complex) or backend.device != cupy.cuda.runtime.getDevice():
        raise NotCovered
    is_complex = any(array.dtype.kind == "c" for array in arrays)
    if isinstance(output, type | np.dtype) and is_complex != (np.dtype(output).kind == "c"):
        raise NotCovered  # CuPy may warn, and must do so once
    if not isinstance(output, type | np.dtype | str | cupy.ndarray | None):
        raise NotCovered
    output = _util._get_output(output, input, None, is_complex)
    kind = output.dtype.kind
    if not _is_plain(backend, output) or overlaps_itself(output) or is_complex != (kind == "c"):
        raise NotCovered
    if kind == "b" or (cval.imag and not is_complex) or (kind in "iu" and not np.isfinite(cval)):
        raise NotCovered
    is_double = kind in "iu" or (weights is not None and weights.dtype.kind in "iub")
    total = np.result_type(input.dtype, output.dtype, _DOUBLE if is_double else _SINGLE)
    rule = Rule(total, skips_zeros=True, conjugates=conjugates and is_complex)
    return _Call(backend, input, output, rule, cval if is_complex else cval.real)


def _edge(mode: Any) -> Edge:
    if not isinstance(mode, str) or mode not in _EDGES:
        raise NotCovered
    return _EDGES[mode]


def _start(taps: int, origin: int, is_convolution: bool = False) -> int:
    before = taps // 2 + _util._check_origin(origin, taps)
    return before + 1 - taps if is_convolution else -before


def _axis(input: Array, axis: Any) -> int:
    if not isinstance(axis, numbers.Integral) or not -input.ndim <= axis < input.ndim:
        raise NotCovered
    return int(axis) % input.ndim


def _each(values: Any, axes: Sequence[int], name: str, kind: Any = lambda x: x) -> list[Any]:
    return _util._fix_sequence_arg(values, len(axes), name, kind)


@or_cupys
def correlate_or_convolve(
    input: Any,
    weights: Any,
    output: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    convolution: bool = False,
    axes: Any = None,
) -> Array:
    if weights is None:
        raise NotCovered
    call = _call(input, output, cval, weights, not convolution)
    _, weights, origins, modes, _ = _filters_core._check_nd_args(
        input, weights, mode, origin, axes=axes
    )
    starts = tuple([_start(n, at, convolution) for n, at in zip(weights.shape, origins)])
    weights = weights[(slice(None, None, -1),) * weights.ndim] if convolution else weights
    backend, out = call.backend, call.output
    if output is out and (overlap(backend, out, input) or overlap(backend, out, weights)):
        out = backend.empty(out.shape, out.dtype)
    correlate(backend, input, weights, out, starts, tuple(map(_edge, modes)), call.rule, call.cval)
    if out is not call.output:
        call.output[...] = out
    return call.output


def _along_one_axis(is_convolution: bool) -> Any:
    def body(
        input: Any,
        weights: Any,
        axis: Any = -1,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
    ) -> Array:
        if getattr(weights, "ndim", 0) != 1:
            raise NotCovered
        call = _call(input, output, cval, weights, not is_convolution)
        one = Pass(_axis(input, axis), _start(weights.size, origin, is_convolution), _edge(mode))
        return call.separably([(one, weights[::-1] if is_convolution else weights)])

    return or_cupys(body)


correlate1d, convolve1d = _along_one_axis(False), _along_one_axis(True)


def _bell(_: Executor, sigma: float, order: int, radius: int, dtype: np.dtype) -> Array:
    return _filters._gaussian_kernel1d(sigma, order, radius).astype(dtype)


def _gaussian(call: _Call, axis: int, sigma: float, order: int, mode: Any, radius: Any) -> Any:
    if not isinstance(radius, numbers.Integral) or radius < 0 or not sigma > 0:
        raise NotCovered
    taps = call.table(_bell, sigma, order, int(radius))
    return Pass(axis, -int(radius), _edge(mode)), taps


@or_cupys
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
) -> Array:
    call, radius = _call(input, output, cval), int(float(truncate) * float(sigma) + 0.5)
    one = _gaussian(call, _axis(input, axis), float(sigma), int(order), mode, radius)
    return call.separably([one])


@or_cupys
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
) -> Array:
    call, axes, passes = _call(input, output, cval), _util._check_axes(axes, input.ndim), []
    sigmas, orders = _each(sigma, axes, "sigma", float), _each(order, axes, "order", int)
    modes, radii = _each(mode, axes, "mode", str), _each(radius, axes, "radius")
    for axis, width, derivative, edge, reach in zip(axes, sigmas, orders, modes, radii):
        reach = int(float(truncate) * width + 0.5) if reach is None else reach
        if width > 1e-15 and reach > 0:
            passes.append(_gaussian(call, _axis(input, axis), width, derivative, edge, reach))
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


@or_cupys
def uniform_filter1d(
    input: Any,
    size: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Array:
    call = _call(input, output, cval)
    return call.separably([_uniform(call, _axis(input, axis), size, mode, origin)])


@or_cupys
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    axes: Any = None,
) -> Array:
    call, axes = _call(input, output, cval), _util._check_axes(axes, input.ndim)
    sizes, origins = _each(size, axes, "size", int), _each(origin, axes, "origin", int)
    modes = _each(mode, axes, "mode", _util._check_mode)
    along = [one for one in zip(axes, sizes, modes, origins) if one[1] > 1]
    return call.separably([_uniform(call, _axis(input, axis), *rest) for axis, *rest in along])


def _three(_: Executor, weights: tuple[float, ...], dtype: np.dtype) -> Array:
    return cupy.asarray(np.array(weights, dtype))


def _gradient(smoothing: tuple[float, ...]) -> Any:
    def body(
        input: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
    ) -> Array:
        call, edge = _call(input, output, cval), _edge(mode)
        axis, table = _axis(input, axis), functools.partial(call.table, _three)
        # The difference comes first, as in SciPy. With a constant edge the order matters.
        passes = [(Pass(axis, -1, edge), table((-1, 0, 1)))]
        passes += [(Pass(a, -1, edge), table(smoothing)) for a in range(input.ndim) if a != axis]
        return call.separably(passes)

    return or_cupys(body)


sobel, prewitt = _gradient((1, 2, 1)), _gradient((1, 1, 1))
