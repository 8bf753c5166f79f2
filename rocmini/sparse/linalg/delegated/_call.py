"""Hands a problem to SciPy's or CuPy's solver."""

import math
from typing import Any

import numpy as np

from rocmini.runtime.arrays import readable
from rocmini.runtime.dispatch import beside, locate
from rocmini.runtime.executor import HOST, Place
from rocmini.sparse._primitives.division import divided
from rocmini.sparse._spmv.operator import NativeOperator
from rocmini.sparse.linalg._problem.operands import check_place, checked_operator, solver_dtype
from rocmini.sparse.linalg._problem.tolerances import norm_of
from rocmini.sparse.linalg.interface import follows_gpu, handed_over, library


class LibraryCall:
    """One call of a library's routine, with its operands in that library's types."""

    def __init__(self, name: str, operators: dict[str, Any], vectors: dict[str, Any]) -> None:
        self.name = name
        operators = {
            k: checked_operator(k, A) for k, A in operators.items() if k == "A" or A is not None
        }
        vectors = {k: v for k, v in vectors.items() if v is not None and not isinstance(v, str)}
        A, lead = operators["A"], next(iter(vectors), "A")
        self.place: Place = A._place() if isinstance(A, NativeOperator) else HOST
        self.on_gpu = follows_gpu(A)
        if vectors:
            self.place = locate(lead, vectors[lead])[0]
            self.on_gpu = self.place.on_gpu
            vectors = {k: beside(self.place, lead, k, v) for k, v in vectors.items()}
        for key, operator in operators.items():
            check_place(key, operator, lead, self.on_gpu)
        # CuPy converts the vectors to A's type, whatever that loses. Both may write to them.
        dtype = solver_dtype(getattr(A, "dtype", None), *(v.dtype for v in vectors.values()))
        self.dtype = dtype
        with self.place.scope():
            self.operands = {
                k: readable(self.place, v).astype(dtype if self.on_gpu else v.dtype)
                for k, v in vectors.items()
            }
        for key, operator in operators.items():
            self.operands[key] = handed_over(operator, self.on_gpu, dtype)

    def rescale(self) -> float:
        """Divides b and x0 by a power of two, if the library could not square them."""
        with self.place.scope():
            exponent, limits = math.frexp(norm_of(self.operands["b"]))[1], np.finfo(self.dtype)
            if abs(exponent) < limits.maxexp // 3:
                return 1.0
            scale = 2.0 ** min(max(exponent, limits.minexp), limits.maxexp - 1)
            for name in self.operands.keys() & {"b", "x0"}:
                self.operands[name] = divided(self.place, self.operands[name], scale)
        return scale

    def refuse(self, **given: Any) -> None:
        """On the GPU, any of these that is true."""
        if self.on_gpu and (lacking := [name for name, is_used in given.items() if is_used]):
            raise NotImplementedError(
                f"CuPy's {self.name} does not support this value of {' or '.join(lacking)}; for "
                "SciPy's, pass NumPy vectors or A.get()"
            )

    def __call__(self, **options: Any) -> Any:
        operands = dict(self.operands)
        with self.place.scope():
            routine = getattr(library(self.on_gpu), self.name)
            return routine(operands.pop("A"), **{**operands, **options})
