"""Spectra of a signal's frames: in one kernel where a frame fits in a block, else from arrays.

A signal's last axis is time. A result's last axes are frames and then bins.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rocmini import fft
from rocmini.fft.engine import Framing, Rows, program_if_hot
from rocmini.primitives.reductions import sum_rows
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.arrays import check_size
from rocmini.runtime.cache import program_for
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div

from .short_time_plans import Spectra, plan_power_sums, plan_spectra
from .windows import Window

_SHORTEST_RUN, _LONGEST_RUN = 4, 64  # frames; the longest bounds the rounding of a line's sum
_HEADROOM = 16  # how far a frame's power may pass the largest float, if the mean does not
_LINES_PER_COMPUTE_UNIT = 64  # enough to fill a compute unit a few times over
_PAD_MODES = {
    "zeros": {"mode": "constant"},
    "constant": {"mode": "edge"},
    "even": {"mode": "reflect"},
    "odd": {"mode": "reflect", "reflect_type": "odd"},
}


class Analysis(NamedTuple):
    """A short-time transform, for signals of the floating dtypes."""

    backend: Any
    spectra: Spectra
    window: Window
    detrend: Callable[[Array], Array] | None = None  # the caller's own, for a stack of frames
    other_detrend: Callable[[Array], Array] | None = None  # for y, if it differs

    def of_frames(self, x: Array, output: str, empty: Callable[..., Array] | None = None) -> Array:
        """`output` is as for `plan_spectra`. `empty` allocates a kernel's result."""
        backend, spectra = self.backend, self.spectra
        shape = (*x.shape[:-1], spectra.framing.frames, spectra.bins)
        check_size("the result", shape)
        if self._suits_a_kernel():
            dtype = np.dtype(x.dtype.char.upper() if output == "complex" else x.dtype.char.lower())
            out = empty(shape, dtype) if empty else None
            rows = Rows.of(backend, x), Rows.of(backend, out) if empty else Rows.dense(shape, dtype)
            if program := self._program(x, plan_spectra, *rows, spectra, output):
                out = out if empty else backend.empty(shape, dtype)
                program({"source": x, "out": out, "window": self.window.table(backend, dtype)})
                return out
        bins = self._from_arrays(x)
        if output == "power":
            return self._fold_one_sided(bins.real**2 + bins.imag**2)
        return bins if output == "complex" else getattr(backend.xp, output)(bins)

    def powers(self, x: Array, y: Array) -> Array:
        """`conj(X) * Y` for each frame; real if y is x."""
        if y is x:
            return self.of_frames(x, "power")
        other = self._replace(detrend=self.other_detrend or self.detrend)
        return self._fold_one_sided(
            self.of_frames(x, "complex").conj() * other.of_frames(y, "complex")
        )

    def mean_power(self, x: Array, y: Array, empty: Callable[..., Array] | None = None) -> Array:
        """x and y have one shape and dtype. `empty` allocates the result of a single frame."""
        backend, frames, sums = self.backend, self.spectra.framing.frames, None
        if frames == 1 and y is x:
            return self.of_frames(x, "power", empty)[..., 0, :]
        # Divided by all the frames, small powers would vanish. Undivided, large ones overflow.
        divisor = min(frames, _HEADROOM)
        if self._suits_a_kernel():
            run = (
                frames
                * math.prod(x.shape[:-1])
                // (backend.target.compute_units * _LINES_PER_COMPUTE_UNIT)
            )
            runs = ceil_div(frames, min(max(run, _SHORTEST_RUN), _LONGEST_RUN))
            divisor = max(divisor, ceil_div(frames, runs))
            sums = self._scale_down(divisor)._sums_of_runs(x, y, runs)
        if sums is None:
            powers = self._scale_down(divisor).powers(x, y)
            sums = backend.xp.ascontiguousarray(backend.xp.moveaxis(powers, -2, 0))
        return sum_rows(backend, sums, divisor / frames)

    def _scale_down(self, divisor: int) -> "Analysis":
        return self._replace(spectra=self.spectra._replace(scale=self.spectra.scale / divisor**0.5))

    def _suits_a_kernel(self) -> bool:
        is_plain = not (self.detrend or self.window.is_complex) and self.spectra.framing.hop < 2**31
        return is_plain and isinstance(self.backend, Executor)

    def _program(self, x: Array, plan: Any, *problem: Any) -> Any:
        """A single frame is as long as its signal, and each such length would need a kernel."""
        framing, nfft, *_ = self.spectra
        if framing.frames > 1:
            return program_for(self.backend, plan, *problem)
        return program_if_hot(self.backend, (Analysis, nfft, x.dtype), x.size, plan, *problem)

    def _sums_of_runs(self, x: Array, y: Array, runs: int) -> Array | None:
        """Partial sums of the powers, one for each run of frames, along a new first axis."""
        backend, spectra, frames = self.backend, self.spectra, self.spectra.framing.frames
        batch, is_cross = x.shape[:-1], y is not x
        check_size("the result", shape := (runs, *batch, spectra.bins))
        if x.strides[-1] != y.strides[-1]:
            x, y = map(backend.xp.ascontiguousarray, (x, y))
        sums = backend.xp.zeros(shape, x.dtype.char.upper() if is_cross else x.dtype.char.lower())
        other = Rows.of(backend, y) if is_cross else None
        rows = Rows.of(backend, x), other, Rows.of(backend, backend.xp.moveaxis(sums, 0, -2))
        program = self._program(x, plan_power_sums, *rows, spectra, ceil_div(frames, runs))
        if not program:
            return None
        slots = {"source": x, "out": sums, "window": self.window.table(backend, x.dtype)}
        program(
            slots | ({"other": y, "held": backend.empty(shape, sums.dtype)} if is_cross else {})
        )
        return sums

    def _from_arrays(self, x: Array) -> Array:
        backend, (framing, nfft, is_onesided, terms, scale) = self.backend, self.spectra
        frames = _frames(backend.xp, x, framing)
        if self.detrend:
            frames = backend.xp.asarray(self.detrend(frames.copy()))
        frames = _without_trend(backend, frames, terms)
        window = (
            None if self.window.is_flat else self.window.table(backend, x.dtype)[: framing.width]
        )
        if is_onesided:
            frames, window = frames.real, None if window is None else window.real
        bins = (fft.rfft if is_onesided else fft.fft)(frames, nfft, pre=window, post=scale)
        return bins.astype(x.dtype.char.upper(), copy=False)

    def _fold_one_sided(self, powers: Array) -> Array:
        if self.spectra.is_onesided:
            powers[..., 1 : (self.spectra.nfft + 1) // 2] *= 2
        return powers


def _frames(xp: Any, x: Array, framing: Framing) -> Array:
    """The frames as a view of x, or of a padded copy if they extend past its ends."""
    width, hop, count, lead, extension = framing
    others = [(0, 0)] * (x.ndim - 1)
    if lead:
        x = xp.pad(x, [*others, (lead, lead)], **_PAD_MODES[extension])
    if (missing := (count - 1) * hop + width - x.shape[-1]) > 0:
        x = xp.pad(x, [*others, (0, missing)])
    *strides, step = x.strides
    return xp.lib.stride_tricks.as_strided(
        x, (*x.shape[:-1], count, width), (*strides, hop * step * (count > 1), step)
    )


def _without_trend(backend: Backend, frames: Array, terms: int) -> Array:
    xp, width = backend.xp, frames.shape[-1]

    def totals(values: Array) -> Array:
        """CuPy's own sum would give one long frame to a single block."""
        wide = values.astype(np.promote_types(values.dtype, np.float64), order="C", copy=False)
        edges = xp.arange(0, values.size + 1, width)
        return segmented_reduce(backend, wide.ravel(), edges, longest=width).reshape(
            *values.shape[:-1], 1
        )

    if terms:
        mean = totals(frames) / width
        high = mean.astype(frames.dtype)
        frames = frames - high
        frames -= (mean - high).astype(frames.dtype)
    if terms > 1 and width > 1:
        distances = (xp.arange(width) - (width - 1) / 2).astype(frames.real.dtype)
        moment = totals(frames * distances)
        frames -= (moment / (width * (width**2 - 1) / 12)).astype(frames.dtype) * distances
    return frames
