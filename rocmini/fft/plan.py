"""The public `Plan`."""

import functools
import math
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.array_utils import normalize_axis_tuple

from ..runtime.arrays import checked_out, item_strides, readable
from ..runtime.dispatch import default_place, locate
from ..runtime.executor import Array, Executor, Program
from ..runtime.integers import as_integers, is_power_of_two
from ..runtime.layout import c_strides
from ..twiddle.tables import MAX_LENGTH
from .planner import Problem, plan_fft

# The power of the length that divides a forward transform.
_FORWARD_SCALING = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}


class Plan:
    """A complex transform over `axes` (default: all) of arrays of one shape and dtype.

    It serves both directions, every `norm`, any strides, and several threads and streams at once.
    `passes`, `scratch_bytes` and `print(plan)` describe it for C-ordered arrays, on the device or
    emulated target that is current when it is made.
    """

    def __init__(self, shape: Any, dtype: Any, axes: Any = None) -> None:
        self.shape, self.dtype = as_integers("shape", shape), np.dtype(dtype)
        if min(self.shape, default=0) < 0:
            raise ValueError(f"shape must not be negative; got {self.shape}")
        if self.dtype not in (np.complex64, np.complex128):
            raise TypeError(f"dtype must be complex64 or complex128; got {self.dtype}")
        rank = len(self.shape)
        axes = range(rank) if axes is None else axes
        self.axes = normalize_axis_tuple(as_integers("axes", axes), rank, "axes")
        for axis in self.axes:
            if not 1 <= (length := self.shape[axis]) <= MAX_LENGTH:
                raise ValueError(f"shape[{axis}] must be from 1 to 2**32 to transform; got {length}")
            if not is_power_of_two(length):
                raise ValueError(f"shape[{axis}] must be a power of two to transform; got {length}")
        self._points = math.prod(self.shape[axis] for axis in self.axes)
        self._strides = c_strides(self.shape)

        place = default_place()
        self.scratch_bytes = 0
        kernels = [f"axis {axis}, length {self.shape[axis]}: scipy.fft" for axis in self.axes]
        if isinstance(place, Executor):
            problem = Problem(self.shape, self.dtype, self.axes, self._strides, self._strides)
            steps, scratch_items = plan_fft(problem, place.target)
            kernels, self.scratch_bytes = list(map(str, steps)), scratch_items * self.dtype.itemsize
        self.passes = len(kernels)
        self._description = "\n  ".join([f"{self!r} on {place.description}", *kernels])

    def __repr__(self) -> str:
        return f"Plan({self.shape}, {self.dtype.name!r}, axes={self.axes})"

    def __str__(self) -> str:
        return self._description

    def forward(self, x: Any, *, norm: str | None = None, out: Array | None = None) -> Array:
        """`scipy.fft.fftn(x, axes=self.axes, norm=norm)`. `out` must not overlap x."""
        return self._transform("x", x, 1, norm, out)

    def inverse(self, y: Any, *, norm: str | None = None, out: Array | None = None) -> Array:
        """`scipy.fft.ifftn(y, axes=self.axes, norm=norm)`. `out` must not overlap y."""
        return self._transform("y", y, -1, norm, out)

    def _transform(self, name: str, given: Any, sign: int, norm: str | None, out: Array) -> Array:
        if not isinstance(norm, str | None) or norm not in _FORWARD_SCALING:
            raise ValueError(f"norm must be 'backward', 'ortho' or 'forward'; got {norm!r}")
        place, x = locate(name, given)
        if x.shape != self.shape:
            raise ValueError(f"{name} has shape {x.shape}, but the plan is for {self.shape}")
        with place.scope():
            if out is None:
                out = place.empty(self.shape, self.dtype)
            else:
                checked_out(place, name, out, self.shape, self.dtype, **{name: x})
            x = readable(place, x)
            if x.dtype != self.dtype:
                x = self._in_precision(name, x, typed=hasattr(given, "dtype"))
            if not isinstance(place, Executor):
                transform = scipy.fft.fftn if sign > 0 else scipy.fft.ifftn
                out[...] = transform(x, axes=self.axes, norm=norm)
                return out
            problem = Problem(
                self.shape, self.dtype, self.axes, item_strides(x), item_strides(out),
                x.dtype.kind == "f",
            )  # fmt: skip
            run, scratch_items = _program(place, problem)
            scratch = place.empty(scratch_items, self.dtype) if scratch_items else None
            scalars = _scalars(self.dtype, self._points, sign, norm)
            run({"source": x, "out": out, "scratch": scratch, **scalars})
        return out

    def _in_precision(self, name: str, x: Array, typed: bool) -> Array:
        """Integers and lists take the plan's precision; other arrays must have it already."""
        real = np.dtype(self.dtype.char.lower())
        if x.dtype.kind in "biu" or x.dtype == real or (not typed and x.dtype.kind in "fc"):
            return x.astype(self.dtype if x.dtype.kind == "c" else real, copy=False)
        raise TypeError(f"{name} has dtype {x.dtype}, but the plan is for {self.dtype}")


@functools.lru_cache(256)
def _scalars(dtype: np.dtype, points: int, sign: int, norm: str | None) -> dict[str, Any]:
    power = _FORWARD_SCALING[norm]
    real, scale = np.finfo(dtype).dtype.type, points ** -(power if sign > 0 else 1 - power)
    values = {"one": 1, "sign": sign, "scale": scale, "signed_scale": sign * scale}
    return {name: real(value) for name, value in values.items()}


@functools.lru_cache(128)
def _program(executor: Executor, problem: Problem) -> tuple[Program, int]:
    schedule = plan_fft(problem, executor.target)
    return executor.bind(schedule.steps), schedule.scratch_items
