"""A first `amg` set-up and solve on a square grid. It prints its seconds and its kernels."""

import sys
import time

import cupy as cp
import numpy as np
import scipy.sparse

import rocmini

if __name__ == "__main__":
    side = int(sys.argv[1])
    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(side, side))
    A, b = scipy.sparse.kronsum(line, line, "csr"), cp.asarray(np.ones(side**2))
    with rocmini.profile() as seen:
        start = time.perf_counter()
        x, info = rocmini.sparse.linalg.amg(A).solve(b)
        assert info == 0
        print(time.perf_counter() - start, len(seen.compiles))
