"""Patches each of CuPy's packages as it is imported, and loads a body at its first call."""

import functools
import importlib
import inspect
import itertools
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rocmini.runtime.importing import when_imported
from rocmini.runtime.replacing import Change, GroupOnImport, Patch, new_body

from .fusing.hook import automatic_fusion
from .parts import FFT, SIGNAL, SPARSE, Call, Row
from .version import check_cupy_version


def _load(row: Row, original: Any) -> Callable[..., Any]:
    module, name = row.body.rsplit(".", 1)
    body = getattr(importlib.import_module(f".{module}", __package__), name)
    if row.call is Call.TO_BUILD:
        return body(original)
    return functools.partial(body, original) if row.call is Call.AROUND else body


def _is_cupys(package: ModuleType, path: str, function: Any) -> bool:
    """False if the program has bound the name to another function, which is then left alone."""
    is_method = path.partition(".")[0].endswith("_array")  # whose name may be an alias
    is_named = is_method or getattr(function, "__name__", None) == path.rpartition(".")[2]
    return is_named and getattr(function, "__module__", "").startswith(f"{package.__name__}.")


def _changes(rows: list[Row], package: ModuleType) -> list[Change]:
    changes: list[Change] = []
    for row in rows:
        for path in row.functions.split():
            function = operator.attrgetter(path)(package)
            if path == "fft._fft._fft":
                function = inspect.unwrap(function)  # a fused call may have wrapped it
            if _is_cupys(package, path, function):
                changes += new_body(function, functools.partial(_load, row), row.keywords.split())
    return changes


_GROUPS = [
    [GroupOnImport(name, functools.partial(_changes, rows)) for name, rows in part.items()]
    for part in (FFT, SPARSE, SIGNAL)
]
_GROUPS.append([GroupOnImport("cupy", automatic_fusion)])


def patch_cupy(
    *, fft: bool = True, sparse: bool = True, signal: bool = True, fuse: bool = True
) -> Patch:
    """Run CuPy's own FFTs, sparse matrices and solvers on rocmini's kernels, in every thread.

    CuPy's classes and signatures stay, and its parts may be imported before or afterwards.

    Parameters
    ----------
    fft : bool
        Whether to patch ``cupy.fft``, ``cupyx.scipy.fft`` and ``cupyx.scipy.fftpack``.
    sparse : bool
        Whether to patch ``cupyx.scipy.sparse`` and its ``linalg``.
    signal : bool
        Whether to patch the functions of ``cupyx.scipy.signal`` that `rocmini.signal` also has, and
        the linear filters of ``cupyx.scipy.ndimage``. The rest of those packages follows `fft`.
    fuse : bool
        Whether to fuse the loops that repeat often enough, as `rocmini.fuse` would.

    Returns
    -------
    Patch
        It lasts until its ``undo()``, or the end of its ``with`` block.
    """
    from rocmini.runtime.dispatch import why_no_gpu  # `run` must not import NumPy

    if reason := why_no_gpu():
        raise RuntimeError(f"patch_cupy() needs a GPU. {reason}")
    return switch_on(fft, sparse, signal, fuse)


def switch_on(
    fft: bool = True, sparse: bool = True, signal: bool = True, fuse: bool = True
) -> Patch:
    """`patch_cupy` without the check for a GPU, which would import CuPy."""
    when_imported("cupy", check_cupy_version)
    return Patch(*itertools.chain(*itertools.compress(_GROUPS, (fft, sparse, signal, fuse))))
