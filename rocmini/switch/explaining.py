"""What `explain` and `run --profile` say. It imports no array library."""

import collections
import inspect
from pathlib import Path

_LIBRARIES = "rocmini", "cupy", "cupyx", "numpy", "scipy", "contextlib"
_MACHINERY = tuple(
    str(Path(__file__).parents[1] / name) for name in ("fusion", "runtime", "switch")
)
_SHOWN = 10


def place_and_cause(cause: str, is_vague: bool) -> str:
    """Names the program's line. A vague cause gives way to the function that the line called."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        code = frame.f_code
        is_public = code.co_name in frame.f_globals and not code.co_name.startswith("_")
        if is_vague and is_public and not code.co_filename.startswith(_MACHINERY):
            cause = f"`{code.co_name}` is not fused"
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}: {cause}" if frame else cause


class Report:
    """The kernels and the breaks of one call, in order."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._kernels = 0

    def add_kernels(self, summaries: list[str]) -> None:
        for summary in summaries:
            self._kernels += 1
            self.lines.append(f"kernel {self._kernels}: {summary}")

    def add_break(self, text: str) -> None:
        if (line := f"break at {text}") not in self.lines[-1:]:
            self.lines.append(line)


class Breaks:
    """How often fusion stopped at each line of a program."""

    def __init__(self) -> None:
        self._counts = collections.Counter[str]()

    def add_kernels(self, summaries: list[str]) -> None:
        pass

    def add_break(self, text: str) -> None:
        self._counts[text] += 1

    def __str__(self) -> str:
        if not self._counts:
            return "fusion never stopped, or no work repeated often enough for it to begin"
        rows = (f"{count:8}  {text}" for text, count in self._counts.most_common(_SHOWN))
        return "\n".join([f"{'breaks':>8}  where fusion stopped, and why", *rows])
