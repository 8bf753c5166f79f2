"""Times each case for rocmini and for its peer, and labels the results for the report."""

import contextlib
import importlib.util
import re

import pytest

import rocmini
from rocmini.runtime.dispatch import default_backend

from .harness import ON_GPU, Clock, relative_error, xp
from .models import MODELS

HAS_VKFFT = ON_GPU and importlib.util.find_spec("pyvkfft") is not None


@pytest.hookimpl(trylast=True)  # so that the contenders of one case run back to back
def pytest_generate_tests(metafunc):
    if "compare" in metafunc.fixturenames:
        others = ["vkfft"] * HAS_VKFFT + list(filter(metafunc.config.getoption, MODELS))
        marked = filter(metafunc.definition.get_closest_marker, others)
        metafunc.parametrize("compare", ["rocmini", "peer", *marked], indirect=True)


def pytest_collection_modifyitems(items):
    for item in items:
        if "compare" in item.fixturenames:
            group = re.sub(rf"(?<=[\[-]){item.callspec.params['compare']}\b", "", item.name)
            item.add_marker(pytest.mark.benchmark(timer=Clock(), group=group.replace("[-", "[")))


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["device"] = default_backend().description.removeprefix("GPU 0: ")
    machine_info["peer"] = "CuPy" if ON_GPU else "SciPy"
    machine_info["versions"] = f"{'CuPy' if ON_GPU else 'NumPy'} {xp.__version__}"


@pytest.fixture
def compare(request, benchmark):
    """compare(family, case, ours, peer): times one of the two. For ours, checks that they agree.

    `floor` is a copy that moves the least possible bytes. `vkfft` makes a third contender's job.
    `view` turns a result into an array. A peer that raises loses its own cell, and nothing else.
    A peer that takes seconds on the host is timed once.
    """
    who = request.param

    def run(
        family,
        case,
        ours,
        peer,
        *,
        tolerance=0,
        floor=None,
        calls=20,
        vkfft=None,
        view=xp.asarray,
        is_peer_slow=False,
    ):
        if who == "peer" and is_peer_slow:
            benchmark.extra_info.update(family=family, case=case, who=who)
            return benchmark.pedantic(peer)
        job, expected = peer if who == "peer" else vkfft() if who == "vkfft" else ours, None
        try:
            if who == "peer":
                peer()
            elif tolerance is not None and who != "no_cub":  # the peer's sums lose digits there
                expected = view(peer())
        except Exception as error:
            if who == "peer":
                pytest.skip(f"the peer fails: {error!r}")
        error = 0 if expected is None else relative_error(view(job()), expected)
        # VkFFT computes its single-precision twiddles as it goes, and less exactly.
        if who == "vkfft" and not error <= 100 * tolerance:
            pytest.skip("VkFFT's result differs")
        differs, expected = who != "vkfft" and not error <= (tolerance or 0), None
        calls = calls if ON_GPU else 1
        benchmark.extra_info.update(family=family, case=case, who=who)
        benchmark.pedantic(job, rounds=5, iterations=calls, warmup_rounds=1)
        if floor and who == "rocmini" and benchmark.stats:
            benchmark.extra_info["floor"] = Clock().median(floor, min(calls, 10))
        if differs:  # either may be the wrong one, so the row stays, with a mark
            benchmark.extra_info["differs"] = True
            pytest.fail(f"the relative error against the peer is {error:.2g}")

    with MODELS.get(who, contextlib.nullcontext)():
        yield run
    if ON_GPU and xp.get_default_memory_pool().total_bytes() > 2**32:
        xp.get_default_memory_pool().free_all_blocks()


@pytest.fixture
def switched(compare, request):
    """switched(family, case, job): times one CuPy job with the switch on, or off for the peer."""

    def run(family, case, job, *, calls, tolerance, **options):
        if request.node.callspec.params["compare"] == "peer":
            return compare(family, case, job, job, calls=calls)
        try:
            expected = job()
        except Exception:  # as on ROCm, where the row has no peer
            expected = tolerance = None
        with rocmini.patch_cupy():
            options |= {"calls": calls, "tolerance": tolerance}
            compare(family, case, job, lambda: expected, **options)

    return run
