"""Names of another library that stand for ours, while any thread needs them to."""

import threading
from typing import Any


class Substitutes:
    """Quick enough to open for every call. Each must behave as before outside a fused one."""

    def __init__(self, array_type: type) -> None:
        self.methods: dict[str, Any] = {}  # that the array type inherits
        self._array_type, self._lock, self.users = array_type, threading.Lock(), 0
        self._names: list[tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = []

    def add(self, module: Any, **ours: Any) -> None:
        self._names.append((vars(module), ours, {name: getattr(module, name) for name in ours}))

    def open(self) -> None:
        with self._lock:
            self.users += 1
            if self.users == 1:
                for names, ours, _ in self._names:
                    names |= ours
                for name, method in self.methods.items():
                    setattr(self._array_type, name, method)

    def close(self) -> None:
        with self._lock:
            self.users -= 1
            if self.users == 0:
                for names, _, theirs in self._names:
                    names |= theirs
                for name in self.methods:
                    delattr(self._array_type, name)
