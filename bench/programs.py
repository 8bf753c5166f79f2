"""Other projects' programs. As a script, it prints the seconds and the kernels of a first run."""

import functools
import importlib
import sys
import time

import numpy as np
import scipy.sparse

import rocmini

from .harness import peer_sparse, random, xp


@functools.cache
def poisson(side):
    line = scipy.sparse.diags_array([-1.0, 2.05, -1], offsets=[-1, 0, 1], shape=(side, side))
    matrix = scipy.sparse.csr_matrix(scipy.sparse.kronsum(line, line))
    return peer_sparse.csr_matrix(matrix), random((side**2,), "float64")


def _random_walker(segmentation):
    image, seeds = 0.2 * random((700, 700), "float64"), xp.zeros((700, 700), "int32")
    image[200:500, 200:500] += 1
    seeds[image < -0.3], seeds[image > 1.3] = 1, 2
    return lambda: segmentation.random_walker(image, seeds, beta=10, mode="cg_j")


def _cgls(pylops):
    A, b = poisson(1024)
    blur = pylops.signalprocessing.Convolve1D(b.size, xp.hanning(31), 15, method="fft")
    operator = blur @ pylops.MatrixMult(A)
    return lambda: pylops.cgls(operator, b, xp.zeros_like(b), 20)[0]


def _sense(mri):
    np.infty = np.inf  # which sigpy 0.1.26 still uses
    coils, samples = (random((16, 384, 384), "complex64") for _ in range(2))
    options = {"max_iter": 20, "device": sys.modules["sigpy"].Device(0), "show_pbar": False}
    return lambda: mri.app.SenseRecon(samples, coils, lamda=0.1, **options).run()


def _wakefield(wakis):
    """Each step multiplies two CSC matrices by a number, and then by a vector."""
    grid, walls = wakis.GridFIT3D(0, 1, 0, 1, 0, 1, 80, 80, 80, verbose=0), ["pec"] * 3
    solver = wakis.SolverFIT3D(grid, bc_low=walls, bc_high=walls, use_gpu=True, verbose=0)

    def run():
        for field in (solver.E, solver.H):
            field.fromarray(field.toarray() * 0)
        solver.E[40, 40, 40, "z"] = 1.0
        for _ in range(100):
            solver.one_step()
        return solver.E.toarray().copy()

    return run


# The module to import, what makes the job from it, and how closely its results should agree.
PROGRAMS = {
    "cuCIM's random walker": ("cucim.skimage.segmentation", _random_walker, 0.01),
    "PyLops' cgls": ("pylops", _cgls, 1e-8),
    "sigpy's SENSE": ("sigpy.mri", _sense, 1e-4),
    "wakis' wakefield": ("wakis", _wakefield, 1e-10),
}

if __name__ == "__main__":
    module, make, _ = PROGRAMS[sys.argv[1]]
    job = make(importlib.import_module(module))
    if sys.argv[2] == "switched":
        rocmini.patch_cupy()
    with rocmini.profile() as seen:
        start = time.perf_counter()
        job().get()
        print(time.perf_counter() - start, len(seen.compiles))
