"""Starts the commands that run rocmini's own jobs: the self-check, `report` and `tune`."""

import argparse
import contextlib

from rocmini.runtime.dispatch import emulate, has_cupy, why_no_gpu

from .report import write_report
from .selfcheck import run_checks
from .tuner.command import tune, undo


def _run(options: argparse.Namespace) -> bool:
    if options.command == "report":
        is_ok = write_report(options.file) and (options.emulate or not _gpu_is_broken())
        print(f"Wrote {options.file}." + ("" if is_ok else " It shows a failure."))
        return bool(is_ok)
    if options.command == "tune":
        undo() if options.undo else tune(60 * options.minutes)
        return True
    return run_checks()


def _gpu_is_broken() -> bool:
    return has_cupy() and why_no_gpu() is not None


def check_or_tune(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    """The exit status."""
    if options.command == "tune" and (
        reason := "The emulator's times mean nothing" if options.emulate else why_no_gpu()
    ):
        parser.exit(1, f"{parser.prog}: tune needs a GPU. {reason}\n")
    if not (options.command or options.emulate) and _gpu_is_broken():
        advice = "To run the kernels on the CPU, add --emulate gfx942"
        parser.exit(1, f"{parser.prog}: nothing was checked. {why_no_gpu()}\n{advice}.\n")
    try:
        where = emulate(options.emulate) if options.emulate else contextlib.nullcontext()
    except RuntimeError as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    try:
        with where:
            return 0 if _run(options) else 1
    except OSError as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    except KeyboardInterrupt:
        return 130
