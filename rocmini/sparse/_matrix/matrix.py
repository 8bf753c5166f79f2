"""What every sparse format shares: its live arrays, and results in any format."""

import functools
import operator
from abc import abstractmethod
from collections.abc import Callable
from types import GenericAlias
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from rocmini.primitives.compressed import is_mostly_empty
from rocmini.primitives.reductions import any_true, starts_with
from rocmini.runtime.arrays import overlap, readable
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.locating import is_gpu_array, locate
from rocmini.sparse._algorithms.squeezing import on_used_rows
from rocmini.sparse._common import unsupported
from rocmini.sparse._common.arguments import check_values
from rocmini.sparse._common.ell_tables import to_ell
from rocmini.sparse._common.row_lengths import RowStats
from rocmini.sparse._spmv.operator import NativeOperator
from rocmini.sparse._spmv.update import Launched, Update
from rocmini.sparse._storage.entries import Coo, Csr
from rocmini.sparse._storage.ownership import ONE_CALL, Indices
from rocmini.sparse._storage.structures import CooPattern, EllPattern

from .assembly import RawArrays, as_2d, locate_writable, to_backend

FORMATS = ("csr", "csc", "coo", "ell")
_CLASSES: dict[tuple[str, bool], Any] = {}
_Method = TypeVar("_Method", bound=Callable[..., Any])


def class_for(format: str, is_matrix: bool) -> Any:
    return _CLASSES[format, is_matrix]


def on_its_device(method: _Method) -> _Method:
    """Runs a method on the matrix's device. NumPy is as silent about overflow as a GPU is."""
    return _scoped(method, lambda matrix: matrix._backend().scope())


def capturable(method: _Method) -> _Method:
    """Like `on_its_device`, for a method that only maps values, so a graph may capture it."""
    return _scoped(method, lambda matrix: matrix._backend().capturable(matrix))


def _scoped(method: _Method, scope: Callable[[Any], Any]) -> _Method:
    @functools.wraps(method)
    def scoped(self: "SparseMatrix", *arguments: Any, **options: Any) -> Any:
        with scope(self), np.errstate(all="ignore"), ONE_CALL:
            return method(self, *arguments, **options)

    return cast(_Method, scoped)


def index_property(name: str, position: int) -> Any:
    """In COO, a transposed view has its two arrays the other way round."""

    def at(self: "SparseMatrix") -> int:
        return position ^ (self._flipped and self.format == "coo")

    def read(self: "SparseMatrix") -> Array:
        indices = self._indices
        return (indices.live if indices.is_shared else indices.share(self._backend()))[at(self)]

    def assign(self: "SparseMatrix", value: Any) -> None:
        self._assign_indices(name, at(self), value)

    return property(read, assign, doc="Live storage. Edit it in place, or assign another array.")


