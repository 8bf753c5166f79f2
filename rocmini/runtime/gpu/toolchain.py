"""Finds the compiler that CuPy has loaded, so that workers can load the same one."""

import ctypes
import os
from typing import Any

from cupy.cuda import nvrtc, runtime

from rocmini.runtime.compiling.compiler import Compiler, cuda_dialect, hip_dialect


def _file_of(function: Any) -> str:
    found: Any = (ctypes.c_char_p * 4)()  # a Dl_info, whose first field is the file
    ctypes.CDLL(None).dladdr(function, found)
    return os.path.abspath(os.fsdecode(found[0]))


def compiler_for(properties: dict[str, Any]) -> Compiler:
    version = nvrtc.getVersion()  # which loads the library, so that its name alone finds it
    if runtime.is_hip:
        release = runtime.runtimeGetVersion()
        library = _file_of(ctypes.CDLL(f"libhiprtc.so.{release // 10**7}").hiprtcCompileProgram)
        return Compiler(library, release, hip_dialect(properties["gcnArchName"].decode()))
    library = _file_of(ctypes.CDLL(f"libnvrtc.so.{version[0]}").nvrtcCompileProgram)
    capability = 10 * properties["major"] + properties["minor"]
    return Compiler(library, version, cuda_dialect(capability, nvrtc.getSupportedArchs()))
