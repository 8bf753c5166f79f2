"""Patches another library for a while: the bodies of its functions, or its attributes.

A function with a new body stays the same object, so it does not matter who has imported it by name,
or when. An attribute is cheaper to replace, and is the only way to intercept compiled code.
"""

import contextlib
import inspect
import operator
import sys
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

from .importing import when_imported

Change = tuple[Callable[[], object], Callable[[], object]]  # how to apply it, and how to undo it

_lock = threading.RLock()


def _forward(*arguments: Any, _rocmini: Any, _load: Any, _binds: Any, **options: Any) -> Any:
    _binds(*arguments, **options)
    return (_rocmini or _load())(*arguments, **options)


def _forward_in_closure() -> Any:
    """Python requires a closure's new code to have as many free variables as the old."""
    unused = None

    def forward(*arguments: Any, _rocmini: Any, _load: Any, _binds: Any, **options: Any) -> Any:
        nonlocal unused
        _binds(*arguments, **options)
        return (_rocmini or _load())(*arguments, **options)

    return forward


def _stub(function: Any) -> Any:
    """A copy that only binds its arguments, so that a bad call raises the library's TypeError."""
    code = function.__code__
    stars = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars.bit_count()]
    empty = (lambda: None).__code__
    stub = empty.replace(
        co_argcount=code.co_argcount,
        co_posonlyargcount=code.co_posonlyargcount,
        co_kwonlyargcount=code.co_kwonlyargcount,
        co_flags=empty.co_flags | stars,
        co_varnames=names,
        co_nlocals=len(names),
    )
    copy = types.FunctionType(stub, {}, function.__name__, function.__defaults__)
    copy.__qualname__, copy.__kwdefaults__ = function.__qualname__, function.__kwdefaults__
    return copy


def _unpatched(function: Any) -> Any:
    """A copy of a function, which keeps its present body when the function gets a new one."""
    parts = function.__code__, function.__globals__, function.__name__, function.__defaults__
    copy = types.FunctionType(*parts, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def original_of(function: Any) -> Any:
    """The function with its library's own body, whether or not that is replaced now."""
    return (getattr(function, "__kwdefaults__", None) or {}).get("_original", function)


def new_body(function: Any, build: Callable[[Any], Callable[..., Any]]) -> Iterator[Change]:
    """For a Python function whose closure has one variable at most.

    Its first call gets the body from `build`, which is given a copy of the original function.
    """

    def load() -> Callable[..., Any]:
        defaults["_rocmini"] = body = build(original)
        return body

    original = _unpatched(function)
    hidden = {"_rocmini": None, "_load": load, "_binds": _stub(function), "_original": original}
    defaults = (function.__kwdefaults__ or {}) | hidden
    forward = (_forward, _forward_in_closure())[len(function.__closure__ or ())]
    yield from new_attributes(function, __signature__=inspect.signature(function))
    # The defaults change before the code, so that another thread may call it at any point.
    yield from new_attributes(function, __kwdefaults__=defaults, __code__=forward.__code__)


def new_attributes(owner: Any, /, **new: Any) -> Iterator[Change]:
    if isinstance(owner, types.ModuleType):  # in one call, since `fuse` does this on every call
        old = {name: getattr(owner, name) for name in new}
        yield partial(operator.ior, vars(owner), new), partial(operator.ior, vars(owner), old)
        return
    for name, value in new.items():
        # Undoing must uncover a class's inherited method again, not copy it into the class.
        is_own = name in vars(owner) if isinstance(owner, type) else hasattr(owner, name)
        target = owner, sys.intern(name)  # or each `setattr` would have to intern it
        undo: Any = (setattr, *target, getattr(owner, name)) if is_own else (delattr, *target)
        yield partial(setattr, *target, value), partial(*undo)


class Group:
    """Changes that stay applied while the group has a user, in any thread."""

    def __init__(self, find: Callable[[], Sequence[Change]]) -> None:
        """`find` runs before each first use. If it raises, nothing has been changed."""
        self._find, self.users = find, 0

    def open(self) -> None:
        with _lock:
            if not self.users:
                self._changes = self._find()
                for apply, _ in self._changes:
                    apply()
            self.users += 1

    def close(self) -> None:
        with _lock:
            self.users -= 1
            if not self.users:
                for _, undo in reversed(self._changes):
                    undo()


class GroupOnImport(Group):
    """Changes to a module, which wait until the program imports it."""

    def __init__(self, name: str, find: Callable[[types.ModuleType], Sequence[Change]]) -> None:
        super().__init__(list)
        self._name, self._find_in = name, find

    def open(self) -> None:
        super().open()
        try:
            when_imported(self._name, self._apply)  # without the lock, since it may wait
        except BaseException:
            self.close()
            raise

    def _apply(self, module: types.ModuleType) -> None:
        with _lock:
            if self.users and not self._changes:
                self._changes = self._find_in(module)
                for apply, _ in self._changes:
                    apply()


class Patch:
    """A use of `patch_cupy`. CuPy gets its functions back when the last one is undone."""

    def __init__(self, *groups: Group) -> None:
        with contextlib.ExitStack() as opened:  # which closes them again if a later one fails
            for group in groups:
                group.open()
                opened.callback(group.close)
            self._opened = opened.pop_all()

    def undo(self) -> None:
        """End this use. Doing so twice is harmless."""
        with _lock:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()
