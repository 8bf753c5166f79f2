"""`python -m rocmini report`: the card, the versions, the checks and their timings, in one file."""

import contextlib
import faulthandler
import os
import platform
import traceback
from pathlib import Path

import numpy as np
import scipy

from rocmini import __version__
from rocmini.runtime.dispatch import default_backend, gpu_module, why_no_gpu
from rocmini.runtime.executor import Executor

from .selfcheck import run_checks

# By name, since other variables may hold secrets.
_VARIABLES = """
    ROCM_HOME ROCM_PATH HIP_PATH HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION
    CUDA_PATH CUDA_VISIBLE_DEVICES CUPY_ACCELERATORS CUPY_CACHE_DIR LD_LIBRARY_PATH
    ROCMINI_COMPILE_WORKERS ROCMINI_TUNING_DIR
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
        return True
    # Not show_config(), which calls into every vendor library, and dies with a broken one.
    cupy = gpu_module().cupy
    runtime = cupy.cuda.runtime
    print(f"CuPy {cupy.__version__} for {'ROCm' if runtime.is_hip else 'CUDA'}")
    print(f"Runtime {runtime.runtimeGetVersion()}, driver {runtime.driverGetVersion()}")
    print(f"Runtime compiler {cupy.cuda.nvrtc.getVersion()}")
    return True


def _card() -> bool:
    print((backend := default_backend()).description)
    if isinstance(backend, Executor):
        print(backend.target)
    return True


def write_report(path: Path) -> bool:
    """True if every part could be made and every result is right."""
    parts = {"Versions": _versions, "CuPy": _cupy, "Card": _card, "Checks": run_checks}
    is_ok = True
    # Line by line, so that the file still says how far it got if the driver ends the process.
    with (
        path.open("w", 1, "utf-8") as file,
        contextlib.redirect_stdout(file),
        contextlib.redirect_stderr(file),  # for warnings, such as that of a damaged tuning file
    ):
        faulthandler.enable(file)
        try:
            for title, write in parts.items():
                print(f"== {title}")
                try:
                    is_ok &= write()
                except Exception:
                    traceback.print_exc()
                    is_ok = False
                print()
        finally:
            faulthandler.disable()
    return is_ok
