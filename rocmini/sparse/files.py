"""Matrices in SciPy's ``.npz`` files."""

import io
from os import PathLike
from typing import IO, Any

import numpy as np

from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.importing import scipy
from rocmini.runtime.locating import is_scipy_sparse

from ._matrix.assembly import SparseLike
from ._matrix.operands import as_matrix
from .base import Sparse


def save_npz(
    file: str | PathLike[str] | IO[bytes], matrix: SparseLike, compressed: bool = True
) -> None:
    """Write a matrix in SciPy's format.

    It synchronizes.

    Parameters
    ----------
    file : str, path or binary file
        A name gets the suffix ``.npz`` if it lacks it.
    matrix : sparse matrix
        Of rocmini, SciPy or CuPy. ELL is saved as CSR.
    compressed : bool
        Whether to compress the file.
    """
    on_host = matrix if is_scipy_sparse(matrix) else getattr(matrix, "get", lambda: None)()
    if not is_scipy_sparse(on_host):
        raise TypeError(f"matrix must be sparse; got {type(matrix).__name__}")
    scipy.sparse.save_npz(file, on_host, compressed)


def load_npz(file: str | PathLike[str] | IO[bytes], *, device: str | None = None) -> Sparse:
    """Read a matrix in SciPy's format.

    It synchronizes.

    Parameters
    ----------
    file : str, path or binary file
        As `save_npz` or SciPy writes it.
    device : {"cpu", "gpu"}, optional
        The default is the GPU, if there is one.

    Returns
    -------
    sparray or spmatrix
        A new matrix. DIA and BSR become CSR, and float16 becomes float32.
    """
    backend, start = default_backend(device), getattr(file, "tell", lambda: 0)()
    try:
        loaded = scipy.sparse.load_npz(file)
    except ValueError as error:
        if "float16" not in str(error):  # older versions of SciPy wrote it in every format
            raise
        loaded = scipy.sparse.load_npz(_in_float32(file, start))
    return as_matrix(backend, loaded)


def _in_float32(file: Any, start: int) -> io.BytesIO:
    if hasattr(file, "seek"):
        file.seek(start)
    with np.load(file) as stored:
        np.savez(copy := io.BytesIO(), **{**stored, "data": stored["data"].astype(np.float32)})
    copy.seek(0)
    return copy
