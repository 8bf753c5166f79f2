"""Gives another library's functions new bodies for a while.

Each function stays the same object. So it does not matter who has imported it by name, or when, and
undoing leaves nothing behind.
"""

import inspect
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any, Self

# A function of plain Python that encloses one variable at most, and what it should call.
Replacement = tuple[Any, Callable[..., Any]]
Group = Callable[[], Iterable[Replacement]]

_lock = threading.RLock()
_patches: set["Patch"] = set()
_replaced: dict[Group, list[tuple[Any, Any]]] = {}


def _forward(*arguments: Any, _rocmini: Any, _binds: Any, **options: Any) -> Any:
    _binds(*arguments, **options)
    return _rocmini(*arguments, **options)


def _forward_in_closure() -> Any:
    """Python wants a closure's new code to enclose as many variables as the old."""
    unused = None

    def forward(*arguments: Any, _rocmini: Any, _binds: Any, **options: Any) -> Any:
        nonlocal unused
        _binds(*arguments, **options)
        return _rocmini(*arguments, **options)

    return forward


def _emptied(function: Any) -> Any:
    """A copy that only binds its arguments, so that Python words a bad call's error as before."""
    code = function.__code__
    stars = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars.bit_count()]
    empty = (lambda: None).__code__
    emptied = empty.replace(
        co_argcount=code.co_argcount,
        co_posonlyargcount=code.co_posonlyargcount,
        co_kwonlyargcount=code.co_kwonlyargcount,
        co_flags=empty.co_flags | stars,
        co_varnames=names,
        co_nlocals=len(names),
    )
    copy = types.FunctionType(emptied, {}, function.__name__, function.__defaults__)
    copy.__qualname__, copy.__kwdefaults__ = function.__qualname__, function.__kwdefaults__
    return copy


def unpatched(function: Any) -> Any:
    """A copy that keeps the present body."""
    parts = function.__code__, function.__globals__, function.__name__, function.__defaults__
    copy = types.FunctionType(*parts, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def original_of(function: Any) -> Any:
    """With its library's own body, whether or not it is replaced now."""
    with _lock:
        pairs = (pair for replaced in _replaced.values() for pair in replaced)
        return next((original for known, original in pairs if known is function), function)


def _replace(function: Any, body: Callable[..., Any]) -> tuple[Any, Any]:
    original, function.__signature__ = unpatched(function), inspect.signature(function)
    hidden = {"_rocmini": body, "_binds": _emptied(function)}
    # In this order, a call from another thread is sound at every point.
    function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), **hidden}
    function.__code__ = (_forward_in_closure() if function.__closure__ else _forward).__code__
    return function, original


def _restore(function: Any, original: Any) -> None:
    function.__code__ = original.__code__
    function.__kwdefaults__ = original.__kwdefaults__
    del function.__signature__


class Patch:
    """A use of `patch_cupy`. CuPy gets its functions back when the last one is undone."""

    def __init__(self, *groups: Group) -> None:
        self._groups = groups
        with _lock:
            # A group may fail to find a function, so all look before any replaces.
            found = {group: list(group()) for group in groups if group not in _replaced}
            for group, replacements in found.items():
                _replaced[group] = [_replace(*replacement) for replacement in replacements]
            _patches.add(self)

    def undo(self) -> None:
        """End this use. Doing so twice is harmless."""
        with _lock:
            _patches.discard(self)
            for group in _replaced.keys() - {g for patch in _patches for g in patch._groups}:
                for replaced in _replaced.pop(group):
                    _restore(*replaced)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()
