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

from . import elements, meshes

LIMIT, RESTART = 3000, 50
PUBLIC = "bcsstk16", "Dubcova1", "ani4", "mhd1280b", "wing", "ak2010", "astro-ph"


def diffusion(folder):
    """Each problem is a name, a matrix, and its modes."""
    for shape in (256, 256), (1024, 1024), (2048, 2048), (64,) * 3, (160,) * 3:
        yield f"Poisson, {shape[0]}{'²³'[len(shape) - 2]}", meshes.diffusion(shape), None
    yield "jumps of 10⁴, a checkerboard", meshes.checkerboard(512), None
    yield "jumps of 10⁴, islands", meshes.islands(512), None
    yield "anisotropy of 10³", meshes.anisotropic(512), None
    yield "Neumann, singular", meshes.diffusion((512, 512), is_grounded=False), None
    yield "Dirichlet rows", meshes.with_fixed_rows(512), None
    yield "weak convection", meshes.convection(512), None
    for name in PUBLIC if folder else ():
        A = scipy.sparse.csr_array(scipy.io.mmread(Path(folder) / f"{name}.mtx.gz"))
        if not A.diagonal().any():
            name, A = f"{name}, its Laplacian", scipy.sparse.csgraph.laplacian(A.astype(float))
        yield name, A.tocsr(), None


def solids(folder):
    yield "a square, 256²", *meshes.elasticity(256)
    for n in (12, 22):
        size = f"{4 * n} × {n}²"
        yield f"a beam, {size}", *(beam := elements.beam(n))
        yield "the same without its modes", beam[0], None
        yield "the same with ν = 0.49", *elements.beam(n, poisson_ratio=0.49)
    yield "a beam on an irregular mesh", *elements.beam(12, jitter=0.25)
    for n in (30, 90):
        yield f"a thin plate, {n}² × 6", *elements.plate(n)


def flows(folder):
    vortex = elements.streamline_diffusion
    for n in (128, 512):
        yield f"upwinding, {n}²", meshes.convection(n, 10 * n), None
    for n in (100, 512):
        yield f"a vortex, {n}²", vortex(n), None
    yield "a vortex on an irregular mesh, 256²", vortex(256, jitter=0.25), None
    yield "a vortex with a diffusion of 10⁻⁸, 256²", vortex(256, 1e-8), None
    yield "an oblique wind, 256²", vortex(256, 1e-6, lambda x, y: (-0.6, 0.8)), None
    yield "a vortex, 32³", vortex(32, dimensions=3), None


def pyamg_for(family, name, A, modes):
    if family is flows:
        return pyamg.air_solver(A)
    if family is solids:
        A = A.tobsr((2, 2) if "square" in name else (3, 3))
    return pyamg.smoothed_aggregation_solver(A, modes)


def iterations(A, b, M, is_hermitian):
    steps = []
    options = {} if is_hermitian else {"callback_type": "pr_norm", "restart": RESTART}
    method, limit = (
        (sparse.linalg.gmres, LIMIT // RESTART) if options else (sparse.linalg.cg, LIMIT)
    )
    _, info = method(
        A, b, rtol=1e-8, M=M, maxiter=limit, callback=lambda _: steps.append(0), **options
    )
    return "fails" if info else len(steps)


def row(family, name, A, modes):
    A.indices, A.indptr = A.indices.astype("i"), A.indptr.astype("i")  # as PyAMG needs
    b = np.random.default_rng(0).standard_normal(A.shape[0])
    b, ours = A @ b if "singular" in name or "Laplacian" in name else b, sparse.csr_array(A)
    is_hermitian = abs(A - A.T.conj()).max() <= 1e-12 * abs(A).max()
    narrow = ours.astype(A.dtype.char.replace("d", "f").replace("D", "F"))
    M, single = (sparse.linalg.amg(given, near_nullspace=modes) for given in (ours, narrow))
    counts = [iterations(ours, b, given, is_hermitian) for given in (M, single)]
    start = time.perf_counter()
    theirs = pyamg_for(family, name, scipy.sparse.csr_matrix(A), modes).aspreconditioner()
    counts += [iterations(A, b, theirs, is_hermitian), f"{time.perf_counter() - start:.1f}"]
    jacobi = sparse.diags_array(1 / np.where(diagonal := A.diagonal(), diagonal, 1))
    counts.append(iterations(ours, b, jacobi, is_hermitian) if A.shape[0] < 2**20 else "")
    return [name, counts[0], f"{M.operator_complexity:.2f}", *counts[1:]]


if __name__ == "__main__":
    for family in (diffusion, solids, flows):
        print("\n| problem | `amg` | complexity | in single | PyAMG | its seconds | Jacobi |")
        print("|---" * 7 + "|")
        for problem in family(*sys.argv[1:] or [None]):
            print(f"| {' | '.join(map(str, row(family, *problem)))} |", flush=True)
