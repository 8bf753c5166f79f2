"""One transform in one call, with FINUFFT's signatures and conventions."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from rocmini import fft
from rocmini.runtime.arrays import readable
from rocmini.runtime.cache import SHARED
from rocmini.runtime.deferring import current
from rocmini.runtime.executor import Array, ArrayLike, Backend
from rocmini.runtime.integers import Integers, as_integers, as_real
from rocmini.runtime.locating import locate, require_same_device

from .plan import BadPoint, Plan

# The options of FINUFFT and cuFINUFFT that change only their speed, or what they print.
_TUNING = (
    "debug fftw maxbatchsize nthreads showwarn upsampfac spread_debug spread_kerevalmeth "
    "spread_kerformula spread_kerpad spread_max_sp_size spread_nthr_atomic spread_sort "
    "spread_thread gpu_binsizex gpu_binsizey gpu_binsizez gpu_device_id gpu_kerevalmeth "
    "gpu_maxbatchsize gpu_maxsubprobsize gpu_method gpu_np gpu_nstreams gpu_obinsizex "
    "gpu_obinsizey gpu_obinsizez gpu_sort"
)
_SPREADING_ONLY = "spreadinterponly", "gpu_spreadinterponly"


def nufft1d1(
    x: ArrayLike,
    c: ArrayLike,
    n_modes: Integers | None = None,
    out: Array | None = None,
    eps: float = 1e-6,
    isign: int = 1,
    **options: Any,
) -> Array:
    """Modes from points in 1-D: sums of ``c[j] * exp(±1j * k * x[j])``.

    Parameters
    ----------
    x : array_like
        The points, in radians. float32 ones give single precision, and others double.
    c : array_like
        The value at each point. Earlier axes are a batch.
    n_modes : int or tuple of int, optional
        The modes along each axis. The default is that of `out`.
    out : array, optional
        Receives the result.
    eps : float
        The relative error to aim at, as for `Plan`.
    isign : int
        The sign of the exponent. Zero counts as positive.
    **options
        ``modeord=1`` puts mode 0 first, as an FFT does. With ``gpu_stream``, the call is ordered
        against every stream. FINUFFT's tuning options are ignored, and any other is refused.

    Returns
    -------
    array
        It is `out`, or new.

    Notes
    -----
    Each call makes a `Plan`, and so synchronizes.

    Examples
    --------
    >>> print(rocmini.nufft.nufft1d1(cp.zeros(2), cp.ones(2), 3).real.round(4))
    [2. 2. 2.]
    """
    return _once(1, {"x": x}, c, n_modes, out, eps, isign, options)


def nufft2d1(
    x: ArrayLike,
    y: ArrayLike,
    c: ArrayLike,
    n_modes: Integers | None = None,
    out: Array | None = None,
    eps: float = 1e-6,
    isign: int = 1,
    **options: Any,
) -> Array:
    """Modes from points in 2-D: sums of ``c[j] * exp(±1j * (k1 * x[j] + k2 * y[j]))``.

    Parameters
    ----------
    x, y : array_like
        The points' coordinates, for the axes in that order.
    c, n_modes, out, eps, isign, **options
        As for `nufft1d1`.

    Returns
    -------
    array
        It is `out`, or new.

    Notes
    -----
    Each call makes a `Plan`, and so synchronizes.
    """
    return _once(1, {"x": x, "y": y}, c, n_modes, out, eps, isign, options)


def nufft3d1(
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike,
    c: ArrayLike,
    n_modes: Integers | None = None,
    out: Array | None = None,
    eps: float = 1e-6,
    isign: int = 1,
    **options: Any,
) -> Array:
    """Modes from points in 3-D: sums of ``c[j] * exp(±1j * (k1 * x[j] + k2 * y[j] + k3 * z[j]))``.

    Parameters
    ----------
    x, y, z : array_like
        The points' coordinates, for the axes in that order.
    c, n_modes, out, eps, isign, **options
        As for `nufft1d1`.

    Returns
    -------
    array
        It is `out`, or new.

    Notes
    -----
    Each call makes a `Plan`, and so synchronizes.
    """
    return _once(1, {"x": x, "y": y, "z": z}, c, n_modes, out, eps, isign, options)


def nufft1d2(
    x: ArrayLike,
    f: ArrayLike,
    out: Array | None = None,
    eps: float = 1e-6,
    isign: int = -1,
    **options: Any,
) -> Array:
    """Points from modes in 1-D: sums of ``f[k] * exp(±1j * k * x[j])``.

    Parameters
    ----------
    f : array_like
        The modes. Earlier axes are a batch.
    x, out, eps, isign, **options
        As for `nufft1d1`.

    Returns
    -------
    array
        It is `out`, or new.

    Notes
    -----
    Each call makes a `Plan`, and so synchronizes.
    """
    return _once(2, {"x": x}, f, None, out, eps, isign, options)


def nufft2d2(
    x: ArrayLike,
    y: ArrayLike,
    f: ArrayLike,
    out: Array | None = None,
    eps: float = 1e-6,
    isign: int = -1,
    **options: Any,
) -> Array:
    """Points from modes in 2-D: sums of ``f[k] * exp(±1j * (k1 * x[j] + k2 * y[j]))``.

    Parameters
    ----------
    x, y : array_like
        The points' coordinates, for the axes in that order.
    f, out, eps, isign, **options
        As for `nufft1d2`.

    Returns
    -------
    array
        It is `out`, or new.

    Notes
    -----
    Each call makes a `Plan`, and so synchronizes.
    """
    return _once(2, {"x": x, "y": y}, f, None, out, eps, isign, options)


def nufft3d2(
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike,
    f: ArrayLike,
    out: Array | None = None,
    eps: float = 1e-6,
    isign: int = -1,
    **options: Any,
) -> Array:
    """Points from modes in 3-D: sums of ``f[k] * exp(±1j * (k1 * x[j] + k2 * y[j] + k3 * z[j]))``.

    Parameters
    ----------
    x, y, z : array_like
        The points' coordinates, for the axes in that order.
    f, out, eps, isign, **options
        As for `nufft1d2`.

    Returns
    -------
    array
        It is `out`, or new.

    Notes
    -----
    Each call makes a `Plan`, and so synchronizes.
    """
    return _once(2, {"x": x, "y": y, "z": z}, f, None, out, eps, isign, options)


def _once(
    kind: int,
    coordinates: dict[str, Any],
    values: Any,
    n_modes: Any,
    out: Array | None,
    eps: float,
    isign: int,
    options: dict[str, Any],
) -> Array:
    if current.tape is not None:

        def plain(values: Any, out: Array | None, **columns: Any) -> Array:
            return _once(kind, columns, values, n_modes, out, eps, isign, options)

        return current.tape.unfused(plain, (values, out), coordinates)
    starts_at_zero, name, rank = _mode_order(options), "cf"[kind - 1], len(coordinates)
    backend, x = locate("x", coordinates["x"])
    columns = [require_same_device(backend, "x", key, value) for key, value in coordinates.items()]
    if x.ndim != 1 or any(column.shape != x.shape for column in columns):
        shapes = [column.shape for column in columns]
        raise ValueError(f"{', '.join(coordinates)} must be vectors of one length; got {shapes}")
    values, axes = require_same_device(backend, "x", name, values), tuple(range(-rank, 0))
    if kind == 1 and n_modes is None and out is None:
        raise ValueError("n_modes or out must be given")
    if n_modes is None:
        shape = (values if kind == 2 else locate("out", out)[1]).shape[-rank:]
    else:
        shape = as_integers("n_modes", n_modes) * (rank if np.isscalar(n_modes) else 1)
    if len(shape) != rank or min(shape) < 1:
        blamed = "f" if kind == 2 else "out" if n_modes is None else "n_modes"
        raise ValueError(f"{blamed} must have {rank} axes, none of them empty; got {shape}")

    with backend.scope(), _order_with_streams(backend, options):
        points = backend.xp.stack([readable(backend, column) for column in columns], axis=1)
        is_reversed = (as_real("isign", isign) < 0) == (kind == 1)
        dtype = np.complex64 if x.dtype.char == "f" else np.complex128
        try:
            plan = Plan(-1.0 * points if is_reversed else points, shape, eps=eps, dtype=dtype)
        except BadPoint as bad:
            row, axis = bad.args
            raise ValueError(f"{list(coordinates)[axis]}[{row}] is a NaN or an infinity") from None
        plan._cache = SHARED  # one call does not repay compiling specialized kernels
        if kind == 2:
            modes = fft.fftshift(values, axes) if starts_at_zero else values
            return plan.forward(modes, out=out)
        modes = plan.adjoint(values, out=out)
        if starts_at_zero:
            modes[...] = fft.ifftshift(modes, axes)
        return modes


@contextlib.contextmanager
def _order_with_streams(backend: Backend, options: dict[str, Any]) -> Iterator[None]:
    """The caller's stream may still be writing the inputs, and may read the result at once."""
    is_ordered = backend.on_gpu and "gpu_stream" in options
    if is_ordered:
        backend.xp.cuda.Device().synchronize()
    yield
    if is_ordered:
        backend.synchronize()


def _mode_order(options: dict[str, Any]) -> bool:
    for name in options.keys() - {*_TUNING.split(), "modeord", "gpu_stream"}:
        if name not in _SPREADING_ONLY:
            raise TypeError(f"{name} is not an option that rocmini knows")
        if options[name]:
            raise TypeError(f"{name} must be 0: rocmini cannot spread or interpolate alone")
    if (order := options.get("modeord", 0)) not in (0, 1):
        raise ValueError(f"modeord must be 0 or 1; got {order!r}")
    return bool(order)
