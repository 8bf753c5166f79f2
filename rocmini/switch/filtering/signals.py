"""New bodies for the time-domain filters of `cupyx.scipy.signal`.

They keep CuPy's dtypes, and its form of a filter's state: the last inputs, then the last outputs.
"""

import math
import numbers
from typing import Any

import numpy as np

from rocmini import signal
from rocmini.runtime.executor import Array
from rocmini.signal.convolution_2d import prepare_2d
from rocmini.signal.engine import cascade, convolve, max_order, normalized, rounded
from rocmini.signal.filtering import apply_filter, sections_first, sections_last, transfer_function
from rocmini.signal.multirate import resample_in
from rocmini.signal.zero_phase import cascade_both_ways, checked_padding, rational_both_ways

from .covering import Job, NotCovered, covered_axis, covering, cupy, or_cupys, planned_once
from .histories import LAST_STEP, TO_STATE

_DOUBLE = np.dtype(float)


def _inexact(*arrays: Array) -> np.dtype:
    dtype = np.result_type(*[x.dtype for x in arrays])
    if dtype.kind not in "fc":
        raise NotCovered
    return dtype


def _ratio_dtype(b: Array, a: Array, x: Array) -> np.dtype:
    """CuPy divides by `a[0]` first, which takes small integers to half or single precision."""
    ratio = np.result_type(b.dtype, a.dtype)
    dtype = np.result_type(ratio if ratio.kind in "fc" else _DOUBLE, x.dtype)
    if b.ndim != 1 or a.ndim != 1 or a.size > max_order(dtype) + 1 or ratio.itemsize < 4:
        raise NotCovered
    return dtype


