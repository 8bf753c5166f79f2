"""The plugin that pytest loads under `tools/amdsim/run`."""

import functools
import os
import re

import pytest
from amdsim.libraries import VERSION
from amdsim.machine import counting
from amdsim.settings import CARD, IS_REVERSED

from rocmini.runtime.gpu.executor import Gpu
from rocmini.runtime.spec import PACKAGE
from tests.third_party.fusion_checks import in_order

_names = set()  # of rocmini's kernels
_launched = set()  # the files whose code has run in this test
_in_any_test = set()


def pytest_addoption(parser):
    parser.addoption(
        "--every-kernel", action="store_true", help="fail unless every kernel file was executed"
    )


def pytest_report_header():
    return f"amdsim: {CARD.name}, hiprtc {VERSION}{', in reverse' * IS_REVERSED}"


def pytest_configure():
    os.environ.setdefault("ROCMINI_COMPILE_WORKERS", "0")  # the tests already fill the cores
    compile_kernel = Gpu._compile

    @functools.wraps(compile_kernel)
    def compile_and_watch(gpu, kernel):
        launch = compile_kernel(gpu, kernel)
        files = re.findall(r'^#line 1 "(.+\.cuh?)"$', kernel.source(), re.MULTILINE)
        _names.add(kernel.name)

        def watching(function):
            def watched(*arguments):
                function(*arguments)
                _launched.update(files)

            return watched

        name, function, *rest = launch.native
        watched = watching(launch)
        watched.native = name, watching(function), *rest
        return watched

    Gpu._compile = compile_and_watch


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("real_gpu") and item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.skip(reason="needs a real GPU"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with counting(traffic=False) as launches, in_order():
        result = yield
    item.user_properties.append(("kernel files", sorted(_launched)))  # which xdist passes on
    _launched.clear()
    unset = {each.name for each in launches if each.counts.unset_lds_reads} & _names
    assert not unset, f"{sorted(unset)} read LDS that was never written"
    return result


def pytest_runtest_logreport(report):
    _in_any_test.update(dict(report.user_properties).get("kernel files", ()))


def _never_executed():
    files = (path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.cu*"))
    return sorted(set(files) - _in_any_test)


def pytest_sessionfinish(session):
    is_worker = hasattr(session.config, "workerinput")
    if session.config.option.every_kernel and not is_worker and _never_executed():
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if config.option.every_kernel:
        missed = ", ".join(_never_executed()) or "none"
        terminalreporter.line(
            f"{len(_in_any_test)} kernel files executed; never executed: {missed}"
        )
