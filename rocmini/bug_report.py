"""`python -m rocmini report`: the card, the versions, the checks and their timings, in one file."""

import contextlib
import faulthandler
import os
import platform
import traceback
from pathlib import Path

import numpy as np
import scipy

from . import __version__
from .runtime.cards.tuning_file import path_for
from .runtime.dispatch import default_place, gpu_module, why_no_gpu
from .runtime.executor import Executor
from .selfcheck import run_checks

# By name, since other variables may hold secrets.
_VARIABLES = """
    ROCM_HOME ROCM_PATH HIP_PATH HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION
    CUDA_PATH CUDA_VISIBLE_DEVICES CUPY_ACCELERATORS CUPY_CACHE_DIR LD_LIBRARY_PATH
    ROCMINI_TUNING_DIR
"""


def _versions() -> bool:
    print(f"rocmini {__version__}, NumPy {np.__version__}, SciPy {scipy.__version__}")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    for name in filter(os.environ.__contains__, _VARIABLES.split()):
        print(f"{name}={os.environ[name]}")
    return True


def _cupy() -> bool:
    if reason := why_no_gpu():
        print(reason)
    else:
        gpu_module().cupy.show_config()
    return True


def _card() -> bool:
    print((place := default_place()).description)
    if isinstance(place, Executor):
        is_tuned = place.on_gpu and (path := path_for(place.target)).exists()
        print(place.target, f"Tuning file: {path if is_tuned else 'none'}", sep="\n")
    return True


def write_report(path: Path) -> bool:
    """True if every part could be made and every result is right."""
    parts = {"Versions": _versions, "CuPy": _cupy, "Card": _card, "Checks": run_checks}
    is_sound = True
    # Line by line, so that the file still says how far it came if the driver ends the process.
    with path.open("w", 1, "utf-8") as file, contextlib.redirect_stdout(file):
        faulthandler.enable(file)
        try:
            for title, write in parts.items():
                print(f"== {title}")
                try:
                    is_sound &= write()
                except Exception:
                    traceback.print_exc(file=file)
                    is_sound = False
                print()
        finally:
            faulthandler.disable()
    return is_sound
