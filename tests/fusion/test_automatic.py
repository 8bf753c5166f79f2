"""The switch fuses a loop once it has repeated, and nothing else."""

import gc
import itertools
import subprocess
import sys

import numpy as np
import pytest

import rocmini
from rocmini.fusion.engine import Stretch, Tree
from tests.third_party.fusion_checks import uncompiled

from .support import assert_identical, awake
from .test_order import attributes


@pytest.fixture
def soon(cupy, monkeypatch):
    """As in a new process, with a short first rest."""
    monkeypatch.setattr("rocmini.switch.fusing.tape.TAPE.tree", Tree())
    monkeypatch.setattr("rocmini.switch.fusing.tape.TAPE.sites._sites", {})
    monkeypatch.setattr("rocmini.switch.fusing.hook.FIRST_REST", 20)


def relax(u, rounds, waits=False):
    for _ in range(rounds):
        u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
        for _ in range(4):
            u = (u * 0.99 + 1) * 2 / 2 - 1
        if waits:
            float(u[3])
    return u


@pytest.mark.parametrize("waits", [False, True])
def test_a_hot_loop_is_fused(cupy, soon, waits):
    start = np.arange(50.0) ** 2
    expected, before = relax(cupy.asarray(start), 300, waits), attributes(cupy)
    with rocmini.patch_cupy():
        u = relax(cupy.asarray(start), 200, waits)
        with rocmini.profile() as seen:
            u = relax(u, 100, waits)
    assert_identical(u, expected)
    assert 50 <= len(seen.launches) <= 500  # of 2500
    assert attributes(cupy) == before


def test_work_that_hardly_repeats_compiles_nothing(cupy, soon):
    with rocmini.patch_cupy(), rocmini.profile() as seen:
        for n in range(10, 40):
            assert relax(cupy.ones(n), 2).get()[1] == pytest.approx(0.99**8)
    assert not seen.compiles and not seen.launches


def test_recording_that_gains_nothing_stops(cupy, soon, monkeypatch):
    from rocmini.switch.fusing import hook, sessions

    monkeypatch.setattr(sessions, "_MOST_LOSS", 20)
    monkeypatch.setattr(sessions._Loss, "rest", 1000)
    with rocmini.patch_cupy():
        woke = [relax(cupy.ones(n), 1).get().size and hook.AUTOMATIC.thread for n in range(10, 40)]
    assert any(woke) and not any(woke[-10:])


@pytest.mark.parametrize("patch", [rocmini.fft.patch_cupy, lambda: rocmini.patch_cupy(fuse=False)])
def test_it_can_be_left_off(cupy, soon, patch):
    with patch(), rocmini.profile() as seen:
        relax(cupy.ones(9), 100).get()
    assert not seen.launches


def test_cupys_own_fuse_with_work_pending(cupy):
    theirs = cupy.fuse(kernel_name="theirs")(lambda x: x * 2 + 1)
    with uncompiled():
        assert rocmini.fuse(lambda: theirs(cupy.ones(3) + 1))().tolist() == [5] * 3


@pytest.mark.parametrize("method", ["sum", "mean", "max", "min", "any", "all"])
def test_a_postponed_reduction_runs_on_cupys_kernels(cupy, method):
    values = np.arange(12.0).reshape(3, 4)
    for dtype, axis in itertools.product("fd", [None, 0, 1]):
        with awake(), uncompiled():
            found = getattr(2 * cupy.asarray(values, dtype), method)(axis=axis)
        assert_identical(found, getattr(2 * values.astype(dtype), method)(axis=axis))


def test_a_short_program_does_not_load_it(cupy):
    script = """if True:
        import sys, cupy, rocmini
        rocmini.patch_cupy()
        [cupy.ones(3) + 1 for _ in range(100)]
        assert "rocmini.fusion" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_command_says_where_fusion_stops(cupy, tmp_path):
    (script := tmp_path / "loop.py").write_text(
        "import cupy, rocmini.switch.fusing.hook as hook\n"
        "hook.AUTOMATIC.rest, x = 0, cupy.ones(5)\n"
        "for _ in range(150):\n"
        "    y = cupy.cumsum(sum(x * i for i in range(12)))\n"
        "print(y)\n"
    )
    command = [sys.executable, "-m", "rocmini", "run", "--profile"]
    fused, plain = (
        subprocess.run([*command, *more, script], capture_output=True, text=True, check=True)
        for more in ([], ["--no-fuse"])
    )
    assert fused.stdout == plain.stdout
    assert fused.stderr.splitlines()[-1].endswith("loop.py:4: `cumsum` is not fused")
    assert "fused_map" in fused.stderr and "fus" not in plain.stderr


def test_a_plan_does_not_keep_forgotten_stretches_alive(cupy, soon, monkeypatch):
    def count():
        gc.collect()
        return sum(type(found) is Stretch for found in gc.get_objects())

    monkeypatch.setattr("rocmini.fusion._recording.stretches._MAX_STRETCHES", 50)
    x, before, hot = cupy.ones(999), count(), rocmini.fuse(lambda x: x + 1)
    for start in range(0, 500, 50):
        hot(x)
        with uncompiled():
            for n in range(start + 1, start + 51):
                hot(x[:n])
    assert count() - before < 100  # of 500