def _normalized(b: Array, a: Array, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    if (on_host := a.get())[0] == 0:
        raise NotCovered
    return normalized(b, on_host, dtype)


def _is_length(padlen: Any) -> bool:
    return isinstance(padlen, numbers.Integral | None)


def _rows(sos: Array, dtype: np.dtype) -> np.ndarray:
    if sos.shape[1:] != (6,) or ((rows := sos.get())[:, 3] != 1).any():
        raise NotCovered
    return rounded(rows, dtype)


@or_cupys
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    backend = covering(x, b, a, *[zi] * (zi is not None), waits=getattr(a, "size", 0) > 1)
    axis, dtype = covered_axis(x, axis), _ratio_dtype(b, a, x)
    inputs, outputs = b.size - 1, a.size - 1
    if zi is not None and zi.shape != (*x.shape[:axis], inputs + outputs, *x.shape[axis + 1 :]):
        raise NotCovered
    ratio = _normalized(b, a, dtype) if outputs else (b, a)
    filter = transfer_function(backend, ratio[0], ratio[1], dtype)
    if zi is None:
        return apply_filter(filter, x, axis, dtype)[0]
    if zi.dtype.kind == "c" and dtype.kind != "c":
        raise NotCovered
    past = zi.swapaxes(axis, -1).astype(dtype, copy=False)
    pasts, b, a = (past[..., :inputs], past[..., inputs:]), rounded(b, dtype), rounded(a, dtype)
    state = cupy.zeros((*past.shape[:-1], filter.width), dtype)
    for items, taps in zip(pasts, (b / a[0], a / -a[0])):
        if count := items.shape[-1]:  # what they add to the next outputs
            added, batch = backend.empty(items.shape, dtype), items.ndim - 1
            convolve(backend, items, taps[(None,) * batch], added, [*[0] * batch, count])
            state[..., :count] += added
    y = backend.empty(x.shape, dtype)
    signals = x.swapaxes(axis, -1), y.swapaxes(axis, -1)
    filter.run(*signals, state)
    last = backend.empty(zi.shape, dtype)
    parts: list[Array] = []
    for old, new in zip(pasts, signals):
        parts += old[..., new.shape[-1] :], new[..., max(0, new.shape[-1] - old.shape[-1]) :]
    last.swapaxes(axis, -1)[...] = cupy.concatenate(parts, -1)
    return y, last


@or_cupys
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    backend = covering(x, sos, *[zi] * (zi is not None), waits=True)
    axis, dtype = covered_axis(x, axis), _inexact(x, sos)
    filter = cascade(backend, _rows(sos, dtype))
    if zi is None:
        return apply_filter(filter, x, axis, dtype)[0]
    shape = len(sos), *x.shape[:axis], 4, *x.shape[axis + 1 :]
    if zi.shape != shape or (zi.dtype.kind == "c" and dtype.kind != "c"):
        raise NotCovered
    history, factors = sections_last(zi, axis).astype(dtype, "C"), rounded(sos, dtype).ravel()
    state = backend.empty((*history.shape[:-2], filter.width), dtype)
    pairs, count = state.reshape(-1, 2), np.int64(len(sos))
    TO_STATE(backend, factors, history.ravel(), count, pairs[:, 0], pairs[:, 1])
    # The history is every section's last two inputs and outputs, so those two steps run alone.
    y = backend.empty(x.shape, dtype)
    signals, out = x.swapaxes(axis, -1), y.swapaxes(axis, -1)
    state = filter.run(signals[..., :-2], out[..., :-2], state, True).ravel()
    tail = signals[..., -2:].astype(dtype, "C")
    for items in tail.reshape(-1, tail.shape[-1]).T:
        LAST_STEP(backend, factors, count, items, state, history.ravel())
    out[..., -2:] = tail
    return y, cupy.ascontiguousarray(sections_first(history, axis))


@or_cupys
def filtfilt(
    b: Any,
    a: Any,
    x: Any,
    axis: Any = -1,
    padtype: Any = "odd",
    padlen: Any = None,
    method: Any = "pad",
    irlen: Any = None,
) -> Array:
    b, a = cupy.atleast_1d(b, a)
    backend = covering(x, b, a, waits=True)
    axis, dtype = covered_axis(x, axis), _ratio_dtype(b, a, x)
    b, a = _normalized(b, a, dtype)
    if method != "pad" or a.sum(dtype=complex) == 0 or not _is_length(padlen):
        raise NotCovered
    padding = checked_padding(x.shape[axis], padtype, padlen, max(b.size, a.size))
    return rational_both_ways(backend, b, a, x, axis, dtype, padding)


@or_cupys
def sosfiltfilt(
    sos: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None
) -> Array:
    backend = covering(x, sos, waits=True)
    axis, dtype = covered_axis(x, axis), _inexact(x, sos)
    rows = _rows(sos, dtype)
    if (rows[:, 3:].sum(1, complex) == 0).any() or not _is_length(padlen):
        raise NotCovered
    return cascade_both_ways(backend, rows, x, axis, dtype, padtype, padlen)


def _are_rates(*rates: Any) -> bool:
    return all(isinstance(rate, numbers.Integral) and 1 <= int(rate) <= 2**24 for rate in rates)


@or_cupys
def upfirdn(
    h: Any,
    x: Any,
    up: Any = 1,
    down: Any = 1,
    axis: Any = -1,
    mode: Any = "constant",
    cval: Any = 0,
) -> Array:
    """It also has the modes that CuPy lacks."""
    covering(x)
    if not _are_rates(up, down):
        raise NotCovered
    return signal.upfirdn(
        cupy.asarray(h), x, up, down, covered_axis(x, axis), mode or "constant", cval
    )


@or_cupys
def resample_poly(
    x: Any,
    up: Any,
    down: Any,
    axis: Any = 0,
    window: Any = ("kaiser", 5.0),
    padtype: Any = "constant",
    cval: Any = None,
) -> Array:
    """CuPy designs its filter in double precision, and the result has that precision too."""
    backend = covering(x)
    if not _are_rates(up, down) or not isinstance(window, str | tuple | list | cupy.ndarray):
        raise NotCovered
    if getattr(window, "dtype", _DOUBLE).kind not in "fc" and up // math.gcd(up, down) > 1:
        raise NotCovered  # CuPy's product with `up` may promote it
    with backend.capturable(x):
        return resample_in(
            _DOUBLE, backend, x, up, down, covered_axis(x, axis), window, padtype, cval
        )


@or_cupys
def decimate(
    x: Any, q: Any, n: Any = None, ftype: Any = "iir", axis: Any = -1, zero_phase: Any = True
) -> Array:
    covering(x)
    if not _are_rates(q) or not isinstance(ftype, str):
        raise NotCovered  # CuPy's own body then calls the filters above
    return signal.decimate(x, q, n, ftype, covered_axis(x, axis), zero_phase)


@planned_once
def convolve_2d(
    in1: Any, in2: Any, mode: Any, boundary: Any, fillvalue: Any, convolution: bool = False
) -> Job:
    backend, dtype = covering(in1, in2), np.promote_types(in1.dtype, in2.dtype)
    # CuPy's correlation then conjugates the other array, as SciPy's does.
    is_swapped = mode == "valid" and in2.size > in1.size and not convolution
    if in1.dtype.kind == "b" or (is_swapped and dtype.kind == "c"):
        raise NotCovered
    if not isinstance(fillvalue, numbers.Real):
        raise NotCovered
    # CuPy wraps a value round where SciPy refuses it.
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= float(fillvalue) <= np.iinfo(dtype).max:
        raise NotCovered
    name = "convolve2d" if convolution else "correlate2d"
    run = prepare_2d(backend, name, in1, in2, mode, boundary, fillvalue)
    return Job(lambda given: run(given["in1"], given["in2"]))
