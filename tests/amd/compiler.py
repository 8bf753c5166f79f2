"""Builds real AMD code objects from PyPI packages alone: zig's clang, and ROCm 7.2's header."""

import functools
import importlib.metadata
import importlib.util
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

MISSING = [name for name in ("ziglang", "rocm", "msgpack") if not importlib.util.find_spec(name)]

# ROCm's device library is not on PyPI. Kernels need only these of it; anything else fails to link.
INDEX_FUNCTIONS = """
#define OCKL extern "C" __device__ __attribute__((always_inline)) inline size_t
OCKL __ockl_get_local_id(unsigned) { return __builtin_amdgcn_workitem_id_x(); }
OCKL __ockl_get_group_id(unsigned) { return __builtin_amdgcn_workgroup_id_x(); }
OCKL __ockl_get_num_groups(unsigned) {
  return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x();
}
"""
HIP_FLAGS = """
    -std=c++17 -O3 --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib
    -fgpu-flush-denormals-to-zero -D__HIPCC_RTC__ -D__HIP_PLATFORM_AMD__ -DHIP_VERSION=70200000
"""


class Usage(NamedTuple):
    vector_registers: int
    scalar_registers: int
    lds_bytes: int
    scratch_bytes: int
    spills: int
    wave: int
    most_threads: int


class GateError(AssertionError):
    pass


def _installed(distribution, path):
    return importlib.metadata.distribution(distribution).locate_file(path)


def _metadata(code_object):
    """The MessagePack note that follows the owner's name, which is padded to 8 bytes."""
    import msgpack

    start = code_object.index(b"\x20\0\0\0AMDGPU\0\0") + 12
    size = int.from_bytes(code_object[start - 16 : start - 12], "little")
    return msgpack.unpackb(code_object[start : start + size])


def _run(folder, failure, *command):
    done = subprocess.run(
        [_installed("ziglang", "ziglang/zig"), *command],
        cwd=folder,
        text=True,
        capture_output=True,
        env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": folder},
    )
    if done.returncode:
        raise GateError(f"{failure}:\n{done.stderr}")


@functools.cache
def compiled(kernel, target):
    """The kernel's `Usage`, and its assembly."""
    header = _installed("rocm-llvm-python", "rocm/amd_comgr/hiprtc_runtime.h")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.hip").write_text(INDEX_FUNCTIONS + kernel.source(), "utf-8")
        failure = f"{kernel.name} does not compile for {target.name}"
        run = functools.partial(_run, folder, failure)
        hip = "-x", "hip", f"--offload-arch={target.name}", *HIP_FLAGS.split(), "-include", header
        run("clang", *hip, "-S", "kernel.hip", "-o", "kernel.s")
        machine = "--target=amdgcn-amd-amdhsa", f"-mcpu={target.name}"
        run("clang", *machine, "-c", "kernel.s", "-o", "kernel.o")
        run("ld.lld", "-shared", "--no-undefined", "kernel.o", "-o", "kernel.so")
        (found,) = _metadata(Path(folder, "kernel.so").read_bytes())["amdhsa.kernels"]
        assembly = Path(folder, "kernel.s").read_text()
    usage = Usage(
        found[".vgpr_count"],
        found[".sgpr_count"],
        found[".group_segment_fixed_size"] + kernel.lds_bytes,
        found[".private_segment_fixed_size"],
        found[".vgpr_spill_count"] + found[".sgpr_spill_count"],
        found[".wavefront_size"],
        found[".max_flat_workgroup_size"],
    )
    return usage, assembly


def measure(kernel, target):
    return compiled(kernel, target)[0]


def check(kernel, target):
    usage = measure(kernel, target)
    faults = {
        "spills registers": usage.spills or usage.scratch_bytes,
        "needs too much LDS": usage.lds_bytes > target.lds_bytes,
        "has the wrong wave size": usage.wave != dict(kernel.constants).get("WAVE", target.wave),
        "has the wrong launch bounds": usage.most_threads != kernel.threads,
    }
    if found := [fault for fault, is_present in faults.items() if is_present]:
        raise GateError(f"{kernel.name} {' and '.join(found)} on {target.name}: {usage}")
