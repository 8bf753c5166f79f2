"""The nodes of a system such as elasticity. The unknowns of a node are aggregated together."""

from typing import NamedTuple

import numpy as np

from rocmini.primitives.map import Map
from rocmini.primitives.reductions import integer_sum
from rocmini.primitives.vectors import ramp
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.sparse._storage.entries import Csr

from .rows import SystemJob, reduce_rows, rows_of, run_on_rows

_CANCELLATION = 0.01  # what is left of a sum that should be zero, such as on a mesh read from text

DIGITS = Map(
    "multigrid_digits",
    "I number, int64 stride, int64 count",
    "int32 digit",
    "digit = u32(number) / u32(stride) % u32(count)",
)
TRANSLATIONS = Map(
    "multigrid_translations",
    "int64 rows, int64 stride, int64 count",
    "T item",
    "item = T(i % rows / stride % count == i / rows)",
)


class Nodes(NamedTuple):
    of_rows: Array
    total: int

    @classmethod
    def numbered(cls, backend: Backend, numbers: Array, stride: int, count: int) -> "Nodes":
        """Row i is at node `numbers[i] // stride % count`."""
        if not isinstance(backend, Executor):
            return cls((numbers // stride % count).astype(I32), count)
        of_rows = backend.empty(numbers.size, I32)
        DIGITS(backend, numbers, np.int64(stride), np.int64(count), of_rows)
        return cls(of_rows, count)


class Layout(NamedTuple):
    """Row i is component `i // stride % components`: node by node, or component by component."""

    rows: int
    components: int = 1
    stride: int = 1

    def nodes(self, backend: Backend) -> Nodes:
        numbers, step = ramp(backend, self.rows, I32, 0, 1), self.components
        return Nodes.numbered(backend, numbers, step if self.stride == 1 else 1, self.rows // step)

    def translations(self, backend: Backend, dtype: np.dtype) -> Array:
        """A mode for each component, which is 1 on its rows."""
        if not isinstance(backend, Executor):
            components = np.arange(self.rows) // self.stride % self.components
            return np.eye(self.components, dtype=dtype).take(components, axis=1)
        modes = backend.empty((self.components, self.rows), dtype)
        sizes = map(np.int64, (self.rows, self.stride, self.components))
        TRANSLATIONS(backend, *sizes, modes.ravel())
        return modes


def layout_of(A: Csr) -> Layout:
    """The layout that most rows agree with. If there is none, each row is a node."""
    rows = A.shape[0]
    for components in (3, 2):
        for stride in (1, rows // components) if rows and rows % components == 0 else ():
            layout = Layout(rows, components, stride)
            if 2 * integer_sum(A.backend, _ignores_translations(A, layout)) > rows:
                return layout
    return Layout(rows)


def _ignores_translations(A: Csr, layout: Layout) -> Array:
    """Flags the rows that are coupled to other components, but feel no force if one is constant."""
    _, count, stride = layout
    if isinstance(A.backend, Executor):
        job = SystemJob.IGNORES_TRANSLATIONS
        return run_on_rows(job, A, bool, _CANCELLATION, count=count, stride=stride)
    own, other = (index // stride % count for index in (rows_of(A), A.pattern.indices))
    data = A.data * (own != other)
    force = sum(abs(reduce_rows(A, data * (other == moved))) for moved in range(count))
    return force < _CANCELLATION * reduce_rows(A, abs(data))
