"""What `optimize()` returns."""

from typing import Any

import numpy as np

from ..runtime.executor import Array, Executor, Place
from .matrix import SparseMatrix
from .operator import Operator
from .products import Update


class Snapshot(Operator):
    """A private copy of a matrix. It multiplies, and shows no arrays to change."""

    def __init__(self, matrix: SparseMatrix) -> None:
        self._matrix, self._shape = matrix, matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return self._matrix.dtype

    def get(self) -> Any:
        return self._matrix.get()

    def _place(self) -> Place:
        return self._matrix._place()

    def _storage(self) -> dict[str, Array]:
        return {}

    def _launch(self, executor: Executor, update: Update) -> None:
        self._matrix._launch(executor, update)

    def _on_host(self) -> Any:
        return self._matrix._on_host()

    def __repr__(self) -> str:
        return f"<snapshot of {self._matrix!r}>"
