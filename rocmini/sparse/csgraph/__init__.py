"""Graphs as sparse matrices, behind the interface of `scipy.sparse.csgraph`."""

from typing import TYPE_CHECKING, NoReturn

from rocmini.runtime.importing import scipy
from rocmini.sparse._common.unsupported import UnsupportedError

from .components import connected_components
from .laplacians import laplacian

__all__ = ["connected_components", "laplacian"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        if name.startswith("_") or name not in scipy.sparse.csgraph.__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        raise UnsupportedError(
            f"rocmini.sparse.csgraph has no {name}: use scipy.sparse.csgraph.{name}, on the host; "
            "A.get() gives SciPy's matrix"
        )
