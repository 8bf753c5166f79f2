"""Parses whatever a constructor is given, and moves its arrays to one backend."""

import sys
from typing import Any, NamedTuple, Protocol

import numpy as np

from rocmini.primitives.reductions import any_true, min_max
from rocmini.runtime.arrays import index_dtype, is_aligned, readable
from rocmini.runtime.declarations import I32, I64
from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.executor import Array, Backend
from rocmini.runtime.integers import as_integers
from rocmini.runtime.locating import (
    is_borrowed,
    is_cupy,
    is_gpu_array,
    is_scipy_sparse,
    locate,
    with_numbers,
)
from rocmini.sparse._common.arguments import check_values, index_array, survey
from rocmini.sparse._common.row_lengths import survey_csr
from rocmini.sparse._storage.entries import Coo


class SparseLike(Protocol):
    """A sparse matrix of SciPy, CuPy or rocmini."""

    def tocsr(self) -> Any: ...


class RawArrays(NamedTuple):
    """The arrays of a format, as the caller gave them."""

    format: str
    data: Array
    index_arrays: tuple[Array, ...]
    shape: tuple[int, ...]
    private: bool  # the caller holds none of the index arrays


class BuildOptions(NamedTuple):
    """A constructor's class, and its arguments after the first."""

    format: str
    is_matrix: bool
    shape: tuple[int, ...] | None
    dtype: np.dtype | None
    copy: bool
    device: str | None

    @property
    def allows_vector(self) -> bool:
        return self.format == "coo" and not self.is_matrix

    def check_shape(self, found: tuple[int, ...]) -> None:
        if len(found) != 2 and not (len(found) == 1 and self.allows_vector):
            advice = "; only coo_array may be 1-D, so reshape it" if len(found) == 1 else ""
            raise ValueError(f"arg1 must be 2-D; got shape {found}{advice}")
        if self.shape is not None and self.shape != found:
            raise ValueError(f"shape is {self.shape}, but arg1 has shape {found}")


def checked_shape(shape: Any, allow_vector: bool = False) -> tuple[int, ...]:
    lengths = as_integers("shape", shape)
    if len(lengths) not in (2 - allow_vector, 2) or not all(0 <= n < 2**63 for n in lengths):
        raise ValueError(f"shape must be two lengths, from 0 to 2**63 - 1; got {shape!r}")
    return lengths


def broadcasts_to(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(target))
    return len(shape) <= len(target) and all(length in (1, full) for length, full in pairs)


def as_2d(shape: tuple[int, ...]) -> tuple[int, int]:
    """A vector is stored as one row."""
    return (shape[0], shape[1]) if len(shape) == 2 else (1, shape[0])


def stored_dtype(name: str, dtype: Any) -> np.dtype:
    dtype = np.dtype(dtype).newbyteorder("=")
    try:
        check_values(name, dtype)
    except TypeError as error:
        raise ValueError(str(error)) from None  # as in SciPy's constructors
    return dtype


def is_cupy_sparse(value: Any) -> bool:
    module = sys.modules.get("cupyx.scipy.sparse")
    return module is not None and module.issparse(value)


def destination(device: str | None, *arrays: Any) -> Backend:
    """The backend of a new matrix. GPU data stays on its device unless `device` is "cpu"."""
    on_gpu = next(filter(is_gpu_array, arrays), None)
    if on_gpu is None or device == "cpu":
        return default_backend(device)
    if not default_backend(device).on_gpu and device is None:
        raise TypeError("arg1 is on the GPU, but emulate() holds NumPy arrays; pass device=")
    return locate("arg1", on_gpu)[0]


def locate_writable(name: str, value: Any) -> tuple[Backend, Array]:
    """A matrix writes its arrays, so one that is misaligned or another library's is copied."""
    found, array = locate(name, value)
    if not is_borrowed(value) and (not found.on_gpu or is_aligned(found, array)):
        return found, array
    with found.scope():
        return found, readable(found, array).copy()


def to_backend(backend: Backend, name: str, value: Any, copy: bool = False) -> Array:
    """An array on `backend`, by a transfer if need be."""
    found, array = locate(name, value)
    array, copy = with_numbers(array), copy or is_borrowed(value)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise ValueError(f"{name} must hold numbers of at most double precision; got {array.dtype}")
    if found is backend and not copy and array.dtype.isnative and is_aligned(backend, array):
        return array
    with found.scope():
        array = readable(found, array)
        if found.on_gpu and not backend.on_gpu:
            return found.download(array)
    if found.on_gpu == backend.on_gpu:
        return backend.xp.array(array) if copy else backend.xp.asarray(array)
    return backend.upload(array)


