"""Constructors, and a matrix in other formats, types, shapes and libraries."""

import math
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from rocmini.runtime.arrays import check_size, index_dtype, writable
from rocmini.runtime.declarations import I64
from rocmini.runtime.dispatch import default_backend, gpu_module
from rocmini.runtime.executor import Array, ArrayLike
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import Integers, as_integers
from rocmini.sparse._common import unsupported
from rocmini.sparse._storage.entries import Coo
from rocmini.sparse._storage.ownership import ONE_CALL

from .assembly import (
    BuildOptions,
    SparseLike,
    as_2d,
    assemble,
    checked_shape,
    destination,
    stored_dtype,
)
from .host_formats import HOST_FORMATS, HostFormat, adopted
from .matrix import SparseMatrix, capturable, class_for, from_coo, on_its_device
from .pickling import Pickling
from .snapshot import Snapshot

if TYPE_CHECKING:
    from rocmini.sparse.base import Sparse


_TRANSPOSED = {"csr": "csc", "csc": "csr", "coo": "coo", "ell": "ell"}


class Conversions(Pickling):
    def __init__(
        self,
        arg1: ArrayLike | SparseLike | tuple[Any, ...],
        shape: Integers | None = None,
        dtype: DTypeLike | None = None,
        copy: bool = False,
        *,
        device: str | None = None,
        maxprint: int | None = None,
    ) -> None:
        dtype = None if dtype is None else stored_dtype("dtype", dtype)
        # As in SciPy, triplets are cast before repeated ones are summed, and a matrix after.
        first_dtype = None if hasattr(arg1, "tocsr") else dtype
        options = BuildOptions(self.format, self._is_matrix, None, first_dtype, bool(copy), device)
        if shape is not None:
            options = options._replace(shape=checked_shape(shape, options.allows_vector))
        arg1 = arg1.tocsr() if isinstance(arg1, Snapshot) else arg1
        arg1 = arg1._held if isinstance(arg1, HostFormat) else arg1
        if isinstance(arg1, SparseMatrix):
            options.check_shape(found := arg1.shape)
            source = _from_matrix(arg1, options)
        else:
            parts, found = assemble(arg1, options)
            if isinstance(parts, Coo):
                source = from_coo(parts, False)
            else:
                source = class_for(parts.format, False)._from_arrays(parts, self.format)
        with source._backend().scope(), np.errstate(all="ignore"), ONE_CALL:
            self._become(source._in_format(self.format))
            if dtype is not None:
                self._live_data = self._live_data.astype(dtype, copy=False)
        if len(found) == 1:
            self._is_vector = True

    @on_its_device
    def asformat(self, format: str | None, copy: bool = False) -> "Self | Sparse":
        """The matrix in another format.

        A conversion synchronizes, and may sort.

        Parameters
        ----------
        format : {"csr", "csc", "coo", "ell", "lil", "dok"} or None
            None keeps this one. LIL and DOK are copies on the host.
        copy : bool
            If true, the result shares no values with this matrix.

        Returns
        -------
        sparse matrix
            This matrix itself if it has that format, unless `copy` is true. COO from CSR or CSC
            shares the values.
        """
        if format in HOST_FORMATS:
            return adopted(self.get().asformat(format))
        result = self if format is None else self._in_format(format)
        return result.copy() if copy and (result is self or format == "coo") else result

    def tocsr(self, copy: bool = False) -> Any:
        """``asformat("csr", copy)``.

        Repeated triplets are summed.
        """
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Any:
        """``asformat("csc", copy)``.

        Repeated triplets are summed.
        """
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool | None = None) -> Any:
        """``asformat("coo", copy)``.

        As in SciPy, only CSC copies its values by default.
        """
        return self.asformat("coo", self.format == "csc" if copy is None else copy)

    def toell(self, copy: bool = False) -> Any:
        """``asformat("ell", copy)``.

        Raises MemoryError, before allocating, if the padded rows would not fit.
        """
        return self.asformat("ell", copy)

    def tolil(self, copy: bool = False) -> Any:
        """``asformat("lil")``, which is a copy on the host."""
        return self.asformat("lil")

    def todok(self, copy: bool = False) -> Any:
        """``asformat("dok")``, which is a copy on the host."""
        return self.asformat("dok")

    todia, tobsr = map(unsupported.conversion, ("dia", "bsr"))

    @on_its_device
    def optimize(self) -> Snapshot:
        """A read-only copy for many products.

        It costs as much as 10 to 25 products, and synchronizes.

        Returns
        -------
        Snapshot
            It shares nothing with this matrix.

        Examples
        --------
        >>> fast = sparse.eye_array(3).optimize()
        >>> print(fast @ cp.arange(3.0))
        [0. 1. 2.]
        """
        return Snapshot(self._for_products())

    @capturable
    def copy(self) -> Self:
        """An independent copy, whose index arrays are not shared with the caller.

        It synchronizes only if this matrix's indices are shared.
        """
        return self._with_data(self._values().copy())

    @on_its_device
    def astype(
        self,
        dtype: DTypeLike,
        casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "unsafe",
        copy: bool = True,
    ) -> Self:
        """The values in another type. As in SciPy, a change also sums repeated entries.

        It synchronizes the first time that a pattern is searched for repeats.

        Parameters
        ----------
        dtype : dtype
            A dtype that a sparse matrix can store.
        casting : str
            NumPy's rule for what is allowed.
        copy : bool
            If false, a matrix that has that type already is itself the result.

        Returns
        -------
        sparse matrix
            A matrix of the same class.
        """
        dtype = stored_dtype("dtype", dtype)
        if dtype == self.dtype:
            return self.copy() if copy else self
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"cannot cast {self.dtype} to {dtype} under casting={casting!r}")
        return self._with_data(*self._with_data(self._values().astype(dtype))._summed())

    def asfptype(self) -> Self:
        """This matrix if it is floating; else a copy in the narrowest floating type that suits."""
        return self.astype(np.promote_types(self.dtype, np.float32), copy=False)

    @property
    def T(self) -> "Self | Sparse":
        """The transpose, as a view of the same live arrays."""
        if self._is_vector:
            return self
        return self._view(class_for(_TRANSPOSED[self.format], self._is_matrix), True)

    @property
    def mT(self) -> "Self | Sparse":
        """The same as `T`, but a 1-D array is refused."""
        self._need_2d("mT")
        return self.T

    def transpose(self, axes: Integers | None = None, copy: bool = False) -> "Self | Sparse":
        """The transpose.

        Parameters
        ----------
        axes : sequence of int, optional
            Only ``(1, 0)``.
        copy : bool
            If true, the result shares no values with this matrix.

        Returns
        -------
        sparse matrix
            A view of the same live arrays, unless `copy` is true.
        """
        swapped = tuple(reversed(range(len(self.shape))))
        if axes is not None and as_integers("axes", axes) != swapped:
            raise ValueError(f"axes must be None or {swapped}; got {axes!r}")
        return self.T.copy() if copy else self.T

    def _need_2d(self, name: str) -> None:
        if self._is_vector:
            raise ValueError(f"{name} needs two dimensions; A has shape {self.shape}")

    @on_its_device
    def reshape(self, *shape: Integers, order: str = "C", copy: bool = False) -> "Self | Sparse":
        """The same entries in another shape.

        It may synchronize.

        Parameters
        ----------
        *shape : int or sequence of int
            One length may be -1.
        order : {"C", "F"}
            The order in which positions are counted.
        copy : bool
            If true, the result shares no values with this matrix.

        Returns
        -------
        sparse matrix
            COO, which shares the values. If the shape stays the same, this matrix itself.
        """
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
        flat, index = old.row.astype(I64) * old.shape[1] + old.col, index_dtype(max(new))
        row, col = (flat // max(columns, 1)).astype(index), (flat % max(columns, 1)).astype(index)
        triplets = old._replace(row=row, col=col, shape=(rows, columns)).transposed(order == "F")
        result = self._from_coo(triplets, share_data=not copy)
        return result._as_vector() if len(new) == 1 else result

    @on_its_device
    def toarray(self, order: str | None = None, out: Array | None = None) -> Array:
        """The dense array, with repeated entries summed.

        It may synchronize to find repeated entries.

        Parameters
        ----------
        order : {"C", "F"}, optional
            The default is "F" for CSC, and else "C".
        out : array, optional
            Receives the result. It must not overlap the matrix's arrays.

        Returns
        -------
        array
            `out`, or a new array on the matrix's device.
        """
        backend = self._backend()
        if out is None:
            order = order or ("F" if self.format == "csc" else "C")
            if order not in ("C", "F", "c", "f"):
                raise ValueError(f"order must be 'C' or 'F'; got {order!r}")
            check_size("the dense array", self.shape)
            out = backend.xp.zeros(self.shape, self.dtype, order=order.upper())
        else:
            writable(backend, "A", "out", out, **self._storage())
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

    @on_its_device
    def _on_host(self) -> Any:
        return self._as_peer(scipy.sparse, False)

    @on_its_device
    def get(self, stream: Any = None) -> Any:
        """A copy on the host.

        It synchronizes.

        Parameters
        ----------
        stream : cupy.cuda.Stream, optional
            The copy follows the work on this stream, and on the current one.

        Returns
        -------
        scipy.sparse matrix
            The class of the same name, or CSR for ELL.
        """
        if stream is not None:
            stream.synchronize()
        if self.format == "ell":
            return self.tocsr().get()
        on_host = self._to_backend(default_backend("cpu"))
        return on_host._as_peer(scipy.sparse, self._is_matrix, copy=on_host is self)

    def to_cupy(self) -> Any:
        """The matrix in CuPy's own class.

        Integer values need ``astype`` first. It synchronizes.

        Returns
        -------
        cupyx.scipy.sparse matrix
            CSR or CSC with sorted, unique indices shares its memory; any other is a copy.
        """
        if self.dtype.kind in "iu":
            raise TypeError(f"CuPy's matrices cannot hold {self.dtype}; use astype(float) first")
        self._need_2d("to_cupy")
        backend = destination("gpu", self._live_data)
        if not backend.on_gpu:
            raise RuntimeError("to_cupy() is not available inside emulate()")
        with backend.scope(), ONE_CALL:
            matrix = self._to_backend(backend)
            matrix = matrix.tocsr() if self.format == "ell" else matrix
            peer = gpu_module().peer("sparse")
            # CuPy sorts in place, which would reorder the values of others that share them.
            if self.format == "coo" or not matrix._checked().is_canonical(backend):
                return matrix._as_peer(peer, self._is_matrix, copy=True)
            kind = getattr(peer, f"{matrix.format}_{'matrix' if self._is_matrix else 'array'}")
            indices, indptr = matrix._indices.share(backend)
            data = backend.xp.ascontiguousarray(matrix._values())
            return kind((data, indices[: data.size], indptr), shape=self.shape)


def _from_matrix(matrix: SparseMatrix, options: BuildOptions) -> Any:
    """A 2-D matrix on the requested device, which edits of `matrix`'s indices do not affect."""
    backend = destination(options.device, matrix._live_data)
    with backend.scope(), ONE_CALL:
        source = matrix._to_backend(backend)
        data = source._values().copy() if options.copy and source is matrix else source._values()
        return type(matrix)._of(backend, data, source._checked(), source._flipped)


def _with_unknown_length(shape: Any, old: tuple[int, ...]) -> tuple[int, ...]:
    lengths, size = as_integers("shape", shape), math.prod(old)
    known = math.prod(length for length in lengths if length >= 0)
    if sum(length < 0 for length in lengths) > 1:
        raise ValueError(f"shape may have only one unknown length; got {lengths}")
    new = tuple(size // known if length < 0 and known else length for length in lengths)
    if math.prod(new) != size or min(new, default=0) < 0:
        raise ValueError(f"cannot reshape an array of shape {old} into shape {lengths}")
    return new
