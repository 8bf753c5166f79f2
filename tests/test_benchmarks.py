import subprocess
import sys
from pathlib import Path

import pytest

from rocmini.runtime.dispatch import why_no_gpu

PLUGIN = """
import scipy.fft, bench.harness, types
def fft(x):
    raise RuntimeError("HIPFFT_NOT_SUPPORTED")
bench.harness.peer_fft = types.SimpleNamespace(fft=fft, fft2=scipy.fft.fft2, ifft=scipy.fft.fft)
"""


@pytest.mark.skipif(not why_no_gpu(), reason="the planted peer is SciPy's")
def test_a_peer_that_fails_or_differs_never_stops_a_row(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # which turns benchmarks off
    options = "--output", tmp_path, "-k", "test_small_calls", "-p", "planted"
    command = [sys.executable, "-m", "bench.report", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 1 and "Some cases failed" in done.stderr, done.stdout + done.stderr
    lines = (tmp_path / "benchmarks.md").read_text().splitlines()
    rows = {
        line.split()[1]: line.split("|")[1:-1]
        for line in lines
        if "complex64 |" in line or "differ) |" in line
    }
    assert [bool(cell.strip()) for cell in rows["fft"]] == [True, True, False, False]
    assert all(cell.strip() for cell in rows["fft2"]) and "differ" in rows["ifft"][0]
