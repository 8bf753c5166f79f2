"""Lets the GPU refuse a wait for its work, before the wait can spoil a graph capture."""

from collections.abc import Callable

FIRST_CALL = "it is the first of its kind, and compiles kernels or builds tables"
READS_BACK = "it waits for the GPU"

GUARDS: list[Callable[[str], None]] = []  # the GPU's, once CuPy is in use


def before_waiting(reason: str = READS_BACK) -> None:
    for guard in GUARDS:
        guard(reason)
