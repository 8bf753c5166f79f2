"""The one patcher and the one version check, which the switch and `fuse` share."""

import ast
import importlib
import operator
import re
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import rocmini
from rocmini.runtime.replacing import Group, Patch, new_attributes, new_body
from rocmini.sparse.engine import ZERO_PRESERVING
from rocmini.switch import parts
from tests.fft.vendor import numpy_as_vendor
from tests.support import assert_close

PACKAGE = Path(rocmini.__file__).parent
PRIVATE_MODULE = re.compile(r"cupy_backends|cuda\.cufft|\b(cupyx?|xp)(\.[a-z]\w*)*\._[a-z]")


def names_in(path):
    """Imports, dotted names and strings."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import | ast.Attribute | ast.Constant):
            yield ast.unparse(node)


def test_only_the_switch_names_a_private_module_of_cupy():
    outside = [path for path in PACKAGE.rglob("*.py") if PACKAGE / "switch" not in path.parents]
    found = [
        (path.parent.relative_to(PACKAGE).as_posix(), name)
        for path in outside
        for name in filter(PRIVATE_MODULE.search, names_in(path))
    ]
    assert found == []


def test_a_group_stays_until_its_last_user_leaves():
    class Base:
        def inherited(self): ...

    class Derived(Base):
        own = 1

    def function():
        return "theirs"

    module = types.ModuleType("library")
    module.name, before = "theirs", dict(vars(Derived))
    changes = [
        *new_attributes(module, name="ours"),
        *new_attributes(Derived, inherited=2, own=3),
        *new_body(function, lambda original: lambda: "ours"),
    ]
    group = Group(lambda: changes)
    first, second = Patch(group), Patch(group)
    first.undo(), first.undo()
    assert (module.name, Derived.inherited, Derived.own, function()) == ("ours", 2, 3, "ours")
    second.undo()
    assert (module.name, vars(Derived), function()) == ("theirs", before, "theirs")
    assert not vars(function) and not function.__kwdefaults__


def test_a_missing_name_leaves_nothing_patched():
    module = types.ModuleType("library")
    module.name = "theirs"
    good = Group(lambda: [*new_attributes(module, name="ours")])
    bad = Group(lambda: [*new_attributes(module, missing="ours")])
    with pytest.raises(AttributeError, match="missing"):
        Patch(good, bad)
    assert (module.name, good.users, bad.users) == ("theirs", 0, 0)


@pytest.fixture
def is_ours(cupy, cold):
    """Transforms an array in CuPy, and says whether rocmini did it. CuPy must end as it began."""
    import cupyx.scipy.fftpack

    def state():
        inner = cupy.fft._fft._fft
        codes = [function.__code__ for function in (inner, cupy.fft.fft, cupyx.scipy.fftpack.fft2)]
        return inner, codes, cupy.asarray, dict(vars(cupy.ndarray))

    def transform(function=cupy.fft.fft):
        with rocmini.profile() as seen:
            assert_close(function(cupy.arange(8.0)).get(), np.fft.fft(np.arange(8.0)), 8)
        return bool(seen.launches)

    before = state()
    with numpy_as_vendor(False):
        yield transform
        assert not transform()
    assert state() == before


def test_a_fused_call_inside_the_switch(is_ours):
    with rocmini.fft.patch_cupy():
        assert rocmini.fuse(is_ours)()
        assert is_ours()


def test_the_switch_inside_a_fused_call(is_ours):
    @rocmini.fuse
    def work():
        with rocmini.patch_cupy():
            assert is_ours()
        return is_ours()

    assert work()


def test_a_switch_that_crosses_the_end_of_a_fused_call(is_ours):
    from cupyx.scipy import fftpack

    patch = rocmini.fuse(rocmini.fft.patch_cupy)()
    try:
        assert is_ours() and is_ours(fftpack.fft)
    finally:
        rocmini.fuse(patch.undo)()
    assert not is_ours(fftpack.fft)


def test_a_fused_call_leaves_other_threads_to_the_vendor(is_ours):
    with ThreadPoolExecutor(1) as other:
        assert rocmini.fuse(lambda: (is_ours(), other.submit(is_ours).result()))() == (True, False)


ENTRIES = {
    "patch_cupy": "rocmini.patch_cupy(fft=False, sparse=False, signal=False)",
    "fft.patch_cupy": "rocmini.fft.patch_cupy()",
    "fuse": "rocmini.fuse(int)()",
    "run": "sys.argv[1:] = 'run', '-m', 'keyword'; runpy.run_module('rocmini', None, '__main__')",
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_another_cupy_warns_once(cupy, entry):
    script = f"""
import atexit, runpy, sys, cupy, rocmini
cupy.__version__ = "14.20.0"
atexit.register(lambda: (rocmini.fft.patch_cupy(), rocmini.fuse(int)()))
atexit.register(print, "again", file=sys.stderr)
{ENTRIES[entry]}
"""
    command = [sys.executable, "-W", "always", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    first, later = done.stderr.split("again")
    assert first.count("RuntimeWarning") == first.count("of CuPy 14.2; this is 14.20.0") == 1
    assert entry == "run" or "<string>:6: RuntimeWarning" in first
    assert "RuntimeWarning" not in later


def test_the_table_names_every_function_of_ours():
    names = {name for rows in parts.SIGNAL.values() for r in rows for name in r.functions.split()}
    assert set(rocmini.signal.__all__) - names == {"convolve2d", "correlate2d"}
    assert "_signaltools._correlate2d" in names  # which is the body of both
    assert set(ZERO_PRESERVING) <= set(parts._NONLINEAR.split())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_row_patches_a_function_once_and_has_a_body(cupy):
    with rocmini.patch_cupy():
        functions = [
            operator.attrgetter(path)(importlib.import_module(package))
            for part in (parts.FFT, parts.SPARSE, parts.SIGNAL)
            for package, rows in part.items()
            for row in rows
            for path in row.functions.split()
        ]
        assert len(set(functions)) == len(functions)
        assert all(callable(function.__kwdefaults__["_load"]()) for function in functions)


def test_a_name_that_the_program_rebound_keeps_its_function(cupy, monkeypatch):
    import cupyx.scipy.fft
    import cupyx.scipy.fftpack

    monkeypatch.setattr(cupyx.scipy.fftpack, "fftn", cupyx.scipy.fft.fftn)
    monkeypatch.setattr(cupy.fft, "ifft", lambda x: "the program's")
    code = cupyx.scipy.fft.fftn.__code__
    with rocmini.patch_cupy():
        assert cupyx.scipy.fftpack.fftn(cupy.ones(4), norm="ortho").tolist() == [2, 0, 0, 0]
        assert cupy.fft.ifft(None) == "the program's"
    assert cupyx.scipy.fft.fftn.__code__ is code
