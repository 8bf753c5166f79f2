"""The one check that CuPy is the version whose private names this package uses."""

import functools
import sys
import warnings
from types import ModuleType

from rocmini.runtime.versions import require_recent_cupy

_CHECKED_VERSION = "14.2"
_LIBRARIES = "rocmini.", "cupy.", "cupyx.", "importlib."


@functools.cache  # so that it warns once
def check_cupy_version(cupy: ModuleType) -> None:
    require_recent_cupy(version := cupy.__version__)
    if not version.startswith(f"{_CHECKED_VERSION}."):
        message = f"patch_cupy() and fuse() rely on private names of CuPy {_CHECKED_VERSION}"
        warn_caller(f"{message}; this is {version}", RuntimeWarning)


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warns at the innermost line that is outside rocmini and CuPy."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        # `warn` skips the frames of the import system by itself.
        frame, level = (
            frame.f_back,
            level + ("importlib._bootstrap" not in frame.f_code.co_filename),
        )
    warnings.warn(message, category, level)
