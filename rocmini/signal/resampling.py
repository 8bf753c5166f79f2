"""Resampling by the Fourier method."""

from typing import Any

import numpy as np

from rocmini import fft
from rocmini.fft.engine import Rows, floating_dtype, program_if_hot
from rocmini.runtime.arrays import check_size, to_device
from rocmini.runtime.cache import check_room, kept_table
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.integers import as_integer

from ._calling import axis_of, backend_and_array, on_arrays
from ._engines.ramp import ramp
from ._engines.resizing import plan_resizing
from ._engines.windows import Window


@on_arrays("x")
def resample(
    x: ArrayLike,
    num: int,
    t: ArrayLike | None = None,
    axis: int = 0,
    window: Any = None,
    domain: str = "time",
) -> Any:
    """A periodic signal at another number of samples, as ``scipy.signal.resample``.

    Parameters
    ----------
    x : array_like
        The signals.
    num : int
        The new length.
    t : array_like, optional
        The evenly spaced times of x.
    axis : int
        The axis of time.
    window : str, tuple, float, array or callable, optional
        Gains on the spectrum: an argument for ``scipy.signal.get_window``, one for each bin, or a
        function of the bins' frequencies.
    domain : {"time", "freq"}
        Whether x is the signal, or its full spectrum.

    Returns
    -------
    array, or a pair of them
        The signal, in the precision of x. With `t`, also its times.

    Examples
    --------
    >>> print(rocmini.signal.resample(cp.asarray([3.0, 1.0]), 4).round(6))
    [3. 2. 1. 2.]
    """
    backend, signal = backend_and_array(x)
    if domain not in ("time", "freq"):
        raise ValueError(f"Parameter domain={domain!r} not in ('time', 'freq')!")
    axis = 0 if signal.ndim == 1 else axis_of(signal, axis)
    length, num, dtype = signal.shape[axis], as_integer("num", num), floating_dtype(signal.dtype)
    if min(length, num) < 1:
        raise ValueError(f"num and the length of x must be positive; got {num} and {length}")
    check_size("the result", shape := (*signal.shape[:axis], num, *signal.shape[axis + 1 :]))
    dtype = np.dtype(dtype.char.upper()) if domain == "freq" else dtype
    out = backend.empty(shape, dtype)  # before the host spends time on a window
    gains = None if window is None else _gains(backend, window, length, dtype)
    times = None if t is None else _times(backend, t, length, num)

    signal = signal.astype(dtype, copy=False)
    views = backend.xp.moveaxis(signal, axis, -1), backend.xp.moveaxis(out, axis, -1)
    if out.size and (domain == "freq" or not _in_one_kernel(backend, *views, gains)):
        _through_spectrum(backend, *views, gains, domain == "freq")
    return out if t is None else (out, times)


def _times(backend: Executor, t: Any, length: int, num: int) -> Array:
    t = to_device(backend, "t", t)
    if t.ndim != 1 or len(t) < 2:
        raise ValueError(f"t must be a vector of two times or more; got shape {t.shape}")
    return t[0] + (t[1] - t[0]) * ramp(backend, num, 0, length / num, 1)


def _gains(backend: Executor, window: Any, length: int, dtype: np.dtype) -> Array:
    """The gain of each bin. A real signal's are the same for both signs of a frequency."""
    if callable(window):
        window = window(ramp(backend, length, 0, 1 / length, 1, (length + 1) // 2))
    elif not hasattr(window, "shape"):
        check_room(backend, length, length * dtype.itemsize)
        named = Window.named(window, length)
        window = kept_table(backend, _shifted, named, key_bytes=len(named.data))
    gains = to_device(backend, "window", window)
    if gains.shape != (length,):
        raise ValueError(
            f"window.shape={gains.shape} != ({length},), i.e., window length is not equal to "
            "number of frequency bins!"
        )
    gains = gains.astype(dtype.char.upper() if gains.dtype.kind == "c" else dtype.char.lower())
    if dtype.kind == "f":
        gains[1:] = (gains[1:] + gains[:0:-1]) / 2
    return gains


def _shifted(window: Window) -> np.ndarray:
    return np.fft.fftshift(window.values())


def _in_one_kernel(backend: Executor, x: Array, out: Array, gains: Array | None) -> bool:
    lengths = x.shape[-1], out.shape[-1]
    if lengths[0] == lengths[1] or (gains is not None and gains.dtype.kind == "c"):
        return False
    usage = (resample, lengths, x.dtype), max(x.size, out.size)
    rows = Rows.of(backend, x), Rows.of(backend, out)
    if program := program_if_hot(backend, *usage, plan_resizing, *rows, gains is not None):
        program({"source": x, "out": out, "gains": gains})
    return program is not None


def _through_spectrum(
    backend: Executor, x: Array, out: Array, gains: Array | None, is_spectrum: bool
) -> None:
    """If the shorter length is even, its last bin stands for both signs of a frequency."""
    length, num, is_real = x.shape[-1], out.shape[-1], x.dtype.kind == "f"
    shorter = min(length, num)
    last, has_nyquist = shorter // 2, shorter % 2 == 0 and length != num
    if is_real:
        bins = fft.rfft(x, norm="forward", post=None if gains is None else gains[: length // 2 + 1])
        if has_nyquist:
            bins[..., last] *= 2 if num < length else 0.5
        fft.irfft(bins[..., : last + 1], num, norm="forward", out=out)
        return
    if is_spectrum:
        bins = x * (1 / length if gains is None else gains / length)
    else:
        bins = fft.fft(x, norm="forward", post=gains)
    resized, negative = backend.xp.zeros(out.shape, out.dtype), (shorter - 1) // 2
    resized[..., : last + 1] = bins[..., : last + 1]
    resized[..., num - negative :] = bins[..., length - negative :]
    if has_nyquist and num < length:
        resized[..., last] += bins[..., length - last]
    elif has_nyquist:
        resized[..., last] = resized[..., num - last] = bins[..., last] / 2
    fft.ifft(resized, norm="forward", out=out)