def values_in(backend: Backend, value: Any, dtype: np.dtype | None, copy: bool = False) -> Array:
    data = locate("data", value)[1]
    if isinstance(value, list | tuple) and dtype is not None and dtype.kind in "iu":
        # NumPy alone reads [2**63 + 1, 1] as float64, which loses digits.
        data = np.array(value, dtype) if data.dtype.kind == "f" else data
    data = to_backend(backend, "data", data, copy or is_borrowed(value))
    return data.astype(stored_dtype("data", data.dtype) if dtype is None else dtype, copy=False)


def inferred_length(name: str, indices: Array) -> int:
    if indices.size == 0:
        raise ValueError(f"shape is needed, since {name} is empty")
    return max(0, min_max(locate(name, indices)[0], indices)[1] + 1)


def check_range(
    backend: Backend, name: str, indices: Array, high: int, shape: tuple[int, ...], low: int = 0
) -> None:
    at = survey(backend, indices.ravel(), low, high).first_outside
    if at is not None:
        position = ", ".join(map(str, np.unravel_index(at, indices.shape)))
        raise ValueError(
            f"{name}[{position}] is {int(indices.ravel()[at])}, out of range for shape {shape}"
        )


def assemble(arg1: Any, options: BuildOptions) -> tuple[RawArrays | Coo, tuple[int, ...]]:
    """The arrays and the shape of what SciPy's constructors take, a CuPy matrix or ELL arrays."""
    source: RawArrays | Coo
    if is_scipy_sparse(arg1):
        options.check_shape(arg1.shape)
        return _from_scipy(arg1, options._replace(shape=arg1.shape, copy=True)), arg1.shape
    if is_cupy_sparse(arg1):
        options.check_shape(arg1.shape)
        return _from_cupy(arg1, options._replace(shape=arg1.shape)), arg1.shape
    if not isinstance(arg1, tuple):
        return _from_dense(arg1, options)
    if all(np.isscalar(item) or getattr(item, "ndim", 1) == 0 for item in arg1):
        options.check_shape(shape := checked_shape(arg1, options.allows_vector))
        backend = default_backend(options.device)
        indices = [backend.empty(0, index_dtype(max(shape))) for _ in range(2)]
        data = backend.empty(0, np.dtype(options.dtype))
        return Coo(backend, data, indices[0], indices[1], as_2d(shape), True), shape
    if len(arg1) == 3 and options.format != "coo":
        source = _from_compressed("csc" if options.format == "csc" else "csr", arg1, options)
    elif options.format == "ell" and len(arg1) == 2 and _is_table(arg1[0]):
        source = _from_tables(arg1, options)
    elif len(arg1) == 2 and hasattr(arg1[1], "__len__"):
        source = _from_triplets(arg1[0], arg1[1], options)
    elif options.format == "coo":
        raise TypeError("a tuple arg1 must be a shape or (data, (row, col))")
    else:
        raise ValueError("arg1 must be a shape, (data, (row, col)) or (data, indices, indptr)")
    return source, source.shape


