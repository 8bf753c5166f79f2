"""Stands for the modules that the first release's pickles name, and that have since moved."""

import sys

from ._matrix.algebra import Algebra
from ._matrix.conversion import Conversions
from ._matrix.editing import Editing
from ._matrix.indexing import Indexing
from ._matrix.lacking import UnsupportedError
from ._matrix.reductions import Reductions
from ._matrix.snapshot import Snapshot
from ._spmv.operator import NativeOperator as Operator
from .ell_conversion import ell_width
from .products import spmv

__all__ = [
    "Algebra", "Conversions", "Editing", "Indexing", "Operator", "Reductions", "Snapshot",
    "UnsupportedError", "ell_width", "spmv",
]  # fmt: skip

_MOVED = (
    "algebra", "conversion", "editing", "indexing", "lacking", "operator", "reductions",
    "row_lengths", "snapshot",
)  # fmt: skip

sys.modules.update({f"{__package__}.{name}": sys.modules[__name__] for name in _MOVED})
