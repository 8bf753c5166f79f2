import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import scipy

import rocmini
from rocmini.commands import peers, report, selfcheck
from rocmini.commands.isolation import Isolated

CHECKS = 23


def test_every_check_passes(where, capsys, monkeypatch):
    if where.name == "host":
        monkeypatch.setattr(selfcheck, "default_backend", lambda: selfcheck.HOST)
    assert selfcheck.run_checks(side=128)
    assert capsys.readouterr().out.count(" ok ") == CHECKS


def test_a_wrong_result_fails(capsys, monkeypatch):
    monkeypatch.setattr(selfcheck, "transpose_twiddle", rocmini.transpose)
    with rocmini.emulate("gfx942"):
        assert not selfcheck.run_checks(side=128)
    assert f"1 of {CHECKS} results are wrong" in capsys.readouterr().out


def segfault():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def refuse():
    raise ImportError("libhipsparse.so.4")


@pytest.fixture
def isolated():
    def call(job, seconds):
        process.submit(job)
        return process.result(seconds)

    with contextlib.closing(Isolated()) as process:
        yield call


def test_a_process_that_crashes_is_replaced(isolated):
    first = isolated(os.getpid, 120)
    assert first == isolated(os.getpid, 120) != os.getpid()
    with pytest.raises(ChildProcessError):
        isolated(segfault, 120)
    assert isolated(os.getpid, 120) != first


def test_a_process_that_hangs_is_ended(isolated):
    pid = isolated(os.getpid, 120)
    with pytest.raises(TimeoutError):
        isolated(signal.pause, 0.01)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def check_with(peer, backend):
    ones = np.ones(4)
    return selfcheck.Check("ones", ones, lambda: backend.upload(ones), peer)


def peer_cells(monkeypatch, path, *jobs):
    """From a report whose checks are all right, and have these peers."""
    monkeypatch.setattr(selfcheck, "_makers", lambda side: [partial(check_with, p) for p in jobs])
    assert report.write_report(path)
    text = path.read_text()
    assert "Every result is right." in text
    return [line.split()[4:] for line in text.splitlines() if line.startswith("ones")]


def test_results_outlive_peers_that_raise_or_crash(cupy, tmp_path, monkeypatch):
    raised, crashed, (timed,) = peer_cells(monkeypatch, tmp_path / "report", refuse, segfault, int)
    assert (raised, crashed) == ([], ["crashed"]) and float(timed) >= 0


def test_no_peer_is_timed_after_one_hangs(cupy, tmp_path, monkeypatch):
    monkeypatch.setattr(peers, "_PEER_SECONDS", 0.01)
    assert peer_cells(monkeypatch, tmp_path / "report", signal.pause, int) == [["hung"], []]


def test_a_report_goes_on_past_a_failure(tmp_path, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("hipErrorNoBinaryForGpu")

    monkeypatch.setattr(selfcheck, "transpose_twiddle", fail)
    monkeypatch.setattr(report, "run_checks", lambda: selfcheck.run_checks(side=128))
    monkeypatch.setenv("ROCM_HOME", "/opt/rocm"), monkeypatch.setenv("HIP_TOKEN", "secret")
    with rocmini.emulate("gfx942"):
        assert not report.write_report(tmp_path / "report.txt")
    text = (tmp_path / "report.txt").read_text()
    for part in (scipy.__version__, "ROCM_HOME=/opt/rocm", "compute_units=304", "NoBinaryForGpu"):
        assert part in text
    assert text.count(" ok ") == CHECKS - 1 and "secret" not in text


def test_a_report_names_the_card(cupy, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "run_checks", lambda: selfcheck.run_checks(side=128))
    assert report.write_report(tmp_path / "report.txt")
    text = (tmp_path / "report.txt").read_text()
    assert cupy.__version__ in text and "GPU 0" in text and "Every result is right" in text


def run(*arguments):
    command = [sys.executable, "-m", "rocmini", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow  # .ci/run gives this command to each installed copy
def test_the_command_on_the_emulator():
    done = run("--emulate", "gfx942")
    assert done.returncode == 0, done.stderr
    assert "the emulator, as gfx942" in done.stdout


def test_command_line(tmp_path):
    assert "invalid choice" in run("--emulate", "mi300").stderr
    assert "tune needs a GPU" in run("--emulate", "gfx942", "tune").stderr
    assert "--minutes must be" in run("tune", "--minutes", "nan").stderr
    done = run("report", str(tmp_path / "missing/report.txt"))
    assert done.returncode == 1 and "No such file" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("cupy_text", "reason"),
    [
        ("raise ImportError('libamdhip64 is missing')", "libamdhip64 is missing"),
        ("__version__ = '13.6.0'", "needs CuPy 14.2 or later; this is 13.6.0"),
        ("__version__ = '14.0.1'", "needs CuPy 14.2 or later; this is 14.0.1"),
    ],
    ids=["broken", "13", "14.0"],
)
def test_cupy_without_a_gpu_fails(tmp_path, cupy_text, reason):
    (tmp_path / "cupy.py").write_text(cupy_text)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = [sys.executable, "-S", "-m", "rocmini"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and reason in done.stderr
    done = subprocess.run([*command, "report"], env=environment, cwd=tmp_path, capture_output=True)
    assert done.returncode == 1 and reason in (tmp_path / "rocmini-report.txt").read_text()
