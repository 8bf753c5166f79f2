"""Every kernel family compiles to AMD machine code that spills nothing and fits its target."""

from dataclasses import replace

import pytest
from amdsim.code_object import CodeObject
from amdsim.compiler import compile_source
from amdsim.decoding.disassembler import listing

from rocmini.runtime.cards.target import TARGETS
from rocmini.runtime.compiling.compiler import hip_dialect
from rocmini.runtime.spec import PACKAGE, Kernel

from .catalogue import CATALOGUE
from .compiler import GateError, check

AMD = {name: target for name, target in TARGETS.items() if target.is_amd}


@pytest.mark.parametrize("target", AMD)
def test_every_kernel_file_is_in_the_catalogue(target):
    planned = {kernel.file for plan in CATALOGUE.values() for kernel in plan(AMD[target])}
    assert planned - {None} == {
        path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.cu")
    }


def cases():
    """Targets with no static gates take turns, as a CDNA and an RDNA one, unless `--slow`."""
    turns = ("gfx908", "gfx1201"), ("gfx950", "gfx1030")
    for number, name in enumerate(CATALOGUE):
        for target in AMD:
            yield pytest.param(
                name, target, marks=[pytest.mark.slow] * (target in turns[number % 2])
            )


@pytest.mark.parametrize(("name", "target"), list(cases()))
def test_compiles(name, target):
    for kernel in set(CATALOGUE[name](AMD[target])):
        check(kernel, AMD[target])


def planted(body, **fields):
    return replace(
        Kernel("planted", None, 1024, generated=f"KERNEL(float* x) {{ {body} }}"), **fields
    )


SPILL = """
    float held[300];
    UNROLL for (int i = 0; i < 300; i++) held[i] = x[threadIdx.x + 1024 * i];
    __syncthreads();
    UNROLL for (int i = 0; i < 300; i++) x[threadIdx.x + 1024 * (299 - i)] = held[i];
"""


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (planted(SPILL), "spills registers"),
        (planted("x[0] = __ldcs(x + 1);"), "does not compile(.|\n)*__ldcs"),
        (planted("x[0] = __shfl_down_sync(~0u, x[1], 1);"), "does not compile"),
        (planted("", lds_bytes=65540), "too much LDS"),
        (planted("", constants=(("WAVE", 16),)), "wrong wave size"),
    ],
    ids=["spill", "cuda-intrinsic", "32-bit-mask", "lds", "wave"],
)
def test_the_gate_fails_on_a_planted_fault(kernel, message, target):
    with pytest.raises(GateError, match=message):
        check(kernel, AMD[target])


OF_ONE = (
    "fabs floor ceil rint trunc exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan "
    "sinh cosh tanh asinh acosh atanh"
)
CALLS = [
    *(f"{name}@(x[i])" for name in OF_ONE.split()),
    *(f"{name}@(x[i], x[i + 1])" for name in ("atan2", "pow", "copysign", "hypot", "fmin", "fmax")),
    "fma@(x[i], x[i + 1], x[i + 2])",
]
MATH = "".join(f"x[i + {at}] = {call};" for at, call in enumerate(CALLS))
LANGUAGE = """
KERNEL(float* x, double* y, u32* words, u64* wide) {
  const i64 i = grid_thread(THREADS) + grid_threads(THREADS);
  MATH
  __syncthreads();
  atomicAdd(x, x[i]), atomicAdd(y, y[i]), atomicCAS(words, 1u, atomicAdd(words + 1, 2u));
  atomicMin((int*)words + 2, int(i));
  __threadfence();
  wide[i] = __ballot(x[i] > 0);
}
"""


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_our_header_gives_the_same_instructions_as_hiprtcs(target):
    """Above all for atomics and fences, whose faults the simulator cannot show."""
    math = MATH.replace("@", "f") + MATH.replace("@", "").replace("x[", "y[")
    source = Kernel("language", None, 256, generated=LANGUAGE.replace("MATH", math)).source()
    _, options, header = hip_dialect(target)
    theirs = tuple(o for o in options if o not in ("--hiprtc-no-builtin-header", "-nogpuinc"))
    codes = compile_source(header + source, options), compile_source(source, theirs)
    ours, hiprtcs = ([*listing(target, CodeObject(code), "language")] for code in codes)
    assert ours == hiprtcs
