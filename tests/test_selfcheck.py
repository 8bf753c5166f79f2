import subprocess
import sys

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
