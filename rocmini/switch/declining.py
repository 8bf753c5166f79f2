"""Lets a new body hand a call that it does not cover back to CuPy."""

from collections.abc import Callable
from typing import Any

from rocmini.runtime.deferring import current


class NotCovered(Exception):
    """Raised before anything is written."""


def or_cupys(body: Callable[..., Any]) -> Callable[..., Any]:
    """For a row of `Call.AROUND`. Fusion does not record the body's own steps."""

    def call(original: Any, *arguments: Any, **options: Any) -> Any:
        try:
            if current.tape is not None:
                return current.tape.unfused(body, arguments, options)
            return body(*arguments, **options)
        except NotCovered:
            pass  # so that an error of CuPy's is not chained to it
        return original(*arguments, **options)

    return call
