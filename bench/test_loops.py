"""Inner loops under `rocmini.fuse`, beside the same functions without it, and under `jax.jit`."""

import functools
import importlib.util
import os

import pytest

import rocmini

from .harness import ON_GPU, Clock, on_host, peak_bytes, random, xp
from .loops import LOOPS, OTHER_LOOPS, shrunk

CASES = [("fused loops", *case) for case in LOOPS]
CASES += [("fused loops, others", *case) for case in OTHER_LOOPS]


def jitted_seconds(loop, arrays, calls):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    with jax.enable_x64(True):
        given = [jax.numpy.asarray(on_host(array)) for array in arrays]
        step = jax.jit(functools.partial(loop, jax.numpy))

        def run():
            for _ in range(calls):
                result = step(*given)
            jax.block_until_ready(result)

        return Clock().median(run, 1) / calls


def argument(shape, dtype):
    """A half spectrum is that of a real array, since cuFFT's inverse of any other is undefined."""
    if dtype == "F" and shape[-1] % 2 and shape[-1] > 1:
        return rocmini.fft.rfftn(random((*shape[:-1], 2 * shape[-1] - 2), "f"), norm="ortho")
    return random(shape, dtype) if dtype == "F" else abs(random(shape, dtype))


def flat(result):
    return xp.concatenate([part.ravel() for part in result]) if type(result) is tuple else result


@pytest.mark.parametrize(
    ("family", "loop", "arguments"), CASES, ids=[f"{c[1].__name__}{c[2][0][0]}" for c in CASES]
)
def test_loop(compare, benchmark, family, loop, arguments):
    arrays = [argument(shape if ON_GPU else shrunk(shape, 16), dtype) for shape, dtype in arguments]
    ours, plain = (functools.partial(f, xp, *arrays) for f in (rocmini.fuse(loop), loop))
    largest = max(arrays, key=lambda array: array.nbytes)
    calls = 200 if largest.nbytes < 2**22 else 10
    case = f"{loop.__name__} {largest.shape} {largest.dtype}"
    compare(family, case, ours, plain, tolerance=1e-3, calls=calls, view=flat)
    info = benchmark.extra_info
    if ON_GPU:
        info[f"{info['who']}_bytes"] = peak_bytes(plain if info["who"] == "peer" else ours)
    if ON_GPU and info["who"] == "rocmini":
        with rocmini.profile() as seen:
            ours()
        info["kernels"] = len(seen.launches)
        if importlib.util.find_spec("jax") and benchmark.stats:
            info["jax"] = jitted_seconds(loop, arrays, calls)
