"""New bodies for `cupyx.scipy.signal`. Calls that CuPy has rules of its own for stay with it."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini import signal
from rocmini.runtime.dispatch import gpu_module, is_cupy
from rocmini.runtime.replacing import Replacement, unpatched
from rocmini.signal._calling import on_arrays, placed
from rocmini.signal.analytic import one_sided
from rocmini.signal.convolution import prefers_sums
from rocmini.sparse.linalg._problem.tolerances import norm_of

_SIGNALS = "x", "y", "in1", "in2", "Zxx"
_Given = dict[str, Any]


def replacements() -> list[Replacement]:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of CuPy's own JIT
        theirs = gpu_module().peer("signal")
    return [(f := getattr(theirs, name), _body(unpatched(f))) for name in signal.__all__]


def _body(original: Any) -> Callable[..., Any]:
    name, signature = original.__name__, inspect.signature(original)
    ours = _hilbert2 if name == "hilbert2" else getattr(signal, name)

    def body(*arguments: Any, **options: Any) -> Any:
        try:
            given = signature.bind(*arguments, **options).arguments
        except TypeError:
            return original(*arguments, **options)
        signals = [given[key] for key in _SIGNALS if key in given]
        kinds = "fdFD" + np.typecodes["AllInteger"] * (given.get("method") == "direct")
        is_plain = all(is_cupy(x) and x.dtype.char in kinds and x.size > 1 for x in signals)
        if not is_plain or _differs(name, given):
            return original(*arguments, **options)
        if name in ("convolve", "correlate") and _would_spread_nan(given):
            given["method"] = "direct"
        is_complex = any(x.dtype.kind == "c" for x in signals)
        is_density = name in ("periodogram", "welch", "csd", "coherence")
        if is_density and is_complex and given.get("return_onesided", True):
            warnings.warn("Input data is complex, switching to return_onesided=False", stacklevel=3)
        return ours(**given)

    return body


def _differs(name: str, given: _Given) -> bool:
    """From SciPy's present behaviour, which is rocmini's."""
    window, x = given.get("window"), given.get("x")
    if name == "hilbert2":
        return given["x"].ndim != 2 or given["x"].dtype.kind == "c" or given.get("N") is not None
    if name == "resample":  # a named window is shifted the other way
        is_named = window is not None and not callable(window) and not is_cupy(window)
        length = given["x"].shape[given.get("axis", 0)]
        return given.get("domain", "time") != "time" or (is_named and length % 2 == 1)
    is_crossed_median = given.get("y", x) is not x and given.get("average") == "median"
    has_complex_window = is_cupy(window) and given["window"].dtype.kind == "c"
    return is_crossed_median or has_complex_window or callable(given.get("detrend"))


def _would_spread_nan(given: _Given) -> bool:
    """Where CuPy's "auto" adds up products, and rocmini's would transform."""
    pair, mode = (given["in1"], given["in2"]), given.get("mode", "full")
    if given.get("method", "auto") != "auto" or {x.ndim for x in pair} != {1}:
        return False
    theirs = gpu_module().peer("signal").choose_conv_method
    if mode not in ("full", "same", "valid") or prefers_sums(*pair, mode):
        return False
    return theirs(*pair, mode) == "direct" and not all(norm_of(x) < float("inf") for x in pair)


@on_arrays("x")
def _hilbert2(x: Any, N: None = None) -> Any:
    """CuPy keeps the Nyquist frequencies."""
    for axis in (1, 0):
        x = one_sided(*placed(x), x.shape[axis], axis, True)
    return x
