"""A typical short program: assemble, slice, multiply, solve. It prints its seconds and compiles."""

import importlib
import os
import sys
import time
from pathlib import Path

import cupy as cp
import numpy as np

if __name__ == "__main__":
    sparse, linalg = (importlib.import_module(sys.argv[1] + part) for part in ("", ".linalg"))
    n, rng = 2000, np.random.default_rng(0)
    row, col = (cp.asarray(rng.integers(0, n, 9000)) for _ in range(2))
    values, b, keep = map(cp.asarray, (rng.random(9000), np.ones(n), np.arange(0, n, 2)))

    start = time.perf_counter()
    A = sparse.coo_matrix((values, (row, col)), (n, n)).tocsr()
    A = A + A.T + 30 * sparse.eye(n)
    parts, products = (A[keep][:, keep], A[:100, :100]), (A @ A, A @ b)
    x, info = linalg.cg(A, b, M=sparse.diags(1 / A.diagonal()))
    x.get()
    print(time.perf_counter() - start, len(list(Path(os.environ["CUPY_CACHE_DIR"]).iterdir())))
