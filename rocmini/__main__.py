"""`python -m rocmini`: checks each kernel family against SciPy, and times it."""

import argparse
import contextlib
import sys

from . import __version__, emulate
from .runtime.cards.target import TARGETS
from .runtime.dispatch import has_cupy, why_no_gpu
from .selfcheck import run_checks


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m rocmini", description=__doc__)
    parser.add_argument(
        "--emulate",
        choices=TARGETS,
        metavar="TARGET",
        help=f"run the kernels on the CPU, planned for one of {', '.join(TARGETS)}",
    )
    parser.add_argument("--version", action="version", version=f"rocmini {__version__}")
    target = parser.parse_args().emulate
    if not target and has_cupy() and (reason := why_no_gpu()):
        advice = "To run the kernels on the CPU, add --emulate gfx942"
        parser.exit(1, f"{parser.prog}: nothing was checked. {reason}\n{advice}.\n")
    try:
        where = emulate(target) if target else contextlib.nullcontext()
    except RuntimeError as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    with where:
        return 0 if run_checks() else 1


if __name__ == "__main__":
    sys.exit(main())