class SparseMatrix(NativeOperator):
    """A format whose arrays are live. Values are never cached, and `Indices` guards the tables."""

    format: ClassVar[str]
    _is_matrix: ClassVar[bool] = False  # a `*_matrix`, for which `*` is the matrix product
    _is_vector = False  # a 1-D array, stored as one row
    _live_data: Array  # not `_data`, which numpy.ma would take for the whole matrix
    _indices: Indices  # views have the same one
    _flipped: bool  # the arrays describe the transpose

    def __init_subclass__(cls) -> None:
        if cls.__name__[:3] in FORMATS:
            _CLASSES.setdefault((cls.format, cls._is_matrix), cls)

    def __class_getitem__(cls, parameters: Any) -> Any:
        return GenericAlias(cls, parameters)

    @abstractmethod
    def _conform(self, backend: Backend, *index_arrays: Array) -> list[Array]:
        """Converts the arrays for the kernels. It raises if their types or sizes are wrong."""

    @abstractmethod
    def _pattern_of(self, backend: Backend, *conformed: Array) -> Any:
        """A pattern that keeps these arrays. It synchronizes, and raises for invalid indices."""

    @abstractmethod
    def _launch_live(self, executor: Executor, update: Update, data: Array, *arrays: Array) -> None:
        """A product that rereads conformed, nonempty arrays. The sums are floating-point."""

    @abstractmethod
    def _stored(self) -> Any:
        """A `Csr` or `Coo` of the arrays as stored, which is the transpose if `_flipped`."""

    @abstractmethod
    def toarray(self) -> Array: ...

    @abstractmethod
    def diagonal(self) -> Array: ...

    def _csr(self, flipped: bool = False) -> Csr:
        """CSR arrays of the matrix, or of its transpose. They may be this matrix's own."""
        return self._stored().transposed(flipped != self._flipped)

    def _by_rows(self, compute: Callable[..., Csr], flipped: bool, *others: "SparseMatrix") -> Csr:
        """`compute` on the `_csr` of this and the others. It must keep empty rows empty."""
        matrices = self, *others
        is_coo = self.format == "coo" and all(other.format == "coo" for other in others)
        if is_coo and is_mostly_empty(self._shape[flipped], sum(m.nnz for m in matrices)):
            return on_used_rows(compute, *(m._coo().transposed(flipped) for m in matrices))
        return compute(*[matrix._csr(flipped) for matrix in matrices])

    def _for_products(self) -> Any:
        """As CSR. Repeats stay separate if their sum overflows A's dtype; x's may be wider."""
        merged = self._in_format("csr")
        if self.format == "coo" and merged.nnz < self.nnz and self.dtype.kind in "biu":
            with self._backend().scope():
                repeats = self._csr_with_repeats(False)
                sums = repeats.astype(np.dtype(float)).summed().data
                if any_true(repeats.backend, sums != merged._values()):
                    return self._from_csr(repeats, False)
        return merged

    def _csr_with_repeats(self, flipped: bool) -> Csr:
        """`_csr` sums the repeated entries of COO, as SciPy's conversion does; this does not."""
        return self._csr(flipped)

    def _coo(self) -> Coo:
        return self._stored().triplets().transposed(self._flipped)

    def _unique(self) -> Coo:
        """Triplets without repeats, in any order."""
        return self._stored().summed().triplets().transposed(self._flipped)

    def _summed(self) -> tuple[Array, Any, bool]:
        """The data, structure and orientation of this format without repeated entries."""
        summed = self._stored().summed()
        return summed.data, summed.pattern, self._flipped

    @property
    def _by_columns(self) -> bool:
        """Whether a result with another pattern is CSC rather than CSR."""
        return self._flipped

    @classmethod
    def _on(cls, data: Array, indices: Indices, shape: tuple[int, int], flipped: bool) -> Self:
        new = object.__new__(cls)
        new._live_data, new._indices, new._shape, new._flipped = data, indices, shape, flipped
        return new

    @classmethod
    def _of(cls, backend: Backend, data: Array, structure: Any, flipped: bool) -> Self:
        """From parts that are known to be valid."""
        shape = structure.shape[::-1] if flipped else structure.shape
        return cls._on(_storable(data), Indices(structure), shape, flipped)

    @classmethod
    def _from_arrays(cls, source: RawArrays, format: str) -> Any:
        """A matrix in `format`, which keeps the caller's index arrays only if they are in it."""
        indices, flipped = Indices(None, source.index_arrays), source.format == "csc"
        new = cls._on(source.data, indices, as_2d(source.shape), flipped)
        backend = new._backend()
        with backend.scope(), np.errstate(all="ignore"):
            pattern = new._pattern_of(backend, *new._conformed_arrays(backend))
            if source.format != "ell" and pattern.entries < source.data.size:
                new._live_data = source.data[: pattern.entries]
            is_kept = format == source.format and not source.private
            new._indices = Indices.conformed(pattern.arrays) if is_kept else Indices(pattern)
            result = new._in_format(format)
            if not (is_kept or source.private):
                found, given = result._checked(), pattern.arrays
                if any(overlap(backend, a, b) for a in found.arrays for b in given):
                    copies = map(backend.copied, found.arrays)
                    result._indices = Indices(found._with_arrays(*copies))
        return result

    def _become(self, other: "SparseMatrix") -> None:
        self._live_data, self._indices = other._live_data, other._indices
        self._flipped, self._shape = other._flipped, other._shape

    def _view(self, kind: Any, transposed: bool = False) -> Any:
        """Another matrix on the same live arrays. It is 2-D."""
        shape = self._shape[::-1] if transposed else self._shape
        return kind._on(self._live_data, self._indices, shape, self._flipped != transposed)

    def _frozen(self) -> Self:
        """A matrix with the same live values, and a frozen copy of any shared indices."""
        if not self._indices.is_shared:
            return self
        with ONE_CALL:
            return self._with_data(self._live_data)

    def _with_data(self, data: Array, structure: Any = None, flipped: bool = False) -> Self:
        """A matrix of the same class with other values and, by default, the same pattern."""
        backend = self._backend()
        if structure is None and self._is_read_by_graph():
            indices = Indices.conformed([*map(backend.copied, self._conformed_arrays(backend))])
            return self._match_ndim(self._on(_storable(data), indices, self._shape, self._flipped))
        if structure is None:
            structure, flipped = self._checked(), self._flipped
        return self._match_ndim(self._of(backend, data, structure, flipped))

    def _is_read_by_graph(self) -> bool:
        """Whether a graph is being captured, whose replays may each find other indices."""
        indices = self._indices
        return indices.is_shared and indices.were_checked and self._backend().is_capturing()

    def _match_ndim(self, result: Any) -> Any:
        """A result of this matrix's shape, made 1-D if this is."""
        return result._as_vector() if self._is_vector else result

    def _as_vector(self) -> Any:
        """A new matrix with one row or one column, as a 1-D array."""
        if self.format == "coo" and self._shape[0] == 1:
            vector = self._view(class_for("coo", False))
        else:
            vector = from_coo(self._coo().transposed(self._shape[0] != 1), False)
        vector._is_vector = True
        return vector

    def _unaliased(self, array: Array) -> Array:
        """The array, or a copy if it is this matrix's values, or would keep more of it alive."""
        backend = self._backend()
        if array is self._live_data or (
            array.base is not None
            and any(overlap(backend, array, a) for a in (self._live_data, *self._checked().arrays))
        ):
            return backend.copied(array)
        return array

    def _from_csr(self, result: Csr, flipped: bool) -> Any:
        """A new CSR matrix, or if `flipped` a CSC one, that no edit of this one can reach."""
        backend, data, pattern = result
        if pattern is not self._indices.pattern:
            arrays = [self._unaliased(array) for array in pattern.arrays]
            if any(new is not old for new, old in zip(arrays, pattern.arrays)):
                pattern = pattern._with_arrays(*arrays)
        return from_csr(Csr(backend, self._unaliased(data), pattern), flipped, self._is_matrix)

    def _from_coo(self, result: Coo, share_data: bool = False) -> Any:
        data = result.data if share_data else self._unaliased(result.data)
        row, col = self._unaliased(result.row), self._unaliased(result.col)
        return from_coo(result._replace(data=data, row=row, col=col), self._is_matrix)

    def _in_format(self, format: str) -> Any:
        if format == self.format and not (format == "ell" and self._flipped):
            return self
        unsupported.check_format(format, FORMATS)
        if self._is_vector:
            raise ValueError(f"a 1-D array is always COO; for {format}, use A.reshape(1, -1) first")
        if format == "coo":
            if self.format == "csr":
                self._checked().is_canonical(self._backend())  # so that the result knows
            return self._from_coo(self._coo(), share_data=True)
        if format != "ell":
            return self._from_csr(self._csr(format == "csc"), format == "csc")
        kind = class_for("ell", self._is_matrix)
        return kind._of(self._backend(), *ell_parts(self._csr()), False)

    def _to_backend(self, backend: Backend) -> Self:
        if backend.on_gpu == self._backend().on_gpu:
            return self
        structure = self._checked()
        given = self._values(), *structure.arrays
        data, *arrays = (to_backend(backend, "data", array) for array in given)
        structure = structure._with_arrays(*arrays)
        return self._match_ndim(self._of(backend, data, structure, self._flipped))

    def _conformed_arrays(self, backend: Backend) -> tuple[Array, ...]:
        """Arrays that need converting stay the live ones, and are converted at each use."""
        indices = self._indices
        if indices.are_conformed:
            return indices.live
        check_values("data", self.dtype)
        arrays = tuple(self._conform(backend, *indices.live))
        indices.are_conformed = all(map(operator.is_, arrays, indices.live))
        return arrays

    def _checked(self) -> Any:
        """The pattern as it is now. With live index arrays this synchronizes, and may raise."""
        indices = self._indices
        if not indices.live or indices in ONE_CALL.compared:
            return indices.pattern
        backend, pattern = self._backend(), indices.pattern
        with backend.scope():
            live = self._conformed_arrays(backend)
            if pattern is None or not starts_with(backend, live, pattern.arrays):
                # The copies are checked, so not even a write from another stream gets past.
                pattern = self._pattern_of(backend, *map(backend.copied, live))
                indices.pattern, indices.were_checked = pattern, True
                indices.drop_private()
        if ONE_CALL.depth:
            ONE_CALL.compared.append(indices)
        return pattern

    def _assign_indices(self, name: str, position: int, value: Any) -> None:
        backend, (found, array) = self._backend(), locate_writable(name, value)
        if backend.on_gpu and not found.on_gpu:
            with backend.scope():
                array = to_backend(backend, name, array)
        arrays = list(self._indices.for_caller(backend))
        arrays[position] = array
        self._indices = Indices(None, arrays, True)

    @property
    def data(self) -> Array:
        """The live values. Edit them in place, or assign another array."""
        return self._live_data

    @data.setter
    def data(self, value: Any) -> None:
        backend, (found, array) = self._backend(), locate_writable("data", value)
        if backend.on_gpu and not is_gpu_array(array):
            with backend.scope():
                found, array = backend, to_backend(backend, "data", array)
        check_values("data", array.dtype)
        if found is not backend or array.shape != self._live_data.shape:
            arrays = self._indices.for_caller(backend)
            self._indices = Indices(None, arrays, self._indices.is_shared)
        self._live_data = array

    @property
    def dtype(self) -> np.dtype:
        """The dtype of the values."""
        return self._live_data.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and the columns; one length for a 1-D array."""
        return self._shape[1:] if self._is_vector else self._shape

    @property
    def nnz(self) -> int:
        """The number of stored entries, explicit zeros included."""
        indices = self._indices
        if not (indices.is_shared and indices.were_checked) or indices in ONE_CALL.compared:
            return self._checked().entries
        if self.format == "coo":
            return self._live_data.size
        with self._backend().scope():
            return int(indices.live[1][-1])

    def _backend(self) -> Backend:
        return locate("data", self._live_data)[0]

    def _readable_data(self) -> Array:
        """Only a host array may need converting; a GPU array was checked when it was assigned."""
        data = self._live_data
        return readable(self._backend(), data) if isinstance(data, np.ndarray) else data

    def _values(self) -> Array:
        """`.data` as a kernel can read it, without any spare items at its end."""
        data = self._readable_data()
        entries = data.size if self._is_read_by_graph() else self._checked().entries
        return data if data.size == entries else data[:entries]

    def _contiguous_data(self) -> Array:
        """`.data` may be any view, and must stay that view, so a kernel may need a copy."""
        data = self._readable_data()
        return data if data.flags.c_contiguous else data.copy(order="C")

    def _launch(self, executor: Executor, update: Update) -> Launched:
        update = update.transposed() if self._flipped else update
        indices, data = self._indices, self._live_data
        data = data if executor.on_gpu and data.flags.c_contiguous else self._contiguous_data()
        if indices.is_shared and data.size and update.x.size and update.x.dtype.kind in "fc":
            arrays = self._conformed_arrays(executor)
            if not indices.were_checked:  # so that bad assigned indices raise, and do not give NaN
                with executor.scope():
                    self._pattern_of(executor, *arrays)
                indices.were_checked = True
            return self._launch_live(executor, update, data, *arrays)
        made = self._checked().multiply(executor, data, update)
        return made if data is self._live_data and not indices.is_shared else None

    def _replaceable(self) -> tuple[Any, Any]:
        return self._checked(), self._live_data

    def _as_diagonal(self) -> Array | None:
        if self.nnz > self._shape[0]:
            return None
        if self.format in ("csr", "csc") and self._checked().is_diagonal(self._backend()):
            return self._values()
        triplets = self._coo()
        return None if any_true(triplets.backend, triplets.row != triplets.col) else self.diagonal()

    def _storage(self) -> dict[str, Array]:
        names = ("A.row", "A.col") if self.format == "coo" else ("A.indices", "A.indptr")
        return {"A.data": self._live_data, **dict(zip(names, self._indices.arrays))}

    def __repr__(self) -> str:
        return (
            f"<rocmini {type(self).__name__}, {'×'.join(map(str, self.shape))} {self.dtype}, "
            f"{self.nnz} stored entries, on the {self.device.upper()}>"
        )


def _storable(data: Array) -> Array:
    if data.dtype == np.float16:  # which NumPy makes of small integers
        data = data.astype(np.float32)
    check_values("the result", data.dtype)
    return data


def from_csr(result: Csr, flipped: bool, is_matrix: bool) -> Any:
    return class_for("csc" if flipped else "csr", is_matrix)._of(*result, flipped)


def from_coo(result: Coo, is_matrix: bool) -> Any:
    backend, data, row, col, shape, canonical = result
    pattern = CooPattern(row, col, shape, canonical)
    return class_for("coo", is_matrix)._of(backend, data, pattern, False)


def ell_parts(matrix: Csr) -> tuple[Array, EllPattern]:
    pattern = matrix.pattern
    known = RowStats(pattern.entries, pattern.longest(matrix.backend))
    data, indices = to_ell(
        matrix.backend, matrix.data, pattern.indices, pattern.indptr, known=known
    )
    return data, EllPattern(indices, matrix.shape[1])
