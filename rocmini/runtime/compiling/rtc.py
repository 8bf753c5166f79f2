"""Calls hiprtc or NVRTC, whose interfaces are the same. As a script, it is a worker that does so.

It imports only the standard library, so a worker starts quickly and knows nothing of the program.
"""

import ctypes
import os
import sys
from typing import Any


def compile_source(library: str, product: str, options: tuple[str, ...], source: str) -> bytes:
    """`product` is "Code" for hiprtc, and "CUBIN" or "PTX" for NVRTC."""
    loaded, prefix = ctypes.CDLL(library), "hiprtc" if product == "Code" else "nvrtc"

    def call(name: str, *arguments: Any) -> int:
        return getattr(loaded, prefix + name)(*arguments)

    def output(name: str) -> bytes:
        call(f"Get{name}Size", program, ctypes.byref(size := ctypes.c_size_t()))
        call(f"Get{name}", program, room := ctypes.create_string_buffer(size.value))
        return room.raw

    program = ctypes.c_void_p()
    call("CreateProgram", ctypes.byref(program), source.encode(), b"rocmini.cu", 0, None, None)
    try:
        texts = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        if (status := call("CompileProgram", program, len(options), texts)) or not (
            binary := output(product)
        ):
            log = output("ProgramLog").decode(errors="replace").rstrip("\0")
            raise RuntimeError(f"{prefix} failed on a kernel, with status {status}:\n{log}")
        return binary
    finally:
        call("DestroyProgram", ctypes.byref(program))


def _serve() -> None:
    """Answers requests on standard input, which is a socket, until the program closes it or ends.

    Another thread compiles, so that this one sees the end at once.
    """
    import shutil
    import tempfile
    import threading
    from multiprocessing.connection import Connection

    def answer(*request: Any) -> None:
        try:
            pipe.send(compile_source(*request))
        except Exception:  # the program then compiles it again, and gets the error itself
            pipe.send(None)

    pipe = Connection(sys.stdin.fileno())
    os.environ["TMPDIR"] = folder = tempfile.mkdtemp(prefix="rocmini-")  # for hiprtc's own files
    try:
        while True:
            threading.Thread(target=answer, args=pipe.recv()).start()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    _serve()
