"""Compiles a kernel for any AMD target with hiprtc 7, as rocmini would, and checks what it uses."""

import functools
from typing import NamedTuple

from amdsim.code_object import CodeObject
from amdsim.compiler import CompileError, compile_source

from rocmini.runtime.compiling.compiler import hip_dialect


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


@functools.cache
def compiled(kernel, target):
    _, options, header = hip_dialect(target.name)
    try:
        return CodeObject(compile_source(header + kernel.source(), options))
    except CompileError as error:
        raise GateError(f"{kernel.name} does not compile for {target.name}:\n{error}") from None


def measure(kernel, target):
    found = compiled(kernel, target).kernels[kernel.name]
    return Usage(
        found[".vgpr_count"],
        found[".sgpr_count"],
        found[".group_segment_fixed_size"] + kernel.lds_bytes,
        found[".private_segment_fixed_size"],
        found[".vgpr_spill_count"] + found[".sgpr_spill_count"],
        found[".wavefront_size"],
        found[".max_flat_workgroup_size"],
    )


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
