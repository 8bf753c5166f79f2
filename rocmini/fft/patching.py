"""Routes CuPy's own FFT functions to rocmini, for libraries that call `xp.fft.…`."""

import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from rocmini.runtime.dispatch import gpu_module, is_cupy, why_no_gpu
from rocmini.runtime.executor import Array

from . import hankel, transforms
from .plan import Plan, get_fft_plan

Transform = Callable[..., Array]

_FOURIER = [
    f"{kind}fft{rank}" for kind in ("", "i", "r", "ir", "h", "ih") for rank in ("", "2", "n")
]
_TRIGONOMETRIC = [f"{kind}{rank}" for kind in ("dct", "idct", "dst", "idst") for rank in ("", "n")]

_lock = threading.Lock()
_patches: set["Patch"] = set()
_originals: list[tuple[Any, str, Any]] = []


class Patch:
    """A use of `patch_cupy`. CuPy gets its functions back when the last one is undone."""

    def undo(self) -> None:
        """End this use. Doing so twice is harmless."""
        with _lock:
            _patches.discard(self)
            while _originals and not _patches:
                setattr(*_originals.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def patch_cupy() -> Patch:
    """Send the transforms of ``cupy.fft`` and ``cupyx.scipy.fft`` to rocmini, in every thread.

    Returns
    -------
    Patch
        It lasts until its ``undo()``, or the end of its ``with`` block.

    Notes
    -----
    A function that was imported by name beforehand, as in ``from cupy.fft import fft``, is still
    CuPy's. Patching does not wait for the GPU.
    """
    if reason := why_no_gpu():
        raise RuntimeError(f"patch_cupy() needs a GPU. {reason}")
    with _lock:
        if not _patches:
            for module, name, replacement in _replacements():
                _originals.append((module, name, getattr(module, name)))
                setattr(module, name, replacement)
        _patches.add(patch := Patch())
    return patch


def _replacements() -> list[tuple[Any, str, Any]]:
    like_numpy, like_scipy = gpu_module().cupy.fft, gpu_module().peer("fft")
    found: list[tuple[Any, str, Any]] = [
        *((like_numpy, n, _as_numpy(n)) for n in _FOURIER if hasattr(like_numpy, n)),
        *((like_scipy, n, _as_scipy(n)) for n in _FOURIER),
        *((like_scipy, n, functools.partial(getattr(transforms, n))) for n in _TRIGONOMETRIC),
        *((like_scipy, n, functools.partial(getattr(hankel, n))) for n in ("fht", "ifht")),
        (like_scipy, "get_fft_plan", functools.partial(get_fft_plan)),
    ]
    for module, name, ours in found:
        functools.update_wrapper(ours, getattr(module, name))
        ours.__module__ = module.__name__  # where pickle looks for it

    def as_backend(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        patched = getattr(like_scipy, method.__name__, None)
        return patched(*args, **kwargs) if patched else NotImplemented

    return [*found, (like_scipy, "__ua_function__", as_backend)]


def _as_numpy(name: str) -> Transform:
    default_axes = _axes(name)

    def in_dtype(result: Array, a: Array, axes: Any) -> Array:
        # CuPy narrows a real result along one axis to the input's precision.
        is_half = a.dtype == np.float16 and result.dtype.kind == "f"
        return result.astype(a.dtype) if is_half and axes is not None and len(axes) == 1 else result

    def along_one(a: Array, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
        return in_dtype(getattr(transforms, name)(_input(name, a), n, axis, norm), a, [axis])

    def along_many(a: Array, s: Any = None, axes: Any = default_axes, norm: Any = None) -> Array:
        return in_dtype(_over_axes(name, _input(name, a), s, axes, norm), a, axes)

    return along_many if name[-1] in "2n" else along_one


def _as_scipy(name: str) -> Transform:
    default_axes = _axes(name)

    def ours(plan: Any) -> Plan | None:
        return plan if isinstance(plan, Plan) else None  # a vendor's plan changes no result

    def along_one(
        x: Array,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        *,
        plan: Any = None,
    ) -> Array:
        transform = getattr(transforms, name)
        return transform(_input(name, x), n, axis, norm, overwrite_x, plan=ours(plan))

    def along_many(
        x: Array,
        s: Any = None,
        axes: Any = default_axes,
        norm: str | None = None,
        overwrite_x: bool = False,
        *,
        plan: Any = None,
    ) -> Array:
        x = _input(name, x)
        return _over_axes(name, x, s, axes, norm, overwrite_x=overwrite_x, plan=ours(plan))

    return along_many if name[-1] in "2n" else along_one


def _axes(name: str) -> tuple[int, int] | None:
    return (-2, -1) if name.endswith("2") else None


def _input(name: str, x: Any) -> Array:
    if not is_cupy(x):
        raise TypeError(f"the input of {name} must be a cupy.ndarray; got {type(x).__name__}")
    if x.dtype.kind == "c" and name.startswith(("rfft", "ihfft")):
        message = f"{name} discards the imaginary part of complex input"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
        return x.real
    return x


def _over_axes(name: str, x: Array, s: Any, axes: Any, norm: str | None, **options: Any) -> Array:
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
    return transform(x, s, axes, norm, **options)
