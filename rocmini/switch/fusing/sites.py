"""The places in a program at which a stretch may begin, and whether that has paid."""

import os
import sys
from collections.abc import Hashable
from typing import Any

_FOLDER = os.path.dirname(__file__)
_TRANSFORMS = (
    "rocmini.fft._execution",
    "rocmini.switch.transforms",
)  # through which the program's own come
_TRIALS = 3
_MAX_SITES = 2**14


class Site:
    def __init__(self, frame: Any) -> None:
        module = frame.f_globals.get("__name__", "")
        # rocmini's algorithms have kernels of their own.
        self.is_promising = not module.startswith("rocmini.") or module.startswith(_TRANSFORMS)
        self._code = frame.f_code  # so that no other gets its id
        self._runs, self._gain = 0, 0.0

    def note(self, gain: float) -> None:
        self._runs += 1
        self._gain += gain
        self.is_promising = self._runs < _TRIALS or self._gain > 0


class Sites:
    def __init__(self) -> None:
        self._sites: dict[Hashable, Site] = {}

    def of_caller(self, call: Hashable, size: int) -> Site:
        frame: Any = sys._getframe(4)
        while frame.f_code.co_filename.startswith(_FOLDER) and frame.f_back:
            frame = frame.f_back
        key = id(frame.f_code), frame.f_lasti, call, size
        if (site := self._sites.get(key)) is None:
            if len(self._sites) >= _MAX_SITES:
                self._sites.clear()
            site = self._sites[key] = Site(frame)
        return site
