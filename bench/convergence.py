"""Prints the iterations of multigrid, PyAMG and Jacobi, wherever rocmini runs by default.

python -m bench.convergence [DIR]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pyamg
import scipy.io
import scipy.sparse

from rocmini import sparse

from . import meshes

LIMIT = 3000


def problems(folder):
    """Each is a name, a matrix, and its modes."""
    for shape in (256, 256), (1024, 1024), (2048, 2048), (64,) * 3, (160,) * 3:
        yield f"Poisson, {shape[0]}{'²³'[len(shape) - 2]}", meshes.diffusion(shape), None
    yield "jumps of 10⁴, a checkerboard", meshes.checkerboard(512), None
    yield "jumps of 10⁴, islands", meshes.islands(512), None
    yield "anisotropy of 10³", meshes.anisotropic(512), None
    yield "Neumann, singular", meshes.diffusion((512, 512), is_grounded=False), None
    yield "Dirichlet rows, `gmres`", meshes.with_fixed_rows(512), None
    yield "convection, `gmres`", meshes.convection(512), None
    yield "elasticity, 256², three modes", *meshes.elasticity(256)
    for name in ("bcsstk16", "Dubcova1", "ani4", "mhd1280b", "wing", "ak2010", "astro-ph") * bool(
        folder
    ):
        A = scipy.sparse.csr_array(scipy.io.mmread(Path(folder) / f"{name}.mtx.gz"))
        if A.diagonal().any():
            yield name, A, None
        else:
            yield (
                f"{name}, its Laplacian",
                scipy.sparse.csgraph.laplacian(A.astype(float)).tocsr(),
                None,
            )


def iterations(name, A, b, M):
    steps = []
    options = {"callback_type": "pr_norm", "restart": 30} if "gmres" in name else {}
    method, limit = (sparse.linalg.gmres, LIMIT // 30) if options else (sparse.linalg.cg, LIMIT)
    _, info = method(
        A, b, rtol=1e-8, M=M, maxiter=limit, callback=lambda _: steps.append(0), **options
    )
    return "fails" if info else len(steps)


def row(name, A, modes):
    A.indices, A.indptr = A.indices.astype("i"), A.indptr.astype("i")  # as PyAMG needs
    b = np.random.default_rng(0).standard_normal(A.shape[0])
    b, ours = A @ b if "singular" in name or "Laplacian" in name else b, sparse.csr_array(A)
    narrow = sparse.linalg.amg(
        ours.astype(A.dtype.char.replace("d", "f").replace("D", "F")), near_nullspace=modes
    )
    M, diagonal = sparse.linalg.amg(ours, near_nullspace=modes), A.diagonal()
    jacobi = sparse.diags_array(1 / np.where(diagonal == 0, 1, diagonal))
    cells = [
        name,
        iterations(name, ours, b, M),
        f"{M.operator_complexity:.2f}",
        iterations(name, ours, b, narrow),
    ]
    start = time.perf_counter()
    theirs = pyamg.smoothed_aggregation_solver(scipy.sparse.csr_matrix(A), modes).aspreconditioner()
    cells += [iterations(name, A, b, theirs), f"{time.perf_counter() - start:.1f}"]
    return [*cells, iterations(name, ours, b, jacobi) if A.shape[0] < 2**20 else ""]


if __name__ == "__main__":
    print("| problem | `amg` | complexity | in single | PyAMG | its seconds | Jacobi |")
    print("|---" * 7 + "|")
    for problem in problems(*sys.argv[1:] or [None]):
        print(f"| {' | '.join(map(str, row(*problem)))} |", flush=True)
