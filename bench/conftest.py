"""Times each case for rocmini and for its peer, and labels the results for the report."""

import pytest

from rocmini.runtime.dispatch import default_place

from .harness import ON_GPU, Clock, relative_error, xp


def pytest_collection_modifyitems(items):
    for item in items:
        if "compare" in item.fixturenames:
            group = item.name.replace("rocmini", "").replace("peer", "").replace("[-", "[")
            item.add_marker(pytest.mark.benchmark(timer=Clock(), group=group))


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["device"] = default_place().description.removeprefix("GPU 0: ")
    machine_info["peer"] = "CuPy" if ON_GPU else "SciPy"
    machine_info["versions"] = f"{'CuPy' if ON_GPU else 'NumPy'} {xp.__version__}"


@pytest.fixture(params=["rocmini", "peer"])
def compare(request, benchmark):
    """compare(family, case, ours, peer): checks that the two agree, then times one of them.

    `floor` is a copy that moves the least possible bytes. `vkfft` makes a third contender's job.
    """

    def run(family, case, ours, peer, *, tolerance=0, floor=None, calls=20, vkfft=None):
        who = request.param
        job = ours if who == "rocmini" else peer if who == "peer" else vkfft()
        if who == "rocmini" and tolerance is not None:
            assert relative_error(ours(), peer()) <= tolerance
        # VkFFT computes its single-precision twiddles as it goes, and less exactly.
        if who == "vkfft" and not relative_error(job(), peer()) <= 100 * tolerance:
            pytest.skip("VkFFT's result differs")
        calls = calls if ON_GPU else 1
        benchmark.extra_info.update(family=family, case=case, who=who)
        benchmark.pedantic(job, rounds=5, iterations=calls, warmup_rounds=1)
        if floor and who == "rocmini" and benchmark.stats:
            benchmark.extra_info["floor"] = Clock().median(floor, min(calls, 10))

    yield run
    if ON_GPU and xp.get_default_memory_pool().total_bytes() > 2**32:
        xp.get_default_memory_pool().free_all_blocks()
