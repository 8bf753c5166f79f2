"""What the plugins that run SciPy's own tests share."""

import contextlib
import re
import sys

import pytest

import rocmini


def pytest_addoption(parser):
    parser.addoption("--emulate", help="run the kernels on the CPU, planned for this target")


def on_kernels(target):
    return rocmini.emulate(target) if target else contextlib.nullcontext()


@contextlib.contextmanager
def importing(packages, functions):
    """A test module imports these functions, while SciPy's own stay in place for rocmini."""
    with pytest.MonkeyPatch.context() as patch:
        for path, module in list(sys.modules.items()):
            for name, function in functions.items() if re.fullmatch(packages, path) else ():
                if callable(vars(module).get(name)):
                    patch.setattr(module, name, function)
        yield


def reason_among(reasons):
    """For `deselect`, from patterns of test names."""
    return lambda item: next(
        (why for why, names in reasons.items() if re.search(names, item.nodeid)), None
    )


def deselect(config, items, reason_for):
    reasons = {item: reason_for(item) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if reasons[item]])
    items[:] = [item for item in items if not reasons[item]]
    config.deselected_for = [reason for reason in reasons.values() if reason]


def pytest_report_collectionfinish(config):
    reasons = getattr(config, "deselected_for", [])
    return [f"deselected for {reason}: {reasons.count(reason)}" for reason in sorted(set(reasons))]
