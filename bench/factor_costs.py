"""Fits the costs by which SuperLU's factors choose a solver, and prints them. It needs a GPU.

python -m bench.factor_costs

Each estimate is linear in its costs. They are found by non-negative least squares on the relative
errors, and replace `FITTED` in `rocmini/sparse/linalg/_triangular/costs.py`.
"""

import collections
import functools
import time

import numpy as np
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg

from rocmini.runtime.dispatch import default_backend
from rocmini.sparse.linalg._triangular.choice import Choice
from rocmini.sparse.linalg._triangular.costs import Costs
from rocmini.sparse.linalg._triangular.ordering import factorise
from rocmini.sparse.linalg._triangular.superlu import solve_on_host

from . import meshes

COLUMNS = 1, 4, 16


def problems():
    """Each is a name, a matrix, and the routine that factorises it."""
    splu, spilu = scipy.sparse.linalg.splu, scipy.sparse.linalg.spilu
    natural = functools.partial(spilu, permc_spec="NATURAL", drop_tol=0.05)
    grids = [((n, n), "dF") for n in (40, 100)] + [((200, 200), "fdD"), ((450, 450), "d")]
    grids += [((10,) * 3, "d"), ((18,) * 3, "fD"), ((30,) * 3, "d"), ((2000, 30), "d")]
    for shape, dtypes in grids:
        for dtype in dtypes:
            yield f"Poisson, {shape}", meshes.diffusion(shape).astype(dtype), factorise
    yield "elasticity", meshes.elasticity(140)[0], factorise
    yield "convection, COLAMD", meshes.convection(250), splu
    yield "Helmholtz", meshes.diffusion((250, 250)) - scipy.sparse.eye_array(250**2) / 3, splu
    for count in (300, 3000):
        blocks = scipy.sparse.kron(scipy.sparse.eye_array(count), meshes.diffusion((3, 3)), "csc")
        yield f"{count} separate blocks", blocks, factorise
    yield "incomplete", meshes.diffusion((250, 250)), spilu
    yield "incomplete, in natural order", meshes.diffusion((200, 200)), natural
    yield "incomplete, in natural order", meshes.diffusion((25,) * 3), natural


def timed(gpu, job):
    gpu.synchronize()
    start = time.perf_counter()
    result = job()
    gpu.synchronize()
    return result, time.perf_counter() - start


def typical(gpu, job, *arguments):
    calls = int(np.clip(0.005 / timed(gpu, lambda: job(*arguments))[1], 1, 20))
    return np.median([gpu.seconds_a_call(lambda: job(*arguments), calls) for _ in range(3)])


def measure(gpu, matrix, routine):
    """Yields the name of an estimate, its arguments, and the measured time."""
    factors, factorising = timed(gpu, lambda: routine(matrix))
    choice, dtype = Choice(gpu, factors, matrix.dtype), matrix.dtype
    size, units = choice.size, gpu.target.compute_units
    staged, analysing = timed(gpu, lambda: choice.stage(False))
    if staged:
        yield "analysis", (size,), analysing
        yield "factorisation", (size,), factorising
    by_levels = choice.level_solver("N", dtype)
    for columns in COLUMNS:
        b = gpu.upload(np.random.default_rng(0).random((size.rows, columns)).astype(dtype))
        seconds = typical(gpu, lambda b: gpu.upload(solve_on_host(factors, dtype, b.get())), b)
        yield "on_host", (size, columns), seconds
        if staged:
            yield "staged", (size, staged.work, columns), typical(gpu, staged, b, False)
        yield "by_levels", (size, by_levels.trips, columns, units), typical(gpu, by_levels, gpu, b)


def fit(estimate, samples):
    """The costs, and the ratio of each estimate to its measured time."""
    units = [Costs(*row) for row in np.eye(len(Costs._fields))]
    terms = [[estimate(unit, *given) / seconds for unit in units] for given, seconds in samples]
    scales = np.linalg.norm(terms, axis=0).clip(1e-300)
    found = scipy.optimize.nnls(terms / scales, np.ones(len(terms)))[0] / scales
    return found, terms @ found


def main():
    gpu, samples = default_backend(), collections.defaultdict(list)
    for dtype in "fdFD":  # compiles the kernels
        list(measure(gpu, meshes.diffusion((70, 70)).astype(dtype).tocsc(), factorise))
    for name, matrix, routine in problems():
        times = collections.defaultdict(str)
        for estimate, given, seconds in measure(gpu, matrix.tocsc(), routine):
            samples[estimate].append((given, seconds))
            times[estimate] += f" {1e3 * seconds:.3g}"
        print(f"{name}, {matrix.dtype}, in ms:", "; ".join(map("".join, times.items())))
    total = 0
    for estimate in ("on_host", "staged", "by_levels", "analysis"):
        found, ratios = fit(getattr(Costs, estimate), samples[estimate])
        total += found
        print(f"{estimate}: estimates are {min(ratios):.2f} to {max(ratios):.2f} of the times")
    print(*(f"    {name}={cost:.2g}," for name, cost in zip(Costs._fields, total)), sep="\n")


if __name__ == "__main__":
    main()
