"""Compiles with hiprtc, for a named target and with precompiled headers for CuPy's own kernels.

hiprtc spends a third of a second of every compilation on parsing its own header, which is most of
the time for most kernels. A precompiled header gives the same code object, byte for byte.
"""

import ctypes
import functools
import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from .libraries import VERSION, builtins, hiprtc
from .settings import CARD, HOME

_NO_HEADER = "--hiprtc-no-builtin-header", "-nogpuinc", "-D__HIPCC_RTC__"
_CUPYS_HEADERS = re.compile(r"(#include <cupy/[\w./]+>\n)*")


class CompileError(Exception):
    """hiprtc has refused a source. The message is its log."""


def _output(program: c_void_p, what: str) -> bytes:
    size = c_size_t()
    getattr(hiprtc, f"hiprtcGet{what}Size")(program, byref(size))
    room = ctypes.create_string_buffer(size.value)
    getattr(hiprtc, f"hiprtcGet{what}")(program, room)
    return room.raw


def run_hiprtc(source: str, options: tuple[str, ...], product: str = "Code") -> bytes:
    """hiprtc's code object, or its "Bitcode", for exactly these options."""
    program = c_void_p()
    hiprtc.hiprtcCreateProgram(byref(program), source.encode(), b"kernel.cu", 0, None, None)
    try:
        texts = (c_char_p * len(options))(*map(str.encode, options))
        if hiprtc.hiprtcCompileProgram(program, len(options), texts):
            raise CompileError(_output(program, "ProgramLog").decode(errors="replace"))
        return _output(program, product)
    finally:
        hiprtc.hiprtcDestroyProgram(byref(program))


def _kept(make: Callable[[], bytes], *key: object) -> Path:
    """A file that is made once. Other processes may be making it too."""
    name = hashlib.sha256(repr((VERSION, key)).encode()).hexdigest()
    path = HOME / "compiled" / name
    if not path.exists():
        content = make()
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(content)
        os.replace(file.name, path)
    return path


def _to_clang(*options: str) -> tuple[str, ...]:
    return tuple(word for option in options for word in ("-Xclang", option))


@functools.cache
def _precompiled(includes: str, options: tuple[str, ...]) -> Path:
    def make() -> bytes:
        size = ctypes.c_uint.in_dll(builtins, "__hipRTC_header_size").value
        header = (ctypes.c_char * size).in_dll(builtins, "__hipRTC_header").value
        path = _kept(lambda: header, "header")
        # With -fgpu-rdc, hiprtc returns whatever clang wrote, and does not try to link it.
        emit = _to_clang("-emit-pch", "-fmodules-embed-all-files", "-fpch-instantiate-templates")
        text = f'#include "{path}"\n{includes}'
        return run_hiprtc(text, (*options, *_NO_HEADER, "-fgpu-rdc", *emit), "Bitcode")

    return _kept(make, includes, options)


def plain_options(options: tuple[str, ...], arch: str) -> tuple[str, ...]:
    """hiprtc has no device to ask for the target, and a random id would defeat CuPy's cache."""
    return *options, f"--offload-arch={arch}", "-fuse-cuid=none"


def quick_options(source: str, options: tuple[str, ...], arch: str) -> tuple[str, ...]:
    """Those that also name a precompiled header, with CuPy's if the source starts with them."""
    options, includes = plain_options(options, arch), _CUPYS_HEADERS.match(source)
    try:
        header = _precompiled(includes[0] if includes else "", options)
    except CompileError:  # a bad option, which the compilation itself will report
        return options
    return *options, *_NO_HEADER, *_to_clang("-include-pch", str(header), "-fno-validate-pch")


def compile_source(source: str, options: tuple[str, ...]) -> bytes:
    """`run_hiprtc` with a cache on disk. The source must include no file that may change."""
    return _kept(lambda: run_hiprtc(source, options), source, options).read_bytes()


def patch_cupy(compiler: Any) -> None:
    """Has `cupy.cuda.compiler` add our options. Nothing else of CuPy's is changed."""
    compile_program = compiler._NVRTCProgram.compile

    def compile_for_card(
        program: Any, options: tuple[str, ...] = (), log_stream: Any = None
    ) -> Any:
        return compile_program(program, quick_options(program.src, options, CARD.name), log_stream)

    compiler._NVRTCProgram.compile = compile_for_card
