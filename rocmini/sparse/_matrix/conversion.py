"""Constructors, and a matrix in other formats, types, shapes and libraries."""

import math
from typing import Any, Self

import numpy as np
import scipy.sparse

from rocmini.runtime.arrays import writable
from rocmini.runtime.dispatch import default_place, gpu_module
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import as_integers
from rocmini.sparse._primitives.arguments import INT64, index_dtype
from rocmini.sparse._spmv.operator import NativeOperator
from rocmini.sparse._storage.entries import Coo

from . import lacking
from .assembly import Request, as_2d, assemble, checked_shape, destination, stored_dtype
from .matrix import SparseMatrix, class_for, from_coo, in_its_place
from .snapshot import Snapshot

_TRANSPOSED = {"csr": "csc", "csc": "csr", "coo": "coo", "ell": "ell"}


class Conversions(SparseMatrix):
    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: Any = None,
        copy: bool = False,
        *,
        device: str | None = None,
        maxprint: int | None = None,
    ) -> None:
        """A matrix on the GPU if there is one; `device="cpu"` or `"gpu"` overrides that.

        `arg1` is a dense array, a SciPy, CuPy or rocmini matrix, a shape, `(data, (row, col))`, or
        the format's own arrays. `maxprint` is ignored, since printing shows no entries.
        """
        dtype = None if dtype is None else stored_dtype("dtype", dtype)
        # As in SciPy, triplets are cast before repeated ones are summed, and a matrix after.
        first_dtype = None if hasattr(arg1, "tocsr") else dtype
        request = Request(self.format, self._is_matrix, None, first_dtype, bool(copy), device)
        if shape is not None:
            request = request._replace(shape=checked_shape(shape, request.allows_vector))
        arg1 = arg1.tocsr() if isinstance(arg1, Snapshot) else arg1
        if isinstance(arg1, SparseMatrix):
            request.check_shape(shape := arg1.shape)
            source = _taken_from(arg1, request)
        else:
            parts, shape = assemble(arg1, request)
            if isinstance(parts, Coo):
                source = from_coo(parts, False)
            else:
                source = class_for(parts.format, False)._adopting(parts)
        with source._place().scope(), np.errstate(all="ignore"):
            self._become(source._in_format(self.format))
            self._data = self._data if dtype is None else self._data.astype(dtype, copy=False)
        if len(shape) == 1:
            self._is_vector = True

    @in_its_place
    def asformat(self, format: str | None, copy: bool = False) -> Any:
        result = self if format is None else self._in_format(format)
        return result.copy() if copy and (result is self or format == "coo") else result

    def tocsr(self, copy: bool = False) -> Any:
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Any:
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool | None = None) -> Any:
        """As in SciPy, only CSC copies its values by default."""
        return self.asformat("coo", self.format == "csc" if copy is None else copy)

    def toell(self, copy: bool = False) -> Any:
        """Raises MemoryError, before allocating, if the padded rows would not fit."""
        return self.asformat("ell", copy)

    tolil, todok, todia, tobsr = map(lacking.conversion, ("lil", "dok", "dia", "bsr"))

    @in_its_place
    def optimize(self) -> NativeOperator:
        """A read-only copy for products."""
        return Snapshot(self.tocsr())

    @in_its_place
    def copy(self) -> Self:
        return self._with_data(self._values().copy())

    @in_its_place
    def astype(self, dtype: Any, casting: Any = "unsafe", copy: bool = True) -> Self:
        """As in SciPy, a change of dtype also sums repeated entries."""
        dtype = stored_dtype("dtype", dtype)
        if dtype == self.dtype:
            return self.copy() if copy else self
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"cannot cast {self.dtype} to {dtype} under casting={casting!r}")
        return self._with_data(*self._with_data(self._values().astype(dtype))._summed())

    def asfptype(self) -> Self:
        return self.astype(np.promote_types(self.dtype, np.float32), copy=False)

    @property
    def T(self) -> Any:
        """A view of the same live arrays."""
        if self._is_vector:
            return self
        return self._view(class_for(_TRANSPOSED[self.format], self._is_matrix), True)

    @property
    def mT(self) -> Any:
        self._need_2d("mT")
        return self.T

    def transpose(self, axes: Any = None, copy: bool = False) -> Any:
        swapped = tuple(reversed(range(len(self.shape))))
        if axes is not None and as_integers("axes", axes) != swapped:
            raise ValueError(f"axes must be None or {swapped}; got {axes!r}")
        return self.T.copy() if copy else self.T

    def _need_2d(self, name: str) -> None:
        if self._is_vector:
            raise ValueError(f"{name} needs two dimensions; A has shape {self.shape}")

    @in_its_place
    def reshape(self, *shape: Any, order: str = "C", copy: bool = False) -> Any:
        """A COO matrix, unless the shape stays the same."""
        new = _with_unknown_length(shape[0] if len(shape) == 1 else shape, self.shape)
        new = checked_shape(new, allow_vector=not self._is_matrix)
        if new == self.shape:
            return self.copy() if copy else self
        if order not in ("C", "F"):
            raise ValueError(f"order must be 'C' or 'F'; got {order!r}")
        if math.prod(new) > 2**63:
            raise ValueError(f"shape {self.shape} has too many positions to number in 64 bits")
        old = self._coo().transposed(order == "F")
        rows, columns = as_2d(new)[::-1] if order == "F" else as_2d(new)
        flat, index = old.row.astype(INT64) * old.shape[1] + old.col, index_dtype(max(new))
        row, col = (flat // max(columns, 1)).astype(index), (flat % max(columns, 1)).astype(index)
        triplets = old._replace(row=row, col=col, shape=(rows, columns)).transposed(order == "F")
        result = self._from_coo(triplets, share_data=not copy)
        return result._as_vector() if len(new) == 1 else result

    @in_its_place
    def toarray(self, order: str | None = None, out: Array | None = None) -> Array:
        """The dense array, in the same place as the matrix."""
        place = self._place()
        if out is None:
            order = order or ("F" if self.format == "csc" else "C")
            if order not in ("C", "F", "c", "f"):
                raise ValueError(f"order must be 'C' or 'F'; got {order!r}")
            out = place.xp.zeros(self.shape, self.dtype, order=order.upper())
        else:
            writable(place, "A", "out", out, **self._storage())
            if order is not None:
                raise ValueError("order cannot be given together with out")
            if (out.shape, out.dtype) != (self.shape, self.dtype):
                raise ValueError(
                    f"out must be {self.dtype} of shape {self.shape}; "
                    f"got {out.dtype} of shape {out.shape}"
                )
            out.fill(0)
        _, data, row, col, _, _ = self._unique()
        if data.size:
            out[col if self._is_vector else (row, col)] = data
        return out

    todense = toarray

    def _as_peer(self, library: Any, is_matrix: bool, **options: Any) -> Any:
        """A CSR, CSC or COO matrix of SciPy or CuPy, on arrays that it may keep."""
        kind = getattr(library, f"{self.format}_{'matrix' if is_matrix else 'array'}")
        data, arrays = self._values(), self._checked().arrays
        if self.format != "coo":
            return kind((data, *arrays), shape=self.shape, **options)
        coords = arrays[::-1] if self._flipped else arrays
        return kind((data, coords[self._is_vector :]), shape=self.shape, **options)

    def _on_host(self) -> Any:
        return self._as_peer(scipy.sparse, False)

    @in_its_place
    def get(self, stream: None = None) -> Any:
        """A copy as the SciPy matrix of the same format; CSR for ELL."""
        if self.format == "ell":
            return self.tocsr().get()
        on_host = self._in_place(default_place("cpu"))
        return on_host._as_peer(scipy.sparse, self._is_matrix, copy=on_host is self)

    def to_cupy(self) -> Any:
        """The `cupyx.scipy.sparse` matrix. Canonical CSR and CSC matrices share their memory."""
        if self.dtype.kind in "iu":
            raise TypeError(f"CuPy's matrices cannot hold {self.dtype}; use astype(float) first")
        self._need_2d("to_cupy")
        place = destination("gpu", self._data)
        if not place.on_gpu:
            raise RuntimeError("to_cupy() is not available inside emulate()")
        with place.scope():
            matrix = self._in_place(place)
            matrix = matrix.tocsr() if self.format == "ell" else matrix
            peer = gpu_module().peer("sparse")
            # CuPy sorts in place, which would change shared structure behind our back.
            if self.format == "coo" or not matrix._checked().is_canonical(place):
                return matrix._as_peer(peer, self._is_matrix, copy=True)
            kind = getattr(peer, f"{matrix.format}_{'matrix' if self._is_matrix else 'array'}")
            indices, indptr = matrix._index_arrays()
            data = place.xp.ascontiguousarray(matrix._values())
            return kind((data, indices[: data.size], indptr), shape=self.shape)


def _taken_from(matrix: SparseMatrix, request: Request) -> Any:
    """A 2-D matrix where a constructor wants it, whose index arrays no edit of `matrix` reaches."""
    place = destination(request.device, matrix._data)
    with place.scope():
        moved = matrix._in_place(place)
        data = moved._values().copy() if request.copy and moved is matrix else moved._values()
        return type(matrix)._of(place, data, moved._checked(), moved._flipped)


def _with_unknown_length(shape: Any, old: tuple[int, ...]) -> tuple[int, ...]:
    lengths, size = as_integers("shape", shape), math.prod(old)
    known = math.prod(length for length in lengths if length >= 0)
    if sum(length < 0 for length in lengths) > 1:
        raise ValueError(f"shape may have only one unknown length; got {lengths}")
    new = tuple(size // known if length < 0 and known else length for length in lengths)
    if math.prod(new) != size or min(new, default=0) < 0:
        raise ValueError(f"cannot reshape an array of shape {old} into shape {lengths}")
    return new
