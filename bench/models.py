"""Two of an AMD card's handicaps, imposed on an NVIDIA one. docs/amd.md explains them."""

import contextlib

from rocmini.runtime.cards.tuning import CDNA
from rocmini.runtime.dispatch import overridden

from .harness import ON_GPU, xp


def crowded():
    return overridden(crowded=True, tuning=CDNA)


@contextlib.contextmanager
def no_cub():
    """What `CUPY_ACCELERATORS=""` does to a whole process."""
    kinds = ("routine", "reduction") if ON_GPU else ()
    before = {kind: getattr(xp._core, f"get_{kind}_accelerators")() for kind in kinds}
    try:
        for kind in kinds:
            getattr(xp._core, f"set_{kind}_accelerators")([])
        yield
    finally:
        for kind in kinds:
            getattr(xp._core, f"set_{kind}_accelerators")(before[kind])


# A benchmark that has one of these names as a mark also runs under that model, if it is asked for.
MODELS = {"crowded": crowded, "no_cub": no_cub}
