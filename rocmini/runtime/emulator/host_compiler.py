"""Builds C++ with the host compiler and keeps the results on disk."""

import ctypes
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

_FLAGS = (
    "-std=c++17",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fno-exceptions",
    "-fno-rtti",
    "-pipe",
    "-w",
)
_SANITIZE = (
    "-DROCMINI_SANITIZE",
    "-O0",  # instrumented code takes longer to optimise than to run
    "-g1",
    "-fsanitize=address,bounds,alignment",
    "-fno-sanitize-recover=all",
)


def compiler_command() -> tuple[str, ...]:
    command = tuple(shlex.split(os.environ.get("CXX") or "c++"))
    if not command or not shutil.which(command[0]):
        raise RuntimeError(
            f"the emulator needs a C++17 compiler, and {' '.join(command)!r} was not found; "
            "install g++ or clang++, or set CXX"
        )
    return command


def cache_folder() -> Path:
    if chosen := os.environ.get("ROCMINI_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rocmini"


@functools.cache
def _version(command: tuple[str, ...]) -> str:
    return subprocess.run([*command, "--version"], capture_output=True, text=True).stdout


def load_library(source: str, optimize: str) -> ctypes.CDLL:
    compiler = compiler_command()
    sanitize = _SANITIZE if os.environ.get("ROCMINI_SANITIZE") == "1" else ()
    command = [*compiler, *_FLAGS, optimize, *sanitize]
    identity = repr((command, _version(compiler), platform.machine(), source))
    path = cache_folder().absolute() / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Built aside and renamed, so that another process never loads half a file.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            built = Path(folder, path.name)
            done = subprocess.run(
                [*command, "-x", "c++", "-", "-o", built],
                input=source,
                capture_output=True,
                text=True,
                env={**os.environ, "LD_PRELOAD": ""} if sanitize else None,  # Python's libasan
            )
            if done.returncode:
                raise RuntimeError(f"{compiler[0]} failed on an emulated kernel:\n{done.stderr}")
            built.replace(path)
    return ctypes.CDLL(str(path))
