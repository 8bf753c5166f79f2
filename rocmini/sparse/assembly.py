"""Turns whatever a constructor is given into CSR arrays in one place."""

import sys
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..runtime.arrays import readable
from ..runtime.dispatch import default_place, is_gpu_array, locate
from ..runtime.executor import Array, Executor, Place
from ..runtime.integers import as_integers
from .arguments import INT64, check_dimensions, check_values, index_array, index_dtype, survey
from .pattern import expanded, is_canonical, row_pointers
from .products import CsrStructure, Update


class CsrArrays(NamedTuple):
    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]


def checked_shape(shape: Any) -> tuple[int, int]:
    lengths = as_integers("shape", shape)
    if len(lengths) != 2 or not all(0 <= length < 2**63 for length in lengths):
        raise ValueError(f"shape must be two lengths, from 0 to 2**63 - 1; got {shape!r}")
    return lengths[0], lengths[1]


def is_cupy_sparse(value: Any) -> bool:
    module = sys.modules.get("cupyx.scipy.sparse")
    return module is not None and module.issparse(value)


def destination(device: str | None, *arrays: Any) -> Place:
    """Where a new matrix goes. GPU data stays on its device unless `device="cpu"` asks."""
    on_gpu = next(filter(is_gpu_array, arrays), None)
    if on_gpu is None or device == "cpu":
        return default_place(device)
    if not default_place(device).on_gpu and device is None:
        raise TypeError("arg1 is on the GPU, but emulate() holds NumPy arrays; pass device=")
    return locate("arg1", on_gpu)[0]


def moved(place: Place, name: str, value: Any, copy: bool = False) -> Array:
    """An array in `place`, by a transfer if need be."""
    found, array = locate(name, value)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"{name} must hold numbers of at most double precision; got {array.dtype}")
    array = readable(found, array)
    if found.on_gpu == place.on_gpu:
        return place.xp.array(array) if copy else place.xp.asarray(array)
    return found.download(array) if found.on_gpu else place.upload(array)


def values_in(place: Place, value: Any, dtype: Any, copy: bool = False) -> Array:
    data = moved(place, "data", value, copy)
    dtype = data.dtype if dtype is None else np.dtype(dtype).newbyteorder("=")
    check_values("data", dtype)
    return data.astype(dtype, copy=False)


def indices_in(
    place: Place, name: str, value: Any, copy: bool = False, dimensions: int = 1
) -> Array:
    return index_array(place, "data", name, moved(place, name, value, copy), dimensions)


def assemble(arg1: Any, shape: Any, dtype: Any, copy: bool, device: str | None) -> CsrArrays:
    """The forms that SciPy's constructors take, and CuPy's matrices. The result is unchecked."""
    shape = None if shape is None else checked_shape(shape)
    if isinstance(arg1, tuple) and len(arg1) == 2 and not np.isscalar(arg1[1]):
        return _from_triplets(arg1, shape, dtype, device)
    if isinstance(arg1, tuple) and len(arg1) == 3 and not np.isscalar(arg1[0]):
        return _from_compressed(arg1, shape, dtype, copy, device)
    if isinstance(arg1, tuple):
        rows, columns = checked_shape(arg1)
        empty = np.empty(0, np.int32)
        parts = np.empty(0), empty, np.zeros(rows + 1, np.int32)
        result = _from_compressed(parts, (rows, columns), dtype, False, device)
    elif scipy.sparse.issparse(arg1):
        result = _from_scipy(arg1, dtype, device)
    elif is_cupy_sparse(arg1):
        result = _from_cupy(arg1, dtype, copy, device)
    else:
        result = _from_dense(arg1, dtype, device)
    check_same_shape(shape, result.shape)
    return result


def check_same_shape(shape: Any, found: tuple[int, int]) -> None:
    if shape is not None and checked_shape(shape) != found:
        raise ValueError(f"shape is {shape}, but arg1 has shape {found}")


def inferred_length(name: str, indices: Array) -> int:
    if indices.size == 0:
        raise ValueError(f"shape is needed, since {name} is empty")
    return max(0, int(indices.max()) + 1)


def _from_compressed(
    parts: tuple[Any, ...],
    shape: tuple[int, int] | None,
    dtype: Any,
    copy: bool,
    device: str | None,
) -> CsrArrays:
    place = destination(device, *parts)
    with place.scope():
        data = values_in(place, parts[0], dtype, copy)
        indices = indices_in(place, "indices", parts[1], copy)
        indptr = indices_in(place, "indptr", parts[2], copy)
        shape = shape or (max(0, indptr.size - 1), inferred_length("indices", indices))
    return CsrArrays(data, indices, indptr, shape)


def _from_dense(arg1: Any, dtype: Any, device: str | None) -> CsrArrays:
    found, dense = locate("arg1", arg1)
    check_dimensions("arg1", dense, 2)
    with found.scope():
        dense = values_in(found, dense, dtype)
        row, column = found.xp.nonzero(dense)
        parts = _compress(found, dense[row, column], row, column, dense.shape)
    return _from_compressed(parts[:3], parts.shape, None, False, device)


