"""Routes CuPy's own FFT functions to rocmini, for libraries that call `xp.fft.…`."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.runtime.deferring import Pending
from rocmini.runtime.dispatch import gpu_module, is_cupy, why_no_gpu
from rocmini.runtime.executor import Array
from rocmini.runtime.replacing import Patch, Replacement

from . import hankel, transforms
from ._execution.cache import SHARED
from .plan import Plan, get_fft_plan

Transform = Callable[..., Array]

_FOURIER = [
    f"{kind}fft{rank}" for kind in ("", "i", "r", "ir", "h", "ih") for rank in ("", "2", "n")
]
_TRIGONOMETRIC = [f"{kind}{rank}" for kind in ("dct", "idct", "dst", "idst") for rank in ("", "n")]


def patch_cupy() -> Patch:
    """Send ``cupy.fft``, ``cupyx.scipy.fft`` and ``fftpack`` to rocmini, in every thread.

    Returns
    -------
    Patch
        It lasts until its ``undo()``, or the end of its ``with`` block.

    Notes
    -----
    `rocmini.patch_cupy` also reaches sparse matrices. Patching does not wait for the GPU.
    """
    if reason := why_no_gpu():
        raise RuntimeError(f"patch_cupy() needs a GPU. {reason}")
    return Patch(replacements)


def replacements() -> list[Replacement]:
    like_numpy, peer = gpu_module().cupy.fft, gpu_module().peer
    like_scipy, packed = peer("fft"), peer("fftpack")
    return [
        *((getattr(like_numpy, n), _as_numpy(n)) for n in _FOURIER if hasattr(like_numpy, n)),
        *((getattr(like_scipy, n), _as_scipy(n)) for n in _FOURIER),
        *((getattr(like_scipy, n), getattr(transforms, n)) for n in _TRIGONOMETRIC),
        *((getattr(like_scipy, n), getattr(hankel, n)) for n in ("fht", "ifht")),
        *((getattr(packed, n), _as_fftpack(n)) for n in ("fft2", "ifft2", "fftn", "ifftn")),
        (like_numpy._fft._fft, _for_fftpack),
        (like_scipy.get_fft_plan, _plan),
    ]


def _plan(a: Array, shape: Any = None, axes: Any = None, value_type: str = "C2C") -> Plan:
    """CuPy programs make one for each shape, and expect the bits that they get without it."""
    plan = get_fft_plan(a, shape, axes, value_type)
    plan._cache = SHARED
    return plan


def _as_numpy(name: str) -> Transform:
    default_axes = _axes(name)

    def in_dtype(result: Array, a: Array, axes: Any) -> Array:
        # CuPy narrows a real result along one axis to the input's precision.
        is_half = a.dtype == np.float16 and result.dtype.kind == "f"
        return result.astype(a.dtype) if is_half and axes is not None and len(axes) == 1 else result

    def along_one(a: Array, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
        return in_dtype(_along(name, _input(name, a), n, axis, norm), a, [axis])

    def along_many(a: Array, s: Any = None, axes: Any = default_axes, norm: Any = None) -> Array:
        if "rfft" in name and axes is not None and not np.size(axes):
            raise IndexError(f"{name} needs at least 1 axis; axes is empty")  # as NumPy's is
        return in_dtype(_over_axes(name, _input(name, a), s, axes, norm), a, axes)

    return along_many if name[-1] in "2n" else along_one


def _as_scipy(name: str) -> Transform:
    default_axes = _axes(name)

    def along_one(
        x: Array,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        *,
        plan: Any = None,
    ) -> Array:
        return _along(name, _input(name, x), n, axis, norm, overwrite_x, plan)

    def along_many(
        x: Array,
        s: Any = None,
        axes: Any = default_axes,
        norm: str | None = None,
        overwrite_x: bool = False,
        *,
        plan: Any = None,
    ) -> Array:
        return _over_axes(name, _input(name, x), s, axes, norm, overwrite_x, plan)

    return along_many if name[-1] in "2n" else along_one


def _as_fftpack(name: str) -> Transform:
    default_axes = _axes(name)

    def along_many(
        x: Array,
        shape: Any = None,
        axes: Any = default_axes,
        overwrite_x: bool = False,
        plan: Any = None,
    ) -> Array:
        return _over_axes(name, _input(name, x), shape, axes, None, overwrite_x, plan)

    return along_many


def _for_fftpack(
    a: Array,
    s: Any,
    axes: Any,
    norm: str | None,
    direction: int,
    value_type: str = "C2C",
    overwrite_x: bool = False,
    plan: Any = None,
) -> Array:
    """What fftpack's 1-D functions call, around their own packing of real spectra."""
    name = {"R2C": "rfftn", "C2R": "irfftn"}.get(value_type, "fftn" if direction < 0 else "ifftn")
    return _over_axes(name, _input(name, a), s, axes, norm, overwrite_x, plan)


