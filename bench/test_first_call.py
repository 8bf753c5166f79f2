"""The first transform of a new size: with empty caches, then in a later process."""

import functools
import os
import subprocess

import pytest

from .harness import ON_GPU
from .new_shapes import LOOPS
from .processes import run_python

SCRIPT = """
import sys, time, cupy, rocmini.fft
x = cupy.ones((4, int(sys.argv[1])), "complex64")
rocmini.fft.specialize_after(0)  # as for a large array
rocmini.fft.fft(x[:, :2])  # starts CuPy's compiler, which any first kernel pays for
cupy.cuda.Device().synchronize()
start = time.perf_counter()
rocmini.fft.fft(x)
cupy.cuda.Device().synchronize()
print(time.perf_counter() - start, rocmini.fft.Plan(x.shape, x.dtype, -1).passes)
"""


pytestmark = pytest.mark.skipif(not ON_GPU, reason="the host compiles nothing")


PATIENCE = 30  # seconds, for a peer that compiles at every new shape


def numbers_from(cache, *arguments, timeout=None):
    return [*map(float, run_python(cache, *arguments, timeout=timeout)[0].split())]


@pytest.mark.parametrize("n", [1920, 4099, 16384, 44100, 2**20, 1000003])
def test_first_call(n, tmp_path, benchmark):
    run = functools.partial(numbers_from, tmp_path, "-c", SCRIPT, str(n))
    (cold, passes), (later, _) = run(), benchmark.pedantic(run)
    benchmark.extra_info.update(length=n, passes=passes, cold=cold, later=later)


@pytest.mark.parametrize("loop", LOOPS)
def test_whole_run(loop, tmp_path, benchmark):
    def run(side, timeout=None):
        return numbers_from(tmp_path / side, "-m", "bench.new_shapes", loop, side, timeout=timeout)

    seconds, kernels = benchmark.pedantic(run, ["switched"])
    try:
        peer_seconds = run("plain", PATIENCE)[0]
    except subprocess.TimeoutExpired:
        peer_seconds = f"stopped after {PATIENCE}"
    benchmark.extra_info.update(loop=loop, seconds=seconds, kernels=kernels, plain=peer_seconds)


def test_sparse_script(tmp_path, benchmark):
    def run(library):
        return numbers_from(tmp_path / library, "-m", "bench.sparse_script", library)

    seconds, kernels = benchmark.pedantic(run, ["rocmini.sparse"])
    plain = run("cupyx.scipy.sparse")[0]
    loop = "a sparse script, on `rocmini.sparse`"
    benchmark.extra_info.update(loop=loop, seconds=seconds, kernels=kernels, plain=plain)


@pytest.mark.parametrize("workers", [0, 8])
def test_first_multigrid(workers, tmp_path, benchmark, monkeypatch):
    monkeypatch.setenv("ROCMINI_COMPILE_WORKERS", str(workers))
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:8])
    try:
        script = [tmp_path, "-m", "bench.multigrid_script", 1024]
        seconds, kernels = benchmark.pedantic(numbers_from, script)
    finally:
        os.sched_setaffinity(0, cores)
    loop = f"a first `amg` on 1024², with {workers or 'no'} workers"
    benchmark.extra_info.update(loop=loop, seconds=seconds, kernels=kernels, plain=None)
