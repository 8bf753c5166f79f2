"""What the layers below fusion know of it."""

import threading
from typing import Any

LAUNCH_BYTES = 2**25  # which a GPU moves in the time that Python takes to launch a kernel
REPORTS: list[Any] = []  # those that want to hear of each fused kernel and each break


class _Current(threading.local):
    tape: Any = None  # while this thread's work is being recorded
    depth = 0  # of the calls of decorated functions that it is in


current = _Current()
