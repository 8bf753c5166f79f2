"""New bodies for `cupyx.scipy.signal`. Calls where CuPy departs from SciPy stay with CuPy."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini import signal
from rocmini.fft.engine import MemoryOrder
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import Array
from rocmini.runtime.locating import is_cupy, locate
from rocmini.signal.engine import IN_CUPYS_ORDER

from .transforms import needs_vendor

_SIGNALS = "x", "y", "in1", "in2", "Zxx"
_DENSITIES = "periodogram", "welch", "csd", "coherence"
# CuPy converts whatever these are given, and their dtypes follow SciPy's.
_CONVERTING = *_DENSITIES, "stft", "spectrogram", "istft", "czt", "zoom_fft"
_Given = dict[str, Any]


def as_scipy(original: Any) -> Callable[..., Any]:
    name, signature = original.__name__, inspect.signature(original)

    def body(*arguments: Any, **options: Any) -> Any:
        given = signature.bind(*arguments, **options).arguments
        if name in _CONVERTING:
            given |= _convert(given)
        signals = [given[key] for key in _SIGNALS if key in given]
        if needs_vendor() or not _are_supported(name, signals, given) or _differs(name, given):
            return original(**given | _as_for_cupy(name, given))
        is_complex = any(map(_is_complex, signals))
        if name == "istft" and _is_complex(given.get("window")):
            return _istft_of_cupy(original, given)
        if name in _DENSITIES and is_complex and given.get("return_onesided", True):
            warnings.warn("Input data is complex, switching to return_onesided=False", stacklevel=3)
        given |= _as_for_scipy(name, given, is_complex)
        token = IN_CUPYS_ORDER.set(True)
        try:
            return _in_cupys_order(name, given)
        finally:
            IN_CUPYS_ORDER.reset(token)

    return body


def numpy_convolve(original: Any, a: Array, v: Array, mode: str) -> Array:
    """`cupy.convolve` and `correlate` always transform, which spreads a NaN over the result."""
    is_supported = all(x.ndim == 1 and x.dtype.char in "fdFD" for x in (a, v))
    if not is_supported or mode not in ("full", "same", "valid") or needs_vendor():
        return original(a, v, mode)
    short, long = sorted((a.size, v.size))
    centre = short // 2 if a.size < v.size else (short - 1) // 2
    part = {
        "full": slice(None),
        "same": slice(centre, centre + long),
        "valid": slice(short - 1, long),
    }
    return signal.convolve(a, v)[part[mode]]


def planned_czt(original: Any, self: Any, x: Any, *, axis: int = -1) -> Any:
    """The tables of CuPy's `CZT` are accurate only on the unit circle."""
    x = gpu_module().cupy.asarray(x)
    is_on_circle = all(abs(abs(z) - 1) < 1e-15 for z in (self.w, self.a))
    if is_on_circle or x.shape[axis] != self.n or needs_vendor():
        return original(self, x, axis=axis)
    return gpu_module().peer("signal").czt(x, self.m, self.w, self.a, axis=axis)


def _convert(given: _Given) -> _Given:
    signals = {key: given[key] for key in _SIGNALS if key in given and not is_cupy(given[key])}
    arrays = {id(x): gpu_module().cupy.asarray(x) for x in signals.values()}
    return {key: arrays[id(x)] for key, x in signals.items()}


def _are_supported(name: str, signals: list[Any], given: _Given) -> bool:
    if name in _CONVERTING:
        return all(x.size and x.ndim for x in signals)
    kinds, method = "fdFD", given.get("method", "auto")
    if name in ("convolve", "correlate"):
        kinds += np.typecodes["AllInteger"] * (method == "direct") + "e" * (method == "auto")
    return all(is_cupy(x) and x.dtype.char in kinds and x.size > 1 for x in signals)


def _differs(name: str, given: _Given) -> bool:
    """Whether CuPy's behaviour for this call differs from SciPy's, which rocmini follows."""
    if name == "hilbert2":
        return given["x"].ndim != 2 or _is_complex(given["x"])
    if name == "resample" and given.get("domain", "time") != "time":
        return not _is_complex(given["x"])
    return _is_complex(given.get("window")) and name not in ("istft", "coherence")


def _as_for_cupy(name: str, given: _Given) -> _Given:
    """Normalizes a complex window, which CuPy squares, and copies a spectrum that it overwrites."""
    window = given.get("window")
    if name == "resample":
        is_written = window is not None and given.get("domain", "time") != "time"
        return {"x": given["x"].copy()} if is_written and is_cupy(given["x"]) else {}
    return {"window": _of_unit_peak(window)} if _is_complex(window) else {}


