"""Linear convolution by transforms: whole, or by overlap-save along one of its axes."""

import math
from typing import NamedTuple

import numpy as np

from rocmini.fft._codegen.general import general_schedule
from rocmini.fft._codegen.overlap_save import plan_overlap_save
from rocmini.fft._planning.factoring import padded_length
from rocmini.fft._planning.sweeps import Rows
from rocmini.fft._planning.tiling import AxisAccess, Tile, best_tile, whole_costs
from rocmini.fft._problem import variants
from rocmini.fft._problem.frames import Framing
from rocmini.fft._problem.request import Kind, Request, along_axes, floating_dtype
from rocmini.runtime.arrays import readable
from rocmini.runtime.cache import SHARED, program_for
from rocmini.runtime.cards.target import Target
from rocmini.runtime.deferring import current
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Step

from .execute import check_limits, execute, likely_problem, specialized_steps

_ROW_ALIGNMENT = 8  # items; columns are slow to store unless rows start on a sector
_CLEAR_GAIN = 0.85  # the fraction of the whole transform's cost that frames must get below
_MIN_SLAB = 2**26  # bytes; the GPU would finish a smaller one before the next is launched
# Along several axes, a smaller array gains less than the further launches cost. The other axes'
# lengths each need a kernel too, which from this size any transform gets at once.
_MIN_ITEMS = 2**23


class Crop(NamedTuple):
    """The part of the full convolution along one axis that a mode keeps."""

    start: int
    kept: int
    period: int  # the shortest circular convolution whose wrapped ends miss that part


def convolution_dtype(in1: Array, in2: Array) -> np.dtype:
    return np.promote_types(floating_dtype(in1.dtype), floating_dtype(in2.dtype))


def batch_shape(
    shape: tuple[int, ...], other: tuple[int, ...], axes: tuple[int, ...]
) -> tuple[int, ...]:
    return tuple(n if a in axes else max(n, m) for a, (n, m) in enumerate(zip(shape, other)))


def convolve_by_fft(
    backend: Executor, signal: Array, kernel: Array, crops: dict[int, Crop]
) -> Array:
    dtype, axes = convolution_dtype(signal, kernel), tuple(crops)
    shape = batch_shape(signal.shape, kernel.shape, axes)
    lengths = {axis: padded_length(crop.period) for axis, crop in crops.items()}
    starts = {axis: crop.start for axis, crop in crops.items()}
    if dtype.char in "fdFD" and (tiled := _tiled_axis(backend, shape, kernel, dtype, crops)):
        job = _OverlapSave(backend, kernel, dtype, crops, *tiled)
        if current.tape is None:
            return job(signal)
        return current.tape.unfused(job, (signal,))
    signal = signal if signal.shape == shape else backend.xp.broadcast_to(signal, shape)
    kept = tuple(crop.kept for crop in crops.values())
    request = variants.filtered(_forward(signal, dtype, lengths), kept)
    backend.compile_ahead(_filter_steps, request)  # beside those of the kernel's spectrum
    # The kernel is read rolled, so that the part to keep comes first and a crop is enough.
    h = _spectrum(backend, kernel, dtype, lengths, starts)
    return execute(backend, request, signal, None, SHARED, factors={"h": h})


def _filter_steps(request: Request, target: Target) -> tuple[Step, ...]:
    """For C-ordered arrays. There are none if the general kernels will begin the job."""
    assert request.inverse
    problem = likely_problem(request, h=(request.inverse.shape, request.inverse.dtype))
    return () if general_schedule(problem) else specialized_steps(problem, target)


def _forward(x: Array, dtype: np.dtype, lengths: dict[int, int]) -> Request:
    kind = Kind("fftn" if dtype.kind == "c" else "rfftn")
    precision = np.dtype(dtype.char.upper() if x.dtype.kind == "c" else dtype.char.lower())
    request = along_axes(kind, x.shape, precision, tuple(lengths.values()), tuple(lengths), None)
    check_limits(request)
    return request


