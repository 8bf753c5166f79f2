"""The first transform of a new size: with empty caches, then in a later process."""

import functools
import os
import subprocess
import sys

import pytest

from .harness import ON_GPU
from .new_shapes import LOOPS
from .programs import PROGRAMS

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
    environment = {**os.environ, "CUPY_CACHE_DIR": str(cache), "CUDA_CACHE_DISABLE": "1"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr
    return [*map(float, done.stdout.split())]


@pytest.mark.parametrize("n", [1920, 4099, 16384, 44100, 2**20, 1000003])
def test_first_call(n, tmp_path, benchmark):
    run = functools.partial(numbers_from, tmp_path, "-c", SCRIPT, str(n))
    (cold, passes), (later, _) = run(), benchmark.pedantic(run)
    benchmark.extra_info.update(length=n, passes=passes, cold=cold, later=later)


@pytest.mark.parametrize("loop", [*LOOPS, *PROGRAMS])
def test_whole_run(loop, tmp_path, benchmark):
    if loop in PROGRAMS:
        pytest.importorskip(PROGRAMS[loop][0].partition(".")[0])
    script = "bench.programs" if loop in PROGRAMS else "bench.new_shapes"

    def run(side, timeout=None):
        return numbers_from(tmp_path / side, "-m", script, loop, side, timeout=timeout)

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