def _of_unit_peak(window: Any) -> Array:
    backend, sizes = locate("window", abs(window).ravel())
    return window / segmented_reduce(backend, sizes, None, np.maximum)[0] if sizes.size else window


def _as_for_scipy(name: str, given: _Given, is_complex: bool) -> _Given:
    """Translates the arguments that CuPy interprets differently from SciPy."""
    window, detrend = given.get("window"), given.get("detrend")
    changes: _Given = {}
    if name in _DENSITIES and callable(detrend):
        axis = given.get("axis", -1)
        changes["detrend"] = lambda x: np.moveaxis(detrend(np.moveaxis(x, -1, axis)), axis, -1)
    if name == "coherence" and _is_complex(window):
        changes["window"] = given["window"].conj() if is_complex else given["window"].real
    if name == "resample" and not (window is None or callable(window) or is_cupy(window)):
        length = given["x"].shape[given.get("axis", 0)]
        if length % 2:  # CuPy shifts it the other way
            gains = gpu_module().peer("signal").get_window(window, length)
            changes["window"] = gpu_module().cupy.fft.ifftshift(gains)
    return changes


def _is_complex(x: Any) -> bool:
    return is_cupy(x) and x.dtype.kind == "c"


def _istft_of_cupy(original: Any, given: _Given) -> tuple[Array, Array]:
    """CuPy's threshold assumes a window of peak 1, and its times count along the first axis."""
    _, x = original(**given | {"window": _of_unit_peak(given["window"])})
    time, frequency = (
        given.get(name, axis) % (x.ndim + 1)
        for name, axis in [("time_axis", -1), ("freq_axis", -2)]
    )
    count = x.shape[time - (frequency < time)]
    return gpu_module().cupy.arange(count) / float(given.get("fs", 1)), x


def _in_cupys_order(name: str, given: _Given) -> Any:
    """The kernels store large results directly in CuPy's memory order. Others are copied to it."""
    function, x = getattr(signal, name), given.get("x")
    if name == "istft":
        return function(**given)
    if x is None or name == "hilbert2":
        return _ordered(function(**given), None)
    axis = given.get("axis", 0 if name == "resample" else -1)
    axis = np.lib.array_utils.normalize_axis_index(axis, x.ndim, "axis")
    if name in ("hilbert", "czt", "zoom_fft", "resample"):
        result = function(**given | {"x": x.swapaxes(axis, -1), "axis": -1})
        signals, *times = result if isinstance(result, tuple) else (result,)
        signals = _ordered(signals, None).swapaxes(axis, -1)
        return (signals, *times) if times else signals
    if name in ("stft", "spectrogram"):
        mode, order = given.get("mode", "complex" if name == "stft" else "psd"), None
        if mode in ("psd", "complex"):
            order = MemoryOrder.moving(axis, x.ndim + 1, 2 if mode == "psd" else 1)
        f, t, bins = function(**given)
        return f, t, _ordered(bins, order)
    f, powers = function(**given)
    if name == "coherence" or not _is_one_frame(name, given):
        return f, _ordered(powers, None)
    step = 2 if powers.dtype.kind == "f" else 1
    return f, _ordered(powers, MemoryOrder.moving(given.get("axis", -1), powers.ndim, step))


def _is_one_frame(name: str, given: _Given) -> bool:
    """For a signal of one frame, CuPy returns a view of that frame's spectrum."""
    if name == "periodogram":
        return True
    length = max(given[key].shape[given.get("axis", -1)] for key in "xy" if key in given)
    window, overlap = given.get("window", ""), given.get("noverlap")
    width = int(given.get("nperseg") or (256 if isinstance(window, str | tuple) else len(window)))
    return length < 2 * width - (width // 2 if overlap is None else int(overlap)) or length <= width


def _ordered(result: Array, order: MemoryOrder | None) -> Array:
    """The result in this memory order, where None is C order. It is copied only if need be."""
    if result.flags.c_contiguous if order is None else order.describes(result):
        return result
    backend, order = locate("x", result)[0], order or MemoryOrder(tuple(range(result.ndim)))
    with backend.capturable(result):
        copy = order.empty(backend, result.shape, result.dtype)
        copy[...] = result
        return copy
