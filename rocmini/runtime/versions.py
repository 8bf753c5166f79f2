"""The version of rocmini's pickles. Those of the first release carry none, and count as 0."""

import pickle
from typing import Any

PICKLE_VERSION = 1


def check_version(state: dict[str, Any], holder: object) -> None:
    if state["version"] > PICKLE_VERSION:
        raise pickle.UnpicklingError(
            f"this {type(holder).__name__} was pickled by a newer rocmini, in version "
            f"{state['version']} of the format; this one reads up to {PICKLE_VERSION}. "
            "Upgrade rocmini"
        )
