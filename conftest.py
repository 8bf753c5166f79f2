"""Options shared by the tests and the benchmarks."""

import collections
import os
import re
import zlib
from pathlib import Path

import pytest

import rocmini

pytest_plugins = ["tests.simulated"] * ("AMDSIM_ARCH" in os.environ)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption(
        "--require-tools", action="store_true", help="fail, not skip, without a compiler"
    )
    parser.addoption(
        "--waves", choices=["first", "other"], help="the quick emulated cases, or all the others"
    )
    parser.addoption("--no-pool", action="store_true", help="bypass CuPy's pool, for sanitizers")
    parser.addoption("--general", action="store_true", help="keep FFTs on the general kernels")
    parser.addoption("--matrices", type=Path, help="a folder of Matrix Market files to use")
    parser.addoption("--lds-limit", type=int, help="plan with at most this much LDS; AMD has 65536")
    parser.addoption("--crowded", action="store_true", help="also time with a CU's 64 KB of LDS")
    parser.addoption("--no-cub", action="store_true", help="also time without CUB, as on ROCm")


def is_whole_suite(config):
    return config.args_source == pytest.Config.ArgsSource.TESTPATHS and not (
        config.option.keyword or config.option.markexpr
    )


def left_for_later(items):
    """The emulated cases that the quick tests leave to `--waves other`.

    Cases take turns at the two targets, and so do tests that have only one. A test with many cases
    also leaves half of them at both.
    """
    by_test = collections.defaultdict(list)
    for item in items:
        case = item.name.partition("[")[2]
        target = re.search(r"gfx942|gfx1100", case)
        if target and not {"where", "kernels"}.isdisjoint(getattr(item, "fixturenames", ())):
            rest = case.replace(target[0], "").strip("-]")
            draw = zlib.crc32((rest or item.originalname).encode())
            by_test[item.path, item.originalname].append((draw, target[0], item))
    for cases in by_test.values():
        draws = sorted({draw for draw, _, _ in cases})
        quick = draws[::2] if len(draws) >= 4 else draws
        for draw, target, item in cases:
            if draw not in quick or draw % 2 == (target == "gfx942"):
                yield item


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """The whole suite takes two processes, unless `-n` says otherwise."""
    option = config.option
    is_open = getattr(option, "numprocesses", 0) is None and not hasattr(config, "workerinput")
    if is_whole_suite(config) and is_open and not option.usepdb:
        option.numprocesses = 2
    return (yield)


def pytest_configure(config):
    # Tests of the general kernels ask for them, and `--general` does so for every test.
    rocmini.fft.specialize_after(10**9 if config.getoption("--general") else 0)


def pytest_runtest_setup(item):
    if item.config.getoption("--no-pool"):  # an overrun inside its larger blocks would not show
        import cupy

        from rocmini.switch.exports import NOTES

        needs_pool = item.get_closest_marker("pool")
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc if needs_pool else None)
        NOTES.unpooled.clear()  # or an address that an earlier test exported would stop fusion


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        left_out = {
            item
            for item in items
            if item.get_closest_marker("slow") and config.rootpath in item.path.parents
        }
        if (waves := config.getoption("--waves")) or is_whole_suite(config):
            later = set(left_for_later(items))
            left_out |= set(items) - later if waves == "other" else later
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


def pytest_generate_tests(metafunc):
    if "matrix_file" in metafunc.fixturenames:
        folder = metafunc.config.getoption("--matrices")
        files = sorted(folder.glob("*.mtx*")) if folder else []
        if folder and not files:
            raise pytest.UsageError(f"--matrices: {folder} holds no .mtx files")
        skipped = pytest.param(None, marks=pytest.mark.skip(reason="needs --matrices DIR"))
        named = [pytest.param(file, id=file.name.partition(".mtx")[0]) for file in files]
        metafunc.parametrize("matrix_file", named or [skipped])


@pytest.fixture(scope="session", autouse=True)
def lds_limit(request):
    if limit := request.config.getoption("--lds-limit"):
        with rocmini.limit_lds(limit):
            yield
    else:
        yield
