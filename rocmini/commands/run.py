"""`python -m rocmini run`: a program as `python` would run it, with CuPy patched.

It leaves NumPy, SciPy and CuPy for the program to import, and never touches the GPU.
"""

import builtins
import contextlib
import functools
import importlib.util
import os
import pkgutil
import runpy
import sys
import types
from typing import Any

from rocmini.runtime.deferring import REPORTS
from rocmini.runtime.importing import when_imported
from rocmini.runtime.profiling import profile
from rocmini.switch.explaining import Breaks
from rocmini.switch.patching import switch_on

_PROGRAM = "python -m rocmini run"


class _Switch:
    """A worker that is not a fork unpickles this before it imports the program."""

    def __init__(self, fuses: bool) -> None:
        self._fuses = fuses

    def __reduce__(self) -> tuple[Any, ...]:
        return _switch_on, (self._fuses,)


def _switch_on(fuses: bool) -> None:
    switch_on(fuse=fuses)
    when_imported("multiprocessing.spawn", functools.partial(_switch_workers, fuses))


def _switch_workers(fuses: bool, spawn: Any) -> None:
    prepared = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: {**prepared(name), "_": _Switch(fuses)}


def _run_file(path: str) -> None:
    """Unlike `runpy.run_path`, it makes `__file__` absolute and leaves `sys.argv[0]` as given."""
    path = os.path.abspath(path)
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    vars(main).update(__file__=path, __builtins__=builtins, __cached__=None)
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    exec(code, vars(main))


def _start(program: str, is_module: bool) -> None:
    if is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    is_file = pkgutil.get_importer(program) is None  # and not a folder or a zip file
    if not sys.flags.safe_path:
        sys.path[:1] = [os.path.dirname(os.path.realpath(program))] * is_file
    _run_file(program) if is_file else runpy.run_path(program, run_name="__main__")


def _report(error: Exception) -> None:
    """Prints the traceback without the frames that only started the program."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)


def run_program(
    program: str, arguments: list[str], is_module: bool, profiles: bool, fuses: bool
) -> int:
    """The exit status, unless the program exits by itself."""
    if not is_module and not os.path.exists(program):
        print(f"{_PROGRAM}: can't open file {program!r}: No such file", file=sys.stderr)
        return 2
    if importlib.util.find_spec("cupy") is None:
        print(f"{_PROGRAM}: needs a GPU. CuPy is not installed", file=sys.stderr)
        return 1
    _switch_on(fuses)
    REPORTS.extend(breaks := [Breaks()] * (profiles and fuses))
    sys.argv[:] = [program, *arguments]
    with profile() if profiles else contextlib.nullcontext() as seen:
        try:
            _start(program, is_module)
        except Exception as error:
            _report(error)
            return 1
        finally:
            if seen:
                print(seen, *breaks, sep="\n\n", file=sys.stderr)
    return 0
