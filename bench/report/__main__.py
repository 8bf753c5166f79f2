import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from . import __doc__ as summary
from .page import write_page
from .readme import PAGE, ROOT, refresh
from .results import Results


def main():
    parser = argparse.ArgumentParser(
        "python -m bench.report",
        description=summary,
        epilog="Other options go to pytest, such as --matrices DIR, --crowded, --no-cub and -k.",
        allow_abbrev=False,
    )
    parser.add_argument("--output", type=Path, default=ROOT / "docs", help="the folder to write to")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--save", type=Path, metavar="JSON", help="keep the measurements")
    source.add_argument(
        "--load", type=Path, nargs="+", metavar="JSON", help="use these parts, and run nothing"
    )
    options, for_pytest = parser.parse_known_args()
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        paths = options.load or [options.save or Path(folder, "benchmarks.json")]
        if not options.load:
            command = [sys.executable, "-m", "pytest", ROOT / "bench", "--benchmark-quiet"]
            status = subprocess.call([*command, f"--benchmark-json={paths[0]}", *for_pytest])
        if status > pytest.ExitCode.TESTS_FAILED:
            sys.exit(f"pytest ended with status {status}, so no report was written")
        for path in paths:
            if not path.is_file():
                parser.error(f"--load: there is no file {path}")
        parts = [json.loads(path.read_text()) for path in paths]
    benchmarks = [benchmark for part in parts for benchmark in part["benchmarks"]]
    results = Results(parts[0] | {"benchmarks": benchmarks})
    page = write_page(results, options.output)
    print(f"Wrote {page}")
    if page.resolve() == PAGE:  # a trial that is written elsewhere leaves the README alone
        print(f"Wrote {refresh()}")
    if status:
        sys.exit("Some cases failed, and are marked or missing")


main()
