"""Graph capture. A graph records addresses, so whatever a captured call uses must outlive it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import cupy
from cupy.cuda import get_current_stream

from rocmini.runtime import waiting

OPEN: list[None] = []  # an item for each captured call in progress; every launch looks at this

_held: dict[tuple[int, int], dict[int, Any]] = {}  # by device and stream, then by id


def is_capturing(device: int = -1) -> bool:
    # Reading a stream's `ptr` as an attribute would run the work that fusion has postponed.
    address = get_current_stream(device).__dict__["ptr"]
    return address != 0 and cupy.cuda.runtime.streamIsCapturing(address)


def refusal(reason: str) -> RuntimeError:
    return RuntimeError(
        f"this rocmini call cannot be captured in a graph: {reason}. Make it before the capture "
        "begins; transforms, transposes and products can be captured once they have run"
    )


def _guard(reason: str) -> None:
    if is_capturing():
        raise refusal(reason)


waiting.GUARDS.append(_guard)


def hold(*things: Any) -> None:
    stream = get_current_stream()  # held too, so that no other gets its address
    held = _held.setdefault((cupy.cuda.runtime.getDevice(), vars(stream)["ptr"]), {})
    held.update({id(thing): thing for thing in (stream, *things)})


def is_held(thing: Any) -> bool:
    return any(id(thing) in held for held in list(_held.values()))


@contextlib.contextmanager
def capturing(device: int, operands: tuple[Any, ...]) -> Iterator[None]:
    """Holds all that is allocated, by CuPy's own operations too."""
    allocate = cupy.cuda.get_allocator()

    def held(size: int) -> Any:
        hold(memory := allocate(size))
        return memory

    held.unheld = getattr(allocate, "unheld", allocate)  # type: ignore[attr-defined]
    OPEN.append(None)
    try:
        with cupy.cuda.Device(device), cupy.cuda.using_allocator(held):
            for operand in operands:
                hold(operand, *getattr(operand, "__dict__", {}).values())
            yield
    finally:
        OPEN.pop()


def release(stream: Any) -> None:
    if stream is not None and not isinstance(getattr(stream, "ptr", None), int):
        raise TypeError(f"stream must be a CuPy stream or None; got {type(stream).__name__}")
    if is_capturing():
        raise RuntimeError("release_captures() must wait until the capture has ended")
    for device, address in list(_held):
        if stream is None or address == stream.ptr:
            cupy.cuda.Device(device).synchronize()  # a replay may be running, on any stream
            _held.pop((device, address), None)
