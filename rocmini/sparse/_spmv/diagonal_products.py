"""Products with a matrix that is stored by diagonals, as CuPy's DIA is. They keep no table."""

import functools

import numpy as np

from rocmini.runtime.declarations import I64, U64, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

from .update import Variant

_THREADS = 256
_DIAGONALS = Struct.of(
    "Diagonals",
    count=I64,
    length=U64,
    inputs=U64,
    outputs=I64,
    width=I64,
    x_stride=I64,
    x_column_stride=I64,
    is_transposed=I64,
)


@functools.cache
def plan_diagonals(value: np.dtype, dtype: np.dtype, index: np.dtype) -> Kernel:
    return Kernel.of(
        f"dia_product_{dtype.name}",
        "sparse/_spmv/kernels/dia_product.cu",
        threads=_THREADS,
        declares=(_DIAGONALS,),
        Index=index,
        **Variant(value, dtype).constants(),
    )


@functools.lru_cache(256)
def _described(*numbers: int) -> np.void:
    return _DIAGONALS.pack(**dict(zip(_DIAGONALS.dtype.names or (), numbers)))


def multiply_diagonals(
    executor: Executor, data: Array, offsets: Array, x: Array, outputs: int, is_transposed: bool
) -> Array:
    """In x's type and in Fortran order. `data` and `offsets` are contiguous, and none is empty."""
    width, size = x.size // len(x), x.itemsize
    y = executor.empty((*x.shape[1:], outputs), x.dtype)
    strides = x.strides[0] // size, x.strides[-1] // size
    matrix = _described(*data.shape, len(x), outputs, width, *strides, is_transposed)
    kernel = plan_diagonals(data.dtype, x.dtype, offsets.dtype)
    executor.launch(kernel, ceil_div(y.size, _THREADS), data, offsets, x, y, matrix)
    return y.T
