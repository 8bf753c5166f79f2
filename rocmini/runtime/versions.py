"""The versions that rocmini accepts: of its own pickles, and of CuPy.

A pickle that carries none counts as version 0. A class that pickles sets its `__module__` to the
public package, so that its file can move.
"""

import pickle
import re
from typing import Any

PICKLE_VERSION = 1


def check_version(state: dict[str, Any], holder: object) -> None:
    if state["version"] > PICKLE_VERSION:
        raise pickle.UnpicklingError(
            f"this {type(holder).__name__} was pickled by a newer rocmini, in version "
            f"{state['version']} of the format; this one reads up to {PICKLE_VERSION}. "
            "Upgrade rocmini"
        )


def require_recent_cupy(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (14, 2):
        raise ImportError(f"rocmini needs CuPy 14.2 or later; this is {version}")
