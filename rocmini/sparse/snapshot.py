"""What `optimize()` returns."""

import operator
from typing import Any

import numpy as np

from ..runtime.dispatch import locate
from ..runtime.executor import Array, Executor, Place
from .arguments import index_dtype
from .layouts import CsrArrays, chosen_layout
from .operator import Operator
from .update import Update


class Snapshot(Operator):
    """A private copy of a matrix, in the layout that multiplies fastest. `repr` tells which."""

    def __init__(self, csr: Any) -> None:
        self._shape, self._dtype, self._kind, self.nnz = csr.shape, csr.dtype, type(csr), csr.nnz
        self._transposes: list[Snapshot] = []
        self._built_on = place = csr._place()
        if not isinstance(place, Executor):
            self._layout: Any = csr.copy()
            return
        with place.scope():
            structure, index = csr._checked(), index_dtype(max(*csr.shape, self.nnz))
            arrays = CsrArrays(
                csr._contiguous_data(place)[: self.nnz],
                structure.indices[: self.nnz].astype(index, copy=False),
                structure.indptr.astype(index, copy=False),
            )
            self._layout = chosen_layout(place, arrays, structure.longest(place))
            self._marker = place.empty(1, bool)
            place.synchronize()  # other streams may multiply at once

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    @property
    def nbytes(self) -> int:
        if isinstance(self._built_on, Executor):
            return self._layout.nbytes
        return sum(array.nbytes for array in self._layout._storage().values())

    def tocsr(self) -> Any:
        """The matrix that this was made from, entry for entry."""
        place = self._place()
        if not isinstance(place, Executor):
            return self._layout.copy()
        with place.scope():
            return self._kind(tuple(self._layout.csr(place)), self._shape, device=self.device)

    def get(self) -> Any:
        return self.tocsr().get()

    def optimize(self) -> "Snapshot":
        return self

    @property
    def T(self) -> "Snapshot":
        """A second snapshot, made at first use and kept."""
        if not self._transposes:
            self._transposes.append(self.tocsr().T.optimize())
        return self._transposes[0]

    def _place(self) -> Place:
        # A layout suits one wave size, so an emulated snapshot stays with its emulator.
        return locate("A", self._marker)[0] if self._built_on.on_gpu else self._built_on

    def _storage(self) -> dict[str, Array]:
        return {}

    def _launch(self, executor: Executor, update: Update) -> None:
        if update.view.transposed:
            return self.T._launch(executor, update.transposed())
        self._layout.multiply(executor, update)

    def _on_host(self) -> Any:
        return self._layout._on_host()

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("optimize"), (self.tocsr(),)

    def __repr__(self) -> str:
        rows, columns = self._shape
        layout = self._layout if isinstance(self._built_on, Executor) else "plain CSR"
        return (
            f"<rocmini optimized matrix, {rows}×{columns} {self._dtype}, {self.nnz} stored entries "
            f"in {self.nbytes} bytes, on the {self.device.upper()}: {layout}>"
        )
