import os
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

import rocmini
from rocmini.runtime.cards.target import TARGETS
from rocmini.runtime.dispatch import default_backend, overridden
from rocmini.runtime.layout import Axis, divisor, merge_axes
from rocmini.runtime.locating import locate
from rocmini.runtime.spec import Kernel, read_source
from rocmini.transposes.planner import Problem, plan_transpose

emulated = pytest.mark.parametrize("target", ["gfx942", "gfx1100"])


def run_kernel(target, body, threads=128, lds_bytes=0):
    kernel = Kernel("probe", None, threads, lds_bytes, generated=f"KERNEL(i32* out) {{ {body} }}")
    with rocmini.emulate(target):
        out = default_backend().empty(threads, "int32")
        default_backend().launch(kernel, 1, out)
    return out


@emulated
def test_emulator_catches_a_missing_barrier(target):
    a = np.arange(128 * 128, dtype="float32").reshape(128, 128)
    step = plan_transpose(Problem(a.shape, ((1, 128), (128, 1)), 4), TARGETS[target])
    assert "__syncthreads();" in read_source("transposes/kernels/tile.cuh")
    broken = step._replace(kernel=replace(step.kernel, generated="#define __syncthreads()"))
    with rocmini.emulate(target):
        for tried, is_right in [(step, True), (broken, False)]:
            out = np.zeros_like(a)
            default_backend().bind([tried])({"source": a, "out": out})
            assert np.array_equal(out, a.T) == is_right


@pytest.mark.parametrize(("target", "wave"), [("gfx90a", 64), ("gfx1201", 32), ("sm_90", 32)])
def test_lanes_meet_at_the_targets_wave_size(target, wave):
    out = run_kernel(target, "out[threadIdx.x] = shuffle_up(threadIdx.x, 1);")
    assert out.tolist() == [thread - (thread % wave > 0) for thread in range(128)]


@emulated
def test_fresh_memory_is_poisoned(target):
    out = run_kernel(target, "if (threadIdx.x % 2) out[threadIdx.x] = lds_as<i32>();", lds_bytes=4)
    assert (out == -1).all()


@emulated
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"body": "if (threadIdx.x % 2) shuffle_up(0, 1);"}, "only part of a wave"),
        ({"body": "(&lds_as<i32>())[4] = 0;", "lds_bytes": 16}, "past the end of LDS"),
        ({"body": "", "lds_bytes": 65537}, "allows 1024 and 65536 B"),
        ({"body": "", "threads": 2048}, "needs 2048 threads"),
    ],
)
def test_emulator_faults(target, options, message):
    with pytest.raises(RuntimeError, match=message):
        run_kernel(target, **options)
    assert run_kernel(target, "out[threadIdx.x] = shuffle_down(threadIdx.x, 1);")[0] == 1


def test_grid_limit_is_a_clear_error():
    with rocmini.emulate("gfx942"), pytest.raises(ValueError, match="too large for gfx942"):
        default_backend().launch(Kernel("probe", None, 256), 2**24)


def test_emulate_nests_and_belongs_to_its_thread():
    def backend():
        return locate("x", [1])[0].description

    seen = []
    with rocmini.emulate("gfx942"):
        with rocmini.emulate("sm_90"):
            assert "sm_90" in backend()
            thread = threading.Thread(target=lambda: seen.append(backend()))
            thread.start()
            thread.join()
        assert "gfx942" in backend()
    assert seen == [backend()] == ["the host (NumPy and SciPy)"]


def test_emulate_says_what_is_wrong(monkeypatch):
    with pytest.raises(ValueError, match="gfx90a, gfx942"):
        rocmini.emulate("mi300")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match=r"needs a C\+\+17 compiler.*no-such-compiler"):
        rocmini.emulate("gfx942")


def test_limit_lds():
    with rocmini.limit_lds(65536), rocmini.emulate("sm_90"):
        assert default_backend().target.lds_bytes == 65536
    with pytest.raises(ValueError, match="at least 65536"), rocmini.limit_lds(1024):
        pass


def test_broken_cupy_warns_once_with_its_reason(tmp_path):
    (tmp_path / "cupy.py").write_text("raise ImportError('libamdhip64 is missing')")
    script = """if True:
        import sys, rocmini
        with rocmini.emulate("gfx942"):
            rocmini.fft.Plan(8, "complex64")
        print("emulated", file=sys.stderr)
        print([rocmini.sparse.csr_array((2, 2)).device for _ in range(2)])
    """
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run(
        [sys.executable, "-S", "-Walways", "-c", script],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "['cpu', 'cpu']\n", done.stderr
    assert done.stderr.startswith("emulated")
    assert done.stderr.count("libamdhip64 is missing") == 1


def test_axes_merge_only_where_every_stride_continues():
    axes = [Axis(2, (12, 12)), Axis(3, (4, 4)), Axis(1, (7, 7)), Axis(4, (1, 1))]
    assert merge_axes(axes) == [Axis(24, (1, 1))]
    assert merge_axes([Axis(3, (4, 5)), Axis(4, (1, 1))]) == [Axis(4, (1, 1)), Axis(3, (4, 5))]


def test_division_by_multiplication(rng):
    for value in [1, 2, 3, 7, 2**32 - 1, 2**32, *map(int, rng.integers(1, 2**40, 100))]:
        _, magic, shift = divisor(value).values()
        assert magic < 2**64
        for n in [0, value - 1, value, 2**63 - 1, (2**63 - 1) // value * value - 1]:
            assert 2 * n * magic >> 64 >> shift == n // value


def test_transpose_twiddle_is_a_raw_kernel(cupy, monkeypatch):
    made, plain = [], cupy.RawKernel
    monkeypatch.setattr(cupy, "RawKernel", lambda *given: made.append(given[1]) or plain(*given))
    with overridden(lds_limit=2**16 + 256):  # a new executor, which has loaded nothing
        rocmini.transpose_twiddle(cupy.ones((3, 2), "F"))
    assert len(made) == 1 and made[0].startswith("transpose_twiddle")


def test_a_binary_that_the_runtime_refuses_is_left_to_cupy(cupy, monkeypatch):
    def refuse():
        raise cupy.cuda.driver.CUDADriverError(200)  # an invalid image

    monkeypatch.setattr(cupy.cuda, "Module", refuse)
    kernel = Kernel.of("seven", None, threads=1, generated="KERNEL(i32* out) { *out = 7; }")
    default_backend().launch(kernel, 1, out := cupy.zeros(1, "int32"))
    assert out.tolist() == [7]
