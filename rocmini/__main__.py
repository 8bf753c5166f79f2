"""`python -m rocmini`: checks each kernel family against SciPy, and times it."""

import argparse
import sys
from pathlib import Path

from . import __version__
from .commands.run import run_program
from .runtime.cards.target import TARGETS

_MAX_MINUTES = 10


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m rocmini", description=__doc__)
    parser.add_argument(
        "--emulate",
        choices=TARGETS,
        metavar="TARGET",
        help=f"run the kernels on the CPU, planned for one of {', '.join(TARGETS)}",
    )
    parser.add_argument("--version", action="version", version=f"rocmini {__version__}")
    commands = parser.add_subparsers(dest="command", title="other commands")
    running = commands.add_parser("run", help="run an unedited CuPy program on rocmini's kernels")
    running.add_argument(
        "--profile", action="store_true", help="print the kernels, and where fusion stops"
    )
    running.add_argument("--no-fuse", action="store_true", help="do not fuse the program's loops")
    running.add_argument("-m", action="store_true", help="the program is a module")
    running.add_argument("program", help="a script, or with -m a module; its arguments follow")
    tuning = commands.add_parser("tune", help="tune the planners' parameters for this GPU")
    tuning.add_argument("--undo", action="store_true", help="restore the shipped tuning")
    tuning.add_argument(
        "--minutes", type=float, default=_MAX_MINUTES, help="time limit; default 10"
    )
    report = commands.add_parser("report", help="write a file to attach to a bug")
    report.add_argument(
        "file", nargs="?", type=Path, default="rocmini-report.txt", help="default %(default)s"
    )
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Separates our arguments from those after `run`'s program, which may look like ours."""
    names = [at for at, argument in enumerate(arguments) if not argument.startswith("-")]
    end = names[1] + 1 if arguments[:1] == ["run"] and len(names) > 1 else len(arguments)
    return arguments[:end], arguments[end:]


def main() -> int:
    parser = _parser()
    own, program_arguments = _split(sys.argv[1:])
    options = parser.parse_args(own)
    if options.command == "run":
        if options.emulate:
            parser.error("run needs a GPU, and takes no --emulate")
        return run_program(
            options.program, program_arguments, options.m, options.profile, not options.no_fuse
        )
    if options.command == "tune" and not options.minutes > 0:
        parser.error(f"--minutes must be more than 0; got {options.minutes:g}")
    from .commands.checking import check_or_tune  # `run` must not import NumPy

    return check_or_tune(parser, options)


if __name__ == "__main__":
    sys.exit(main())
