"""Imports modules only when they are used, and acts when the program imports one.

It imports nothing but the standard library, so that a program is the first to import NumPy, SciPy
and CuPy, and the variables that it sets beforehand take effect.
"""

# SciPy may import this, which fails if the main thread has ended by then.
import concurrent.futures.thread  # noqa: F401
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


class _SciPy:
    """Stands for the `scipy` package, each of whose parts takes a tenth of a second to import."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("scipy"), name)


scipy: Any = _SciPy()


def lazy_names(
    package: str, sources: dict[str, str], otherwise: Callable[[str], Any] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, for names that are imported at their first use.

    `sources` gives the names that each module supplies. Those of "." are submodules.
    """
    found = {name: source for source, names in sources.items() for name in names.split()}
    members = vars(sys.modules[package])

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def look_up(name: str) -> Any:
        if name not in found:
            return (otherwise or refuse)(name)
        if found[name] == ".":
            return import_module(f".{name}", package)
        return members.setdefault(name, getattr(import_module(found[name], package), name))

    return look_up, lambda: sorted({*members, *members["__all__"]})


_callbacks: dict[str, dict[Callable[[ModuleType], None], None]] = {}  # ordered sets


class _WatchedLoader:
    """Poses as a module's own loader, until the module is executed."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in tuple(_callbacks[module.__spec__.name]):
            callback(module)


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :] if name in _callbacks else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = spec.loader and _WatchedLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def when_imported(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Calls back now if the module has been imported, and at the end of any later import of it."""
    _callbacks.setdefault(name, {})[callback] = None
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if sys.modules.get(name) is not None:
        callback(import_module(name))  # which waits if another thread is still importing it
