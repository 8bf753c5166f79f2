"""Times each case twice, for rocmini and for its peer, and prints the ratios at the end."""

import statistics
from collections import defaultdict

import pytest

from .harness import ON_GPU, Clock, relative_error

TIMES = defaultdict(lambda: defaultdict(dict))  # family, case, who -> seconds


def pytest_collection_modifyitems(items):
    for item in items:
        if "compare" in item.fixturenames:
            group = item.name.replace("rocmini", "").replace("peer", "").replace("[-", "[")
            item.add_marker(pytest.mark.benchmark(timer=Clock(), group=group))


@pytest.fixture(params=["rocmini", "peer"])
def compare(request, benchmark):
    """compare(family, case, ours, peer): checks that the two agree, then times one of them.

    `floor` is a third job, usually one copy of the input, in whose time ours is also given.
    """

    def run(family, case, ours, peer, *, tolerance=0, floor=None, calls=20):
        is_ours, times = request.param == "rocmini", TIMES[family][case]
        if is_ours and tolerance is not None:
            assert relative_error(ours(), peer()) <= tolerance
        calls = calls if ON_GPU else 1
        benchmark.pedantic(ours if is_ours else peer, rounds=5, iterations=calls, warmup_rounds=1)
        if benchmark.stats:
            times[request.param] = benchmark.stats["median"]
            if floor and is_ours:
                times["floor"] = Clock().median(floor, calls)

    return run


def pytest_terminal_summary(terminalreporter):
    write, peer = terminalreporter.write_line, "CuPy" if ON_GPU else "SciPy"
    groups = defaultdict(list)
    for family, cases in TIMES.items():
        timed = {case: t for case, t in cases.items() if {"rocmini", "peer"} <= t.keys()}
        if not timed:
            continue
        write(f"\n{family:50}{'µs':>9}{peer + ' µs':>10}{'speed-up':>10}{'passes':>8}")
        ratios = [times["peer"] / times["rocmini"] for times in timed.values()]
        for (case, times), ratio in zip(timed.items(), ratios):
            ours = times["rocmini"]
            passes = f"{ours / times['floor']:8.2f}" if "floor" in times else ""
            write(f"  {case:48}{1e6 * ours:9.1f}{1e6 * times['peer']:10.1f}{ratio:10.2f}{passes}")
        if len(ratios) > 1:
            mean = statistics.geometric_mean(ratios)
            write(f"  geometric mean {mean:.2f}, worst {min(ratios):.2f}")
        groups[family.partition(":")[0]].append(ratios)
    for group, families in groups.items():
        if len(families) > 1 and (ratios := [ratio for family in families for ratio in family]):
            mean = statistics.geometric_mean(ratios)
            write(f"\n{group}, all families: geometric mean {mean:.2f}, worst {min(ratios):.2f}")
