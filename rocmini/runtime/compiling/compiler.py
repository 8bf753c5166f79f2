"""A kernel's binary for one GPU: from the disk, from a worker, or compiled in this thread.

All three run the same library with the same options, so they give the same machine code.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rocmini.runtime.spec import Kernel, read_source

from .rtc import compile_source
from .sealed import read_sealed, write_sealed
from .workers import WORKERS, Request


class Dialect(NamedTuple):
    """What a compiler needs besides a kernel's source. Denormals are flushed, as in CuPy."""

    product: str
    options: tuple[str, ...]
    header: str = ""


def hip_dialect(arch: str) -> Dialect:
    options = (
        *("-std=c++17", "-fcuda-flush-denormals-to-zero", f"--offload-arch={arch}"),
        *("--hiprtc-no-builtin-header", "-nogpuinc"),
        "-fuse-cuid=none",  # or hiprtc 6.3 would put a random id into each build
    )
    return Dialect("Code", options, read_source("runtime/compiling/kernels/amdgpu.h"))


def cuda_dialect(capability: int, supported: Iterable[int]) -> Dialect:
    """For a card that NVRTC does not know, the driver translates the PTX of an older one."""
    arch = max((known for known in supported if known <= capability), default=capability)
    product, kind = ("CUBIN", "sm") if arch == capability else ("PTX", "compute")
    options = "-std=c++17", "-ftz=true", f"-arch={kind}_{arch}", "-default-device"
    return Dialect(product, options)


def _cache_folder() -> Path | None:
    """CuPy's, with CuPy's settings."""
    if os.environ.get("CUPY_CACHE_IN_MEMORY") == "1":
        return None
    return Path(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache"))


def _read(path: Path | None) -> bytes | None:
    with contextlib.suppress(OSError):
        return read_sealed(path) if path else None
    return None


def _write(path: Path | None, binary: bytes) -> None:
    """If the cache is full or read-only, the next process compiles the kernel again."""
    if path:
        with contextlib.suppress(OSError):
            write_sealed(path, binary)


class Compiler:
    def __init__(self, library: str, version: object, dialect: Dialect) -> None:
        self._library, self._dialect, self._folder = library, dialect, _cache_folder()
        self._identity = repr((version, os.path.getsize(library), dialect.options)).encode()
        self._job = functools.lru_cache(64)(self._request_and_path)

    def _request_and_path(self, kernel: Kernel) -> tuple[Request, Path | None]:
        product, options, header = self._dialect
        source = header + kernel.source()
        name = hashlib.sha256(self._identity + source.encode()).hexdigest()[:40]
        path = self._folder and self._folder / f"rocmini-{name}"
        return (self._library, product, options, source), path

    def begin(self, kernel: Kernel) -> None:
        """Gives the kernel to a worker, unless it is on the disk."""
        request, path = self._job(kernel)
        if not (path and os.path.exists(path)):
            WORKERS.begin(request, functools.partial(_write, path))

    def binary(self, kernel: Kernel) -> bytes:
        request, path = self._job(kernel)
        if not (binary := WORKERS.take(request) or _read(path)):
            _write(path, binary := compile_source(*request))
        return binary