def _pitched(backend: Executor, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    *rows, width = shape
    pitch = ceil_div(width, _ROW_ALIGNMENT) * _ROW_ALIGNMENT if width >= 256 else width
    return backend.empty((*rows, pitch), dtype)[..., :width]


def _spectrum(
    backend: Executor, x: Array, dtype: np.dtype, lengths: dict[int, int], rolls: dict[int, int]
) -> Array:
    request = _forward(x, dtype, lengths)
    request = variants.rotated(request, tuple(rolls.get(axis, 0) for axis in lengths))
    spectrum = _pitched(backend, request.out_shape, request.out_dtype)
    execute(backend, request, x, spectrum, SHARED)
    return spectrum


def _tiled_axis(
    backend: Executor,
    shape: tuple[int, ...],
    kernel: Array,
    dtype: np.dtype,
    crops: dict[int, Crop],
) -> tuple[int, Tile] | None:
    """The axis that gains most from frames, if any does."""
    itemsize, is_alone, choices = 2 * np.finfo(dtype).dtype.itemsize, len(crops) == 1, []
    if not is_alone and math.prod(shape) < _MIN_ITEMS:
        return None
    kernel_fraction = math.prod(kernel.shape[a] / n for a, n in enumerate(shape) if a not in crops)
    for axis, crop in crops.items():
        along = AxisAccess(
            itemsize, is_alone and dtype.kind == "f", math.prod(shape[axis + 1 :]) > 1
        )
        tile = best_tile(kernel.shape[axis], along, backend.target)
        if tile and crop.kept > tile.length and shape[axis] > tile.length:
            length = padded_length(crop.period)
            trip, one_way = whole_costs(length, along, backend.target)
            whole = (trip + kernel_fraction * one_way) * length / crop.kept
            framed = tile.cost + kernel_fraction * tile.length / crop.kept
            if framed < _CLEAR_GAIN * whole:
                choices.append((framed - whole, axis, tile))
    return min(choices)[1:] if choices else None


class _OverlapSave(NamedTuple):
    """Frames along `axis`, between whole transforms along any other axes."""

    backend: Executor
    kernel: Array
    dtype: np.dtype
    crops: dict[int, Crop]
    axis: int
    tile: Tile

    def __call__(self, signal: Array) -> Array:
        backend, kernel, dtype, crops, axis, tile = self
        shape = batch_shape(signal.shape, kernel.shape, tuple(crops))
        out_shape = [crops[a].kept if a in crops else n for a, n in enumerate(shape)]
        others = {a: padded_length(crop.period) for a, crop in crops.items() if a != axis}
        starts = {a: crop.start for a, crop in crops.items()}
        # One item more than the taps need, if that starts the frames on even items.
        roll = kernel.shape[axis] - 1 + (kernel.shape[axis] - 1 - starts[axis]) % 2
        h = _spectrum(backend, kernel, dtype, {axis: tile.length, **others}, {**starts, axis: roll})
        signal = readable(backend, signal).astype(dtype, copy=False)
        signal = signal if signal.shape == shape else backend.xp.broadcast_to(signal, shape)
        if len(shape) == 1:  # an even length is stored in aligned pairs
            out = backend.empty(out_shape[0] + out_shape[0] % 2, dtype)
            return self._filter(signal, h, out, roll - starts[axis])[: out_shape[0]]
        out = backend.empty(tuple(out_shape), dtype)
        if not others:
            return self._filter(signal, h, out, roll - starts[axis])

        # Each slab holds two spectra, which together stay near the size of a large result.
        padding = math.prod(length / crops[a].kept for a, length in others.items())
        slabs = max(1, min(math.ceil(2.5 * padding), out.nbytes // _MIN_SLAB))
        step = ceil_div(out_shape[axis], slabs * tile.hop) * tile.hop
        before = (slice(None),) * axis
        for first in range(0, out_shape[axis], step):
            start = first + starts[axis] - roll
            low = min(max(0, start), shape[axis] - 1)
            part = signal[(*before, slice(low, max(low + 1, start + step + roll)))]
            self._slab(part, h, out[(*before, slice(first, first + step))], low - start, others)
        return out

    def _slab(self, x: Array, h: Array, out: Array, lead: int, others: dict[int, int]) -> None:
        backend, axis = self.backend, self.axis
        spectrum = _spectrum(backend, x, self.dtype, others, {})
        shape = (*spectrum.shape[:axis], out.shape[axis], *spectrum.shape[axis + 1 :])
        spectrum = self._filter(spectrum, h, _pitched(backend, shape, spectrum.dtype), lead)
        for number, (other, length) in enumerate(others.items(), 1):
            is_last = number == len(others)
            kind = Kind("irfftn" if is_last and self.dtype.kind == "f" else "ifftn")
            request = along_axes(kind, spectrum.shape, spectrum.dtype, (length,), (other,), None)
            request = variants.cropped(request, out.shape[other])
            spectrum = execute(backend, request, spectrum, out if is_last else None, SHARED)

    def _filter(self, x: Array, h: Array, out: Array, lead: int) -> Array:
        backend, (_, width, hop) = self.backend, self.tile
        framing = Framing(width, hop, ceil_div(out.shape[self.axis], hop), lead)
        rows = (Rows.of(backend, array, self.axis) for array in (x, h, out))
        program_for(backend, plan_overlap_save, *rows, framing)({"source": x, "h": h, "out": out})
        return out
