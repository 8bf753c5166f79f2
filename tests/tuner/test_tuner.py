"""The search on made-up timings, and the real jobs under numbers that no table ships."""

import contextlib
import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import rocmini
from rocmini.commands.tuner import command, search
from rocmini.commands.tuner.jobs import Job, all_jobs
from rocmini.commands.tuner.trials import Candidate, Trials, WrongResult
from rocmini.fft._planning.geometry import Access, line_geometry
from rocmini.runtime.cards import tuning_file
from rocmini.runtime.cards.target import TARGETS
from rocmini.runtime.cards.tuning import CDNA, CHOICES, NVIDIA, WORK, Tuning, kinds_of
from rocmini.runtime.dispatch import default_backend

LOWEST, HIGHEST = (Tuning(**{name: c[end] for name, c in CHOICES.items()}) for end in (0, -1))


class MadeUp:
    """Each number that differs from `ideal` slows one of four jobs by a tenth."""

    def __init__(self, rng, ideal, noise=0.01, is_wrong=lambda tuning: False):
        self.rng, self.ideal, self.noise, self.is_wrong = rng, ideal, noise, is_wrong

    def prepare(self, tuning, work):
        if self.is_wrong(tuning):
            raise WrongResult("planted")
        return Candidate(tuning, [None] * 4)

    def seconds(self, candidate):
        off = sum(getattr(candidate.tuning, n) != value for n, value in self.ideal.items())
        return np.array([1.1**off, 1, 1, 1]) * np.exp(self.noise * self.rng.standard_normal(4))


def test_the_search_finds_the_best_numbers(rng):
    *_, last = search.search(MadeUp(rng, vars(CDNA)), HIGHEST, 600)
    assert last.best == CDNA


@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_noise_changes_nothing(rng, noise):
    outcomes = list(search.search(MadeUp(rng, {}, noise), NVIDIA, 600))
    assert [outcome.best for outcome in outcomes] == [NVIDIA] * search.CANDIDATES


def test_a_wrong_result_is_refused_however_fast(rng):
    trials = MadeUp(rng, {"tile_threads": 64}, is_wrong=lambda tuning: tuning.tile_threads == 64)
    outcomes = list(search.search(trials, NVIDIA, 600))
    assert outcomes[-1].best == NVIDIA
    assert [o.remark for o in outcomes if o.remark] == ["tile_threads = 64 is refused: planted"]


def test_a_job_that_fails_leaves_the_others_to_be_tuned(rng):
    class Short(MadeUp):
        def prepare(self, tuning, work):
            if work == "solvers":
                raise MemoryError("planted")
            return super().prepare(tuning, work)

    outcomes = list(search.search(Short(rng, {"tile_threads": 64}), NVIDIA, 600))
    assert "stage_blocks = 1 is not tried: planted" in [outcome.remark for outcome in outcomes]
    assert outcomes[-1].best == replace(NVIDIA, tile_threads=64)


@pytest.mark.parametrize("name", ["gfx908", "gfx942", "gfx1100", "sm_90"])
def test_short_lines_fit_a_block_under_every_choice(name):
    target = TARGETS[name]
    changes = [{"row_threads": 256, name: value} for name in CHOICES for value in CHOICES[name]]
    for change in [c for c in changes if WORK[[*c][-1]] in ("rows", "ffts")]:
        tuned = replace(target, tuning=replace(target.tuning, **change))
        for n, itemsize in [(17, 16), (19, 16), (29, 8), (31, 8), (32, 8), (38, 16)]:
            assert line_geometry(n, itemsize, Access(), tuned), (change, n)


def test_the_search_ends_in_time(rng):
    ticks = itertools.count(0, 7)
    *_, last = search.search(MadeUp(rng, {}), NVIDIA, 100, lambda: next(ticks))
    assert "time is up" in last.remark and next(ticks) <= 100 + 7


def entering(where):
    return contextlib.nullcontext if where.on_gpu else lambda: rocmini.emulate(where.name)


@pytest.mark.parametrize("error", [1e-4, np.nan])
def test_trials_see_one_wrong_item(kernels, error):
    def prepare():
        result = np.ones(5000, "float32")
        result[-1] += error if default_backend().target.tuning == LOWEST else 0
        return lambda: kernels.put(result)

    trials = Trials([Job("planted", "rows", prepare)], NVIDIA, entering(kernels))
    assert len(trials.seconds(trials.prepare(HIGHEST, "ffts"))) == 1
    with pytest.raises(WrongResult, match="planted"):
        trials.prepare(LOWEST, "rows")


@pytest.mark.parametrize(
    "work",
    [
        *("transposes", "vectors", "sorts", "solvers", "filters"),
        *(
            pytest.param(work, marks=pytest.mark.slow)
            for work in ("ffts", "blocks", "convolutions")
        ),
    ],
)
def test_every_choice_gives_the_same_results(kernels, rng, work):
    """The extremes of each number, and one mixture."""
    backend = default_backend()
    jobs = all_jobs(backend, 2**26 if kernels.on_gpu and not backend.target.is_amd else 2**17)
    assert {job.work for job in jobs} == set().union(*map(kinds_of, WORK.values()))
    trials = Trials(jobs, backend.target.tuning, entering(kernels))
    mixed = Tuning(**{name: c[rng.integers(len(c))] for name, c in CHOICES.items()})
    for tuning in (LOWEST, HIGHEST, mixed):
        assert trials.prepare(tuning, work).calls


def test_tune_saves_for_later_processes_and_can_be_undone(cupy, tmp_path, monkeypatch, capsys):
    def in_a_later_process(*arguments):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    pytest.importorskip("tqdm")
    monkeypatch.setenv("ROCMINI_TUNING_DIR", str(tmp_path))
    card = default_backend().card
    found = replace(card.tuning, tile_threads=64)
    monkeypatch.setattr(command, "search", lambda *_: [search.Outcome(found, 1, "a remark")])
    command.tune(600, 2**16)
    assert str(tuning_file.path_for(card)) in capsys.readouterr().out
    script = "from rocmini.runtime.dispatch import *; print(default_backend().target.tuning)"
    assert in_a_later_process("-c", script) == f"{found}\n"
    assert "Removed" in in_a_later_process("-m", "rocmini", "tune", "--undo")
    assert tuning_file.tuned(card) == card
