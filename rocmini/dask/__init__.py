"""Transforms and sparse products beyond one GPU, on Dask. Chunks may be NumPy or CuPy arrays."""

import importlib.util

if importlib.util.find_spec("dask") is None:
    raise ModuleNotFoundError('rocmini.dask needs Dask: pip install "dask[array,distributed]"')

from .operators import RowBlocks, from_sparse
from .transforms import fftn, ifftn, irfftn, rfftn

__all__ = ["RowBlocks", "fftn", "from_sparse", "ifftn", "irfftn", "rfftn"]
