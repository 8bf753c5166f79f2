"""Plans a function on arrays of any size, with no CuPy and no memory. Write it with NumPy."""

import types
import weakref

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from rocmini.fft.engine import Kind, along_axes
from rocmini.fusion._recording.plans import plan_fused
from rocmini.fusion.engine import (
    REDUCTION,
    ROLL,
    TRANSFORM,
    Ending,
    Number,
    Operation,
    Reduction,
    Rule,
    Stretch,
    View,
)


class Buffer:
    def __init__(self, trace):
        self.trace, self.number = trace, trace.buffers
        trace.buffers += 1
        trace.alive[self.number] = self


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """`layout` is a NumPy array that is never read."""

    def __init__(self, buffer, layout):
        self.buffer, self.layout, self.shape, self.dtype = (
            buffer,
            layout,
            layout.shape,
            layout.dtype,
        )

    @classmethod
    def new(cls, trace, shape, dtype):
        interface = {
            "version": 3,
            "data": (2**60, False),
            "shape": shape,
            "typestr": np.dtype(dtype).str,
        }
        return cls(Buffer(trace), np.asarray(types.SimpleNamespace(__array_interface__=interface)))

    def view(self):
        offset = self.layout.ctypes.data - 2**60
        return View.of(self.buffer.number, offset, self.shape, self.dtype, self.layout.strides)

    def record(self, name, shape, dtype, detail, operands=None, out=None):
        trace = self.buffer.trace
        out = Traced.new(trace, shape, dtype) if out is None else out
        given = [
            x.view() if isinstance(x, Traced) else Number(0, detail[i])
            for i, x in enumerate(operands or [self])
        ]
        operation = Operation(Rule(name, shape, dtype, detail, None), tuple(given), out.view())
        new = trace.buffers - len(trace.stretch.alignments)
        trace.stretch = Stretch(trace.stretch, operation, (0,) * new)
        return out

    def __array_ufunc__(self, ufunc, method, *given, out=(None,)):
        name = ufunc.__name__
        if name == "power":
            name, given = ("square", given[:1]) if given[1] == 2 else ("small_power", given)
        kinds = [getattr(x, "dtype", type(x)) for x in given]
        *casts, dtype = (np.square if name == "square" else ufunc).resolve_dtypes((*kinds, None))
        shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in given))
        return self.record(name, shape, dtype, tuple(casts), given, *out)

    def __getitem__(self, index):
        return Traced(self.buffer, self.layout[index])

    def __setitem__(self, index, value):
        part = self[index]
        if not isinstance(value, Traced) or value.view() != part.view():
            self.record("cast", part.shape, self.dtype, (self.dtype,), [value], part)

    real = property(lambda self: Traced(self.buffer, self.layout.real))
    imag = property(lambda self: Traced(self.buffer, self.layout.imag))

    def conj(self):
        return np.conjugate(self)

    def _reduced(self, function, axis):
        rank = len(self.shape)
        axes = normalize_axis_tuple(range(rank) if axis is None else axis, rank)
        shape = tuple(n for a, n in enumerate(self.shape) if a not in axes)
        return self.record(REDUCTION, shape, self.dtype, Reduction(function, axes))

    def sum(self, axis=None):
        return self._reduced("add", axis)

    def max(self, axis=None):
        return self._reduced("maximum", axis)


def _roll(x, shifts, axes):
    starts = [0] * len(x.shape)
    for shift, axis in np.broadcast(shifts, axes):
        starts[axis] -= int(shift)
    return x.record(ROLL, x.shape, x.dtype, tuple(starts))


class _Transforms:
    def __getattr__(self, name):
        def shift(x, axes):
            sign = 1 if name == "fftshift" else -1
            return _roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)

        def transform(x, axis=-1, axes=None, norm=None):
            axes = axes or {"2": (-2, -1), "n": None}.get(name[-1], (axis,))
            request = along_axes(Kind(f"{name.rstrip('2n')}n"), x.shape, x.dtype, None, axes, norm)
            return x.record(TRANSFORM, request.out_shape, request.out_dtype, request)

        return shift if name.endswith("shift") else transform


def steps_of(function, arguments, target):
    """From the shape and the dtype of each argument."""
    xp = types.SimpleNamespace(**vars(np))
    vars(xp).update(fft=_Transforms(), roll=_roll, sum=Traced.sum, mean=Traced.sum)
    trace = types.SimpleNamespace(buffers=0, alive=weakref.WeakValueDictionary(), stretch=Stretch())
    arrays = [Traced.new(trace, *argument) for argument in arguments]
    _results = function(xp, *arrays)
    alive = frozenset(trace.alive)
    return plan_fused(Ending(trace.stretch, alive, alive).job(), target, 2**40).steps