def _axes(name: str) -> tuple[int, int] | None:
    return (-2, -1) if name.endswith("2") else None


def _input(name: str, x: Any) -> Array:
    if not is_cupy(x):
        raise TypeError(f"the input of {name} must be a cupy.ndarray; got {type(x).__name__}")
    if x.dtype.kind == "c" and name.startswith(("rfft", "ihfft")):
        message = f"{name} discards the imaginary part of complex input"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=4)
        return x.real
    return x


def _ours(plan: Any) -> Plan | None:
    return plan if isinstance(plan, Plan) else None  # a vendor's plan changes no result


def _is_fortran(x: Array) -> bool:
    return not isinstance(x, Pending) and x.flags.f_contiguous and not x.flags.c_contiguous


def _along(
    name: str, x: Array, n: Any, axis: int, norm: Any, overwrite_x: bool = False, plan: Any = None
) -> Array:
    transform = getattr(transforms, name)
    if _is_fortran(x) and axis in (0, -x.ndim):
        return transform(x.T, n, -1, norm, overwrite_x).T
    return transform(x, n, axis, norm, overwrite_x, plan=_ours(plan))


def _mirrored_axes(family: str, x: Array, s: Any, axes: Any) -> list[int] | None:
    """Those of `x.T`, if x is in Fortran order and CuPy's result would be too."""
    if not _is_fortran(x) or not isinstance(axes, tuple | list | None):
        return None
    axes = range(x.ndim - (x.ndim if s is None else np.size(s)), x.ndim) if axes is None else axes
    if not (axes and all(axis in range(-x.ndim, x.ndim) for axis in axes)):
        return None  # for the transform to refuse
    axes = [axis % x.ndim for axis in axes]
    is_one_plan = family in ("fft", "ifft") and len(axes) > 1
    last = axes[-2] if family in ("rfft", "ihfft") and len(axes) > 1 else axes[-1]
    return [x.ndim - 1 - axis for axis in axes] if is_one_plan or last == 0 else None


def _over_axes(
    name: str, x: Array, s: Any, axes: Any, norm: Any, overwrite_x: bool = False, plan: Any = None
) -> Array:
    """Unlike SciPy, CuPy takes None in `s`, and transforms a repeated axis twice."""
    transform, family = getattr(transforms, name), name[:-1]
    if isinstance(s, tuple | list) and None in s:
        if s[-1] is None and family in ("irfft", "hfft"):
            s = (*s[:-1], 2 * (x.shape[-1 if axes is None else axes[-1]] - 1))
        s = [-1 if n is None else n for n in s]
    if family in ("fft", "ifft") and isinstance(axes, tuple | list) and len(axes) > 1:
        distinct = {axis + x.ndim if axis < 0 else axis for axis in axes}
        if len(distinct) < len(axes):
            for axis, n in reversed(
                [*zip(axes, [-1] * len(axes) if s is None else s, strict=True)]
            ):
                x = transform(x, n, axis, norm)
            return x
    if mirrored := _mirrored_axes(family, x, s, axes):
        return transform(x.T, s, mirrored, norm, overwrite_x).T
    return transform(x, s, axes, norm, overwrite_x, plan=_ours(plan))
