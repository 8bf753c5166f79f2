"""Processes that compile while the program goes on. hiprtc would let only one thread in at a time.

They only save time. If a worker has not begun a request, or fails, whoever needs it compiles it.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from . import rtc

_MAX_WORKERS = 8  # each takes about 200 MB
_MAX_KEPT = 256  # requests that wait for a worker, or whose results nobody has taken

Request = tuple[str, str, tuple[str, ...], str]  # the arguments of `rtc.compile_source`
Result = SimpleQueue[bytes | None]  # which gets one item


def worker_count() -> int:
    setting = os.environ.get("ROCMINI_COMPILE_WORKERS")
    if setting and not setting.isdecimal():
        raise ValueError(f"ROCMINI_COMPILE_WORKERS must be a number from 0 up; got {setting!r}")
    if not Path(sys.executable or "").name.startswith("python"):
        return 0  # a frozen or embedding application, which would itself be started again
    return int(setting) if setting else min(_MAX_WORKERS, len(os.sched_getaffinity(0)))


def _environment(library: str) -> dict[str, str]:
    """No device is visible, and NVRTC does not start the driver for the sake of its cache."""
    folders = filter(None, (os.path.dirname(library), os.environ.get("LD_LIBRARY_PATH")))
    hidden = {f"{name}_VISIBLE_DEVICES": "-1" for name in ("CUDA", "HIP", "ROCR")}
    return {**os.environ, **hidden, "CUDA_CACHE_DISABLE": "1", "LD_LIBRARY_PATH": ":".join(folders)}


class Workers:
    """Each worker has a thread that feeds it. Both end when no request is waiting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipes: set[Any] = set()
        self._forget()
        os.register_at_fork(
            before=self._lock.acquire,
            after_in_parent=self._lock.release,
            after_in_child=self._after_fork,
        )

    def _forget(self) -> None:
        self._results: dict[Request, Result] = {}
        self._waiting: dict[Request, Callable[[bytes], None]] = {}
        self._running = 0

    def _after_fork(self) -> None:
        """The workers are the parent's, and end only once every copy of their pipes is closed."""
        while self._pipes:
            self._pipes.pop().close()
        self._forget()
        self._lock.release()

    def begin(self, request: Request, save: Callable[[bytes], None]) -> None:
        from multiprocessing.connection import Pipe  # which a program with no new kernel is spared

        limit = worker_count()
        with self._lock:
            if request in self._results or not limit:
                return
            if len(self._results) >= _MAX_KEPT:
                del self._results[oldest := next(iter(self._results))]
                self._waiting.pop(oldest, None)
            self._results[request], self._waiting[request] = Result(), save
            if self._running < limit:
                with contextlib.suppress(RuntimeError):  # no more threads, or Python is ending
                    threading.Thread(target=self._feed, args=(Pipe,), daemon=True).start()
                    self._running += 1

    def take(self, request: Request) -> bytes | None:
        """Waits for the binary if a worker has begun it. Otherwise the request is withdrawn."""
        with self._lock:
            result = self._results.pop(request, None)
            is_begun = self._waiting.pop(request, None) is None
        return result.get() if result and is_begun else None

    def _next(self) -> tuple[Request, Callable[[bytes], None], Result] | None:
        with self._lock:
            if not self._waiting:
                self._running -= 1
                return None
            request = next(iter(self._waiting))
            return request, self._waiting.pop(request), self._results[request]

    def _feed(self, make_pipe: Callable[[], Any]) -> None:
        """If its worker fails, it stays counted as running, so that no other is started for it."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])  # a program may have enabled it
        job, pipe = self._next(), None
        with contextlib.suppress(Exception), contextlib.ExitStack() as stack:
            while job:
                (request, save, result), binary = job, None
                try:
                    pipe = pipe or stack.enter_context(self._worker(make_pipe, request[0]))
                    pipe.send(request)
                    if binary := pipe.recv():
                        save(binary)
                finally:
                    result.put(binary)
                job = self._next()

    @contextlib.contextmanager
    def _worker(self, make_pipe: Callable[[], Any], library: str) -> Iterator[Any]:
        command, environment = [sys.executable, "-I", "-S", rtc.__file__], _environment(library)
        with self._lock:  # so that no fork copies a pipe that it does not know of
            ours, theirs = make_pipe()
            with theirs:
                process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=environment,
                    start_new_session=True,  # Ctrl-C is for the program alone
                )
            self._pipes.add(ours)
        try:
            yield ours
        finally:
            with self._lock:
                self._pipes.discard(ours)
                ours.close()
            process.wait()


WORKERS = Workers()
