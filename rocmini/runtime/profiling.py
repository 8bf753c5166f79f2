"""`rocmini.profile()`: the kernels that ran, and those that were compiled."""

import collections
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

_MAX_PENDING = 4096  # each holds two of the device's events

Timing = Callable[[], float]  # waits for a launch, and gives its seconds


class Record(NamedTuple):
    """One launch or one compilation.

    Attributes
    ----------
    name : str
        The kernel's name.
    seconds : float
        For a launch, its time on the GPU or the emulator. For a compilation, the host's time.
    """

    name: str
    seconds: float


class Profile:
    """What `profile` has seen. ``print`` gives a table with a row for each kernel.

    Attributes
    ----------
    compiles : list of Record
        One for each kernel that this process compiled or loaded from disk.
    """

    def __init__(self) -> None:
        self.compiles: list[Record] = []
        self._launches: list[Record] = []
        self._pending: collections.deque[tuple[str, Timing]] = collections.deque()
        self._lock = threading.RLock()

    @property
    def launches(self) -> list[Record]:
        """One `Record` for each launch, in order. Reading it synchronizes."""
        self._settle(0)
        return self._launches

    def _settle(self, left: int) -> None:
        with self._lock:
            while len(self._pending) > left:
                name, timing = self._pending.popleft()
                self._launches.append(Record(name, timing()))

    def __str__(self) -> str:
        launches, compiles = _by_name(self.launches), _by_name(self.compiles)
        names = sorted(launches | compiles, key=lambda name: -sum(launches[name]))
        rows = [(name, launches[name], compiles[name]) for name in names]
        rows.append(
            ("total", [r.seconds for r in self.launches], [r.seconds for r in self.compiles])
        )
        width = max(len(name) for name in ("kernel", *names))
        lines = [f"{'kernel':{width}}  launches    total ms    mean µs  compiles  compile s"]
        for name, runs, builds in rows:
            mean = 1e6 * sum(runs) / max(1, len(runs))
            lines.append(
                f"{name:{width}}{len(runs):10}{1e3 * sum(runs):12.3f}{mean:11.1f}"
                f"{len(builds):10}{sum(builds):11.3f}"
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        launches = len(self._launches) + len(self._pending)
        return f"<rocmini Profile, {launches} launches and {len(self.compiles)} compiles>"


def _by_name(records: list[Record]) -> collections.defaultdict[str, list[float]]:
    seconds = collections.defaultdict(list)
    for record in records:
        seconds[record.name].append(record.seconds)
    return seconds


ACTIVE: list[Profile] = []  # every launch looks at this, and does no more if it is empty


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Record the kernels that rocmini launches and compiles, in every thread.

    Yields
    ------
    Profile
        Its ``launches`` and ``compiles`` grow until the ``with`` block ends. Profiles nest.

    Notes
    -----
    A launch is timed between two events on its stream, so that of a tiny kernel on an idle GPU
    includes some microseconds of the host's. CuPy's own kernels, calls that run on the host, and
    launches that go into a graph are not recorded. The end of the block does not synchronize.

    Examples
    --------
    >>> with rocmini.emulate("gfx942"), rocmini.profile() as seen:
    ...     spectrum = rocmini.fft.Plan(1024, "complex64").forward(np.ones(1024, "complex64"))
    >>> [launch.name for launch in seen.launches]
    ['fft_complex64_1024_rr']
    """
    ACTIVE.append(seen := Profile())
    try:
        yield seen
    finally:
        ACTIVE.remove(seen)


def record_launch(name: str, timing: Timing) -> None:
    for seen in tuple(ACTIVE):
        seen._pending.append((name, timing))
        if len(seen._pending) > _MAX_PENDING:
            seen._settle(_MAX_PENDING // 2)


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    for seen in tuple(ACTIVE):
        seen.compiles.append(Record(name, time.perf_counter() - start))
