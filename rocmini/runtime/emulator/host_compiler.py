"""Builds C++ with the host compiler and keeps the results on disk."""

import _ctypes
import ctypes
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path

from rocmini.runtime.compiling.sealed import read_sealed, write_sealed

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
# Reading the C++ library, which no kernel uses, would take a sixth of a build.
_PLAIN_KERNEL = "-Og", "-nostdlib", "-lm", "-lgcc"
_SANITIZED_KERNEL = (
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


def load_scheduler(source: str) -> ctypes.CDLL:
    """It is never instrumented: the sanitizer would clear a stack's marks at each switch."""
    return _load(source, "-O2", *["-DROCMINI_SANITIZE"] * _is_sanitizing())


def load_kernel(source: str) -> ctypes.CDLL:
    return _load(source, *(_SANITIZED_KERNEL if _is_sanitizing() else _PLAIN_KERNEL))


def _is_sanitizing() -> bool:
    return os.environ.get("ROCMINI_SANITIZE") == "1"


def _load(source: str, *options: str) -> ctypes.CDLL:
    compiler = compiler_command()
    command = [*compiler, *_FLAGS, "-x", "c++", "-", *options]  # libraries follow their user
    identity = repr((command, _version(compiler), platform.machine(), source))
    path = cache_folder().absolute() / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.so"
    try:
        if read_sealed(path) is None:
            _build(command, source, path)
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise type(error)(
            f"the emulator cannot keep its builds in {path.parent}: {error}. "
            "Set ROCMINI_CACHE_DIR to a folder that you can write to and run programs from"
        ) from error
    weakref.finalize(library, _ctypes.dlclose, library._handle).atexit = False
    return library


def _build(command: list[str], source: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        built = Path(folder, path.name)
        done = subprocess.run(
            [*command, "-o", built],
            input=source,
            capture_output=True,
            text=True,
            # Python's libasan would slow the compiler by half.
            env={**os.environ, "LD_PRELOAD": ""} if _is_sanitizing() else None,
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed on an emulated kernel:\n{done.stderr}")
        write_sealed(path, built.read_bytes())
