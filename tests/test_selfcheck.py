import os
import subprocess
import sys

import pytest

import rocmini
from rocmini import selfcheck


def test_every_check_passes(where, capsys, monkeypatch):
    if where.name == "host":
        monkeypatch.setattr(selfcheck, "default_place", lambda: selfcheck.HOST)
    assert selfcheck.run_checks(side=128)
    assert capsys.readouterr().out.count(" ok ") == 14


def test_a_wrong_result_fails(capsys, monkeypatch):
    monkeypatch.setattr(selfcheck, "transpose_twiddle", rocmini.transpose)
    with rocmini.emulate("gfx942"):
        assert not selfcheck.run_checks(side=128)
    assert "1 of 14 results are wrong" in capsys.readouterr().out


def test_command_line():
    def run(*arguments):
        command = [sys.executable, "-m", "rocmini", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    done = run("--emulate", "gfx942")
    assert done.returncode == 0, done.stderr
    assert "the emulator, as gfx942" in done.stdout
    assert "invalid choice" in run("--emulate", "mi300").stderr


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
