"""Patches another library for a while: the bodies of its functions, or its attributes.

A function with a new body stays the same object, so it does not matter who has imported it by name,
or when. An attribute is cheaper to replace, and is the only way to intercept compiled code.
"""

import collections
import contextlib
import inspect
import itertools
import operator
import sys
import threading
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, Self

from .importing import when_imported

Change = tuple[Callable[[], object], Callable[[], object]]  # how to apply it, and how to undo it
Wrapper = tuple[Any, str, Callable[[Any], Any]]  # an owner, a name, and old value to new

exhaust = collections.deque[Any](maxlen=0).extend  # in C, so that no interrupt comes in between
_lock = threading.RLock()
_innermost = threading.RLock()  # no other lock is taken while it is held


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


def new_body(
    function: Any, build: Callable[[Any], Callable[..., Any]], keywords: Sequence[str] = ()
) -> Iterator[Change]:
    """For a Python function whose closure has one variable at most.

    Its first call gets the body from `build`, which is given a copy of the original function. It
    also takes these `keywords`.
    """

    def load() -> Callable[..., Any]:
        defaults["_rocmini"] = body = build(original)
        return body

    def binds(*arguments: Any, **options: Any) -> None:
        stub(*arguments, **{name: options[name] for name in options.keys() - keywords})

    original, stub = _unpatched(function), _stub(function)
    hidden = {"_rocmini": None, "_load": load, "_binds": binds if keywords else stub}
    defaults = (function.__kwdefaults__ or {}) | hidden
    forward = (_forward, _forward_in_closure())[len(function.__closure__ or ())]
    yield from new_attributes(function, __signature__=inspect.signature(function))
    # The defaults change before the code, so that another thread may call it at any point.
    yield from new_attributes(function, __kwdefaults__=defaults, __code__=forward.__code__)


def new_attributes(owner: Any, /, **new: Any) -> Iterator[Change]:
    for name, value in new.items():
        if isinstance(owner, types.ModuleType):
            getattr(owner, name)  # which must exist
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


class Wrappers:
    """Attributes that are replaced while they have a user, which may be many times a second.

    Each change is all or nothing, and may be asked for again after an interrupt. What is wrapped is
    the value of the moment, and a value that others have set in the meantime is left alone.
    """

    def __init__(self, wrappers: Sequence[Wrapper]) -> None:
        self._owners, self._names, self._wraps = zip(*wrappers)
        self._theirs: list[Any] = [self] * len(wrappers)
        self._is_applied = False
        self.users: set[Hashable] = set()

    def _are(self, values: list[Any]) -> Iterator[bool]:
        found = map(getattr, self._owners, self._names, itertools.repeat(None))
        return map(operator.is_, found, values)

    def _wrap(self) -> None:
        theirs = [getattr(owner, name, None) for owner, name in zip(self._owners, self._names)]
        self._ours = [wrap(value) for wrap, value in zip(self._wraps, theirs)]
        self._do = [*zip(self._owners, self._names, self._ours), (self, "_is_applied", True)]
        self._undo = [
            (delattr, owner, name)
            if isinstance(owner, type) and name not in vars(owner)
            else (setattr, owner, name, value)
            for owner, name, value in (
                *zip(self._owners, self._names, theirs),
                (self, "_is_applied", False),
            )
        ]
        self._theirs = theirs

    def open(self, user: Hashable) -> None:
        with _innermost:
            self.users.add(user)
            if not self._is_applied:
                if not all(self._are(self._theirs)):
                    self._wrap()
                exhaust(itertools.starmap(setattr, self._do))

    def close(self, user: Hashable) -> None:
        with _innermost:
            self.users.discard(user)
            if self._is_applied and not self.users:
                undo = itertools.compress(self._undo, [*self._are(self._ours), True])
                exhaust(itertools.starmap(operator.call, undo))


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