def _is_table(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return len(data) > 0 and hasattr(data[0], "__len__")
    return getattr(data, "ndim", 0) == 2


def _is_private(backend: Backend, is_copied: bool, *given: Any) -> bool:
    def may_be_kept(value: Any) -> bool:
        is_here = is_cupy(value) if backend.on_gpu else isinstance(value, np.ndarray)
        return is_here and value.dtype in (I32, I64)

    return is_copied or not any(map(may_be_kept, given))


def _indices_in(backend: Backend, name: str, value: Any, copy: bool, dimensions: int = 1) -> Array:
    """Floats with integer values are accepted, since `numpy.loadtxt` gives those."""
    array = to_backend(backend, name, value, copy)
    if array.dtype.kind == "f" and not any_true(
        backend, (array != array.round()) | (abs(array) >= 2.0**53)
    ):
        array = array.astype(I64)
    return index_array(backend, "data", name, array, dimensions)


def _from_compressed(format: str, parts: tuple[Any, ...], options: BuildOptions) -> RawArrays:
    backend, shape = destination(options.device, *parts), options.shape
    with backend.scope():
        data = values_in(backend, parts[0], options.dtype, options.copy)
        indices = _indices_in(backend, "indices", parts[1], options.copy)
        indptr = _indices_in(backend, "indptr", parts[2], options.copy)
        if shape is None:
            shape = max(0, indptr.size - 1), inferred_length("indices", indices)
            shape = shape[::-1] if format == "csc" else shape
    private = _is_private(backend, options.copy, *parts[1:])
    return RawArrays(format, data, (indices, indptr), shape, private)


def _from_tables(parts: tuple[Any, ...], options: BuildOptions) -> RawArrays:
    backend = destination(options.device, *parts)
    with backend.scope():
        data = values_in(backend, parts[0], options.dtype, options.copy)
        indices = _indices_in(backend, "indices", parts[1], options.copy, dimensions=2)
        shape = options.shape or (indices.shape[1], inferred_length("indices", indices))
    return RawArrays("ell", data, (indices,), shape, _is_private(backend, options.copy, parts[1]))


def _from_triplets(data: Any, coords: Any, options: BuildOptions) -> RawArrays:
    dimensions = len(options.shape) if options.shape else len(coords)
    if len(coords) != dimensions or dimensions not in (2 - options.allows_vector, 2):
        raise ValueError(
            f"arg1 must be (data, (row, col)), with an index array for each of two dimensions; "
            f"got {len(coords)} of them"
        )
    coords, names = tuple(coords), ("row", "col")[-dimensions:]
    backend = destination(options.device, data, *coords)
    copy = options.copy and options.format == "coo"  # a conversion copies what it keeps
    with backend.scope():
        data = values_in(backend, data, options.dtype, copy)
        arrays = [_indices_in(backend, name, array, copy) for name, array in zip(names, coords)]
        shape = options.shape or tuple(map(inferred_length, names, arrays))
        if dimensions == 1:
            arrays.insert(0, backend.xp.zeros_like(arrays[0]))
    return RawArrays("coo", data, tuple(arrays), shape, _is_private(backend, copy, *coords))


def _from_dense(arg1: Any, options: BuildOptions) -> tuple[Coo, tuple[int, ...]]:
    found, dense = locate("arg1", arg1)
    backend, xp = destination(options.device, dense), found.xp
    with found.scope():
        dense = to_backend(found, "arg1", dense)
        shape = as_2d(dense.shape or (1,)) if options.is_matrix and dense.ndim < 2 else dense.shape
        options.check_shape(shape)
        dense = dense.reshape(as_2d(shape))
        row, col = xp.nonzero(dense)
        data, index = dense[row, col], index_dtype(max(shape))
        row, col = row.astype(index), col.astype(index)
    with backend.scope():
        data = values_in(backend, data, options.dtype)
        row, col = to_backend(backend, "row", row), to_backend(backend, "col", col)
    return Coo(backend, data, row, col, as_2d(shape), True), shape


def _from_scipy(matrix: Any, options: BuildOptions) -> RawArrays:
    """Always copies, since SciPy sorts and prunes in place, and so that backends behave alike."""
    if matrix.dtype == np.float16 and options.dtype is None:  # SciPy can hold it, but not use it
        options = options._replace(dtype=np.dtype(np.float32))
    if matrix.format == "coo":
        return _from_triplets(matrix.data, matrix.coords, options)
    if matrix.format == "bsr":
        matrix.check_format(full_check=True)  # SciPy's conversions trust the structure
    if matrix.ndim == 1:
        return _from_scipy(matrix.tocoo(), options)
    if matrix.format not in ("csr", "csc"):
        matrix = (matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix).tocsr()
    return _from_compressed(matrix.format, (matrix.data, matrix.indices, matrix.indptr), options)


def _from_cupy(matrix: Any, options: BuildOptions) -> RawArrays:
    """CuPy's own conversions call the vendor's library, so only its arrays are read.

    CuPy also sorts in place, so only a canonical matrix is shared.
    """
    backend, data = locate("arg1", matrix.data)
    with backend.scope():
        if matrix.format in ("csr", "csc"):
            copy = (
                options.copy
                or not survey_csr(backend, matrix.indices, matrix.indptr)[1].are_canonical
            )
            parts = data, matrix.indices, matrix.indptr
            return _from_compressed(matrix.format, parts, options._replace(copy=copy))
        if matrix.format == "coo":
            return _from_triplets(data, (matrix.row, matrix.col), options._replace(copy=True))
        rows, columns = matrix.shape
        diagonal, col = backend.xp.nonzero(data[:, :columns])
        row = col - matrix.offsets[diagonal]
        inside = (row >= 0) & (row < rows)
        return _from_triplets(data[diagonal, col][inside], (row[inside], col[inside]), options)
