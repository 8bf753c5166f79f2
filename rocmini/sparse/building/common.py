"""What the functions that build matrices share."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from rocmini.runtime.executor import ArrayLike
from rocmini.runtime.integers import as_integer
from rocmini.sparse._common import unsupported
from rocmini.sparse._matrix.assembly import SparseLike
from rocmini.sparse._matrix.operands import is_array_class
from rocmini.sparse._storage.entries import Coo

FormatName: TypeAlias = str | None
Block: TypeAlias = SparseLike | ArrayLike


def all_matrices(operands: Iterable[Any]) -> bool:
    """Whether the result is a `*_matrix`, which it is unless some operand is a `*_array`."""
    return not any(map(is_array_class, operands))


def as_requested_format(matrix: Any, format: str | None, default: str) -> Any:
    return matrix.asformat("csr" if format in unsupported.FORMATS else format or default)


def given_shape(m: Any, n: Any) -> tuple[int, ...]:
    """As in SciPy, the lengths may be floats."""
    given = {"m": m, "n": m if n is None else n}
    return tuple(
        int(v) if isinstance(v, float | np.floating) else as_integer(name, v)
        for name, v in given.items()
    )


def with_all_zeros(matrix: Any) -> Coo:
    backend, (rows, columns) = matrix._backend(), matrix._shape
    flat, divisor = backend.xp.arange(rows * columns), max(columns, 1)
    data = matrix.toarray("C").ravel()
    return Coo(backend, data, flat // divisor, flat % divisor, (rows, columns), True)
