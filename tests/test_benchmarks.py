import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.report import readme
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
    before = readme.README.read_bytes()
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
    assert readme.README.read_bytes() == before
    assert "|" not in readme.headlines("\n".join(lines))  # no family of the summary was run


def test_the_readme_has_the_figures_of_the_benchmark_page():
    text, page = readme.README.read_text("utf-8"), readme.PAGE.read_text("utf-8")
    assert text == readme.refreshed(text, page), "run `python -m bench.report.readme`"
    for name in [*readme.FAMILIES.values(), *readme.PROGRAMS.values()]:
        assert name in text, "its row of docs/benchmarks.md is missing, or has another name"


def test_the_readme_follows_the_page_and_shows_every_loss():
    text, page = readme.README.read_text("utf-8"), readme.PAGE.read_text("utf-8")
    page = re.sub(r"(?m)^\| (signals|kron) \|.*", r"| \1 | 3 | 0.77 | 0.55 |  |  |", page, count=2)
    changed = readme.refreshed(text, page)
    assert "| signal processing | 0.77× | 0.55× |" in changed
    assert "| `kron` | 0.77× | 0.55× |" in changed
    assert changed.partition(readme.END)[2] == text.partition(readme.END)[2]
    with pytest.raises(ValueError, match="one block"):
        readme.refreshed(text.replace(readme.END, ""), page)


def test_the_benchmark_page_has_the_text_of_its_template():
    template = (readme.ROOT / "bench/report/page.md").read_text("utf-8").replace("$peer", "CuPy")
    page = readme.PAGE.read_text("utf-8")
    page = re.sub(r"(?s)(?<=## Hardware\n\n).*?(?=\n\n## )", "$hardware", page)
    for wanted, found in zip(template.split("\n\n"), page.split("\n\n"), strict=True):
        assert wanted.startswith("$") or found == wanted