def _from_scipy(matrix: Any, dtype: Any, device: str | None) -> CsrArrays:
    check_dimensions("arg1", matrix, 2)
    if matrix.format == "coo":
        return _from_triplets((matrix.data, matrix.coords), matrix.shape, dtype, device)
    if matrix.format in ("csc", "bsr"):
        matrix.check_format(full_check=True)  # SciPy's conversions trust the structure
    csr = matrix.tocsr()
    # Copied, since SciPy sorts and prunes in place, and so that every place behaves alike.
    return _from_compressed((csr.data, csr.indices, csr.indptr), csr.shape, dtype, True, device)


def _coordinates(place: Place, name: str, value: Any) -> Array:
    """Whole numbers will do, as `numpy.loadtxt` gives them."""
    array = moved(place, name, value)
    if array.dtype.kind == "f" and bool(((array == array.round()) & (abs(array) < 2.0**53)).all()):
        array = array.astype(INT64)
    return index_array(place, "data", name, array)


def _from_cupy(matrix: Any, dtype: Any, copy: bool, device: str | None) -> CsrArrays:
    """CuPy's own conversions call the vendor's library, so only its arrays are read."""
    check_dimensions("arg1", matrix, 2)
    place, data = locate("arg1", matrix.data)
    xp, shape = place.xp, matrix.shape
    with place.scope():
        if matrix.format == "csr":
            copy = copy or not is_canonical(place, matrix.indices, matrix.indptr)
            return _from_compressed(
                (data, matrix.indices, matrix.indptr), shape, dtype, copy, device
            )
        if matrix.format == "coo":
            row, column = matrix.row, matrix.col
        elif matrix.format == "csc":
            row = matrix.indices
            column = expanded(place, matrix.indptr, row.size)
        else:  # by diagonals
            diagonal, column = xp.nonzero(data[:, : shape[1]])
            row = column - matrix.offsets[diagonal]
            inside = (row >= 0) & (row < shape[0])
            data, row, column = data[diagonal, column][inside], row[inside], column[inside]
        return _from_triplets((data, (row, column)), shape, dtype, device)


def _from_triplets(
    arg1: tuple[Any, ...], shape: tuple[int, int] | None, dtype: Any, device: str | None
) -> CsrArrays:
    if not hasattr(arg1[1], "__len__") or len(arg1[1]) != 2:
        raise ValueError("arg1 must be (data, (row, col)) or (data, indices, indptr)")
    place = destination(device, arg1[0], *arg1[1])
    xp = place.xp
    with place.scope():
        data = values_in(place, arg1[0], dtype)
        check_dimensions("data", data)
        row, column = (_coordinates(place, name, a) for name, a in zip(("row", "col"), arg1[1]))
        if len(set(sizes := (data.size, row.size, column.size))) > 1:
            raise ValueError(f"data, row and col must be equally long; got {sizes}")
        shape = shape or (inferred_length("row", row), inferred_length("col", column))
        check_range(place, "row", row, shape[0], shape)
        check_range(place, "col", column, shape[1], shape)
        if not isinstance(place, Executor):
            csr = scipy.sparse.csr_array((data, (row, column)), shape)
            index = index_dtype(max(*shape, csr.nnz))
            return CsrArrays(csr.data, csr.indices.astype(index), csr.indptr.astype(index), shape)

        if shape[0] * shape[1] < 2**63:
            order = xp.argsort(row.astype(INT64) * shape[1] + column, kind="stable")
        else:
            order = xp.lexsort(xp.stack([column, row]))
        row, column = row[order], column[order]
        is_new = xp.ones(order.size + 1, bool)
        is_new[1:-1] = (row[1:] != row[:-1]) | (column[1:] != column[:-1])
        edges = xp.flatnonzero(is_new)
        data = data[order] if edges.size > order.size else _sum_groups(place, data, order, edges)
        return _compress(place, data, row[edges[:-1]], column[edges[:-1]], shape)


def check_range(
    place: Place, name: str, indices: Array, high: int, shape: tuple[int, int], low: int = 0
) -> None:
    at = survey(place, indices.ravel(), low, high).first_outside
    if at is not None:
        position = ", ".join(map(str, np.unravel_index(at, indices.shape)))
        raise ValueError(
            f"{name}[{position}] is {int(indices.ravel()[at])}, out of range for shape {shape}"
        )


def _sum_groups(executor: Executor, data: Array, order: Array, edges: Array) -> Array:
    """Ordered sums of `data[order]` between edges: a product with a matrix of ones."""
    sums = executor.empty(edges.size - 1, data.dtype)
    groups = CsrStructure(order, edges, order.size, order.size, order.size)
    update = Update(data, sums, data.dtype.type(1), data.dtype.type(0))
    groups.multiply(executor, executor.xp.ones(order.size, bool), update)
    return sums


def _compress(place: Place, data: Array, row: Array, column: Array, shape: Any) -> CsrArrays:
    """From triplets that are sorted by row."""
    dtype, indptr = index_dtype(max(*shape, data.size)), row_pointers(place, row, shape[0])
    return CsrArrays(data, column.astype(dtype), indptr.astype(dtype), shape)
