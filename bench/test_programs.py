"""Other people's programs as whole processes, under `python` and under `python -m rocmini run`."""

import importlib.util
import json
import statistics
from pathlib import Path

import numpy as np
import pytest

from .harness import ON_GPU, relative_error
from .processes import SWITCH, run_python

pytestmark = pytest.mark.skipif(not ON_GPU, reason="the switch needs a GPU")

SCRIPT = Path(__file__).with_name("programs.py")
PACKAGES = {
    "sense": "sigpy",
    "radial": "sigpy",
    "spinor": "pygpe",
    "fibre": "optic",
    "deconvolution": "cucim",
    "total_variation": "cucim",
    "deblur": "pylops",
    "wakefield": "wakis",
}
SIDES = {"plain": (), "switched": SWITCH}
SOLVES, LARGE_SOLVES, REPEATS = 24, 12, 3
ONE_FFT = "import cupy, numpy; print(cupy.fft.fft(cupy.asarray(numpy.ones(1024, 'F'))).get()[0])"


@pytest.fixture(params=PACKAGES)
def name(request, tmp_path):
    """A run with no solve leaves Python's bytecode, and whatever else the packages cache."""
    if importlib.util.find_spec(PACKAGES[request.param]) is None:
        pytest.skip(f"{PACKAGES[request.param]} is not installed")
    run_python(tmp_path / "unused", SCRIPT, request.param, "everyday", 0)
    return request.param


def test_program(name, tmp_path, benchmark):
    def run(side, *saved, size="everyday", solves=SOLVES):
        """Seconds: the process if it solved once; its first, slowest, usual and all solves."""
        command = *SIDES[side], SCRIPT, name, size, solves, *saved
        line, seconds = run_python(tmp_path / side, *command)
        first, *later = json.loads(line)
        usual = statistics.median(later[solves // 2 :])
        return seconds - sum(later), first, max(later), usual, first + sum(later)

    cold = benchmark.pedantic(lambda: {side: run(side, tmp_path / f"{side}.npy") for side in SIDES})
    again = [{side: run(side) for side in SIDES} for _ in range(REPEATS)]
    stored = {side: np.median([runs[side] for runs in again], 0).tolist() for side in SIDES}
    assert relative_error(*(np.load(tmp_path / f"{side}.npy") for side in SIDES)) < 1e-4
    large = {
        side: run(side, tmp_path / f"{side}.npy", size="large", solves=LARGE_SOLVES)
        for side in SIDES
    }
    benchmark.extra_info.update(program=name, cold=cold, stored=stored, large=large)
    assert relative_error(*(np.load(tmp_path / f"{side}.npy") for side in SIDES)) < 1e-4


def test_one_small_fft(tmp_path, benchmark):
    (script := tmp_path / "script.py").write_text(ONE_FFT)

    def run():
        return {side: run_python(tmp_path / side, *SIDES[side], script)[1] for side in SIDES}

    cold, again = benchmark.pedantic(run), [run() for _ in range(5)]
    stored = {side: statistics.median(runs[side] for runs in again) for side in SIDES}
    benchmark.extra_info.update(script="one FFT of 1024 points", cold=cold, stored=stored)
