"""Other people's CuPy programs, unedited, as the switch is measured on them.

    pip install --no-deps sigpy==0.1.27 pygpe==2.0.4 opticommpy==0.11.0 cucim-cu13==26.8.0 \\
        pylops==2.9.0 wakis==0.8.0

They also need SciPy, Numba, h5py, Matplotlib, scikit-image and tqdm. Each function takes `size`,
which picks from (tiny, everyday, large), and returns a call that does the work and gives an array.

    python [-m rocmini run] bench/programs.py NAME SIZE SOLVES [RESULT.npy]

prints the seconds of each solve. SIZE is `everyday` or `large`. This file does not import rocmini.
"""

import json
import sys
import time
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import cupy as cp
import numpy as np

SIZES = "tiny", "everyday", "large"
rng = np.random.default_rng(0)


def unused(*modules):
    """Stands in for what a package imports, but does not need for this work."""
    for name in modules:
        sys.modules[name] = MagicMock(__path__=[], __spec__=ModuleSpec(name, None), __version__="0")


def noise(*shape):
    return rng.standard_normal((*shape, 2), dtype="f").view("F")[..., 0]


def blur(n):
    window = np.outer(np.hanning(n), np.hanning(n)).astype("f")
    return cp.asarray(window / window.sum())


def coils(count, shape):
    grid = np.meshgrid(
        *[np.linspace(-1, 1, n, dtype="f") for n in shape], indexing="ij", sparse=True
    )
    distance = [
        sum((x - np.cos(6.28 * c / count + 1.57 * i)) ** 2 for i, x in enumerate(grid))
        for c in range(count)
    ]
    maps = np.stack([np.exp(1j * c * grid[-1] - d).astype("F") for c, d in enumerate(distance)])
    return cp.asarray(maps / np.sqrt((abs(maps) ** 2).sum(0)))


def sense(size):
    unused("pywt")
    import sigpy.mri

    count, shape, steps = size((2, (16, 20), 3), (16, (320, 320), 30), (8, (160, 224, 256), 10))
    maps, mask = (
        coils(count, shape),
        cp.asarray((rng.random((*shape[:-1], 1)) < 0.4) * np.ones(shape, "f")),
    )
    samples = mask * cp.asarray(noise(count, *shape))
    options = dict(
        lamda=0.01, weights=mask, device=sigpy.Device(0), max_iter=steps, show_pbar=False
    )
    return lambda: sigpy.mri.app.SenseRecon(samples, maps, **options).run()


def radial(size):
    unused("pywt")
    import sigpy.mri

    count, n, spokes = size((2, 16, 8), (16, 384, 300), (32, 768, 300))
    maps, samples = coils(count, (n, n)), cp.asarray(noise(count, spokes, 2 * n))
    points = cp.asarray(sigpy.mri.radial((spokes, 2 * n, 2), (n, n)).astype("f"))
    options = dict(
        lamda=0.1, coord=points, device=sigpy.Device(0), max_iter=size(2, 10, 5), show_pbar=False
    )
    return lambda: sigpy.mri.app.SenseRecon(samples, maps, **options).run()


def spinor(size):
    import pygpe.spinone as gpe

    n = size(16, 512, 2048)
    wave = gpe.SpinOneWavefunction(gpe.Grid((n, n), (0.5, 0.5)))
    start = [cp.asarray((level + 0.01 * noise(n, n)).astype("D")) for level in (0, 1, 0)]

    def run():
        wave.plus_component, wave.zero_component, wave.minus_component = [x.copy() for x in start]
        wave.fft()
        for _ in range(size(3, 30, 30)):
            gpe.step_wavefunction(wave, dict(c0=10, c2=0.5, p=0.0, q=0.0, trap=0.0, n0=1, dt=1e-2))
        return wave.fourier_plus_component

    return run


def fibre(size):
    from optic.models.modelsGPU import ssfm
    from optic.utils import parameters

    link, length = parameters(), size(2, 80, 40)
    vars(link).update(Fs=512e9, Ltotal=length, Lspan=length, hz=0.5, amp="ideal", prgsBar=False)
    field = cp.asarray(0.02 * noise(size(64, 2**20, 2**23))).astype("D")
    return lambda: ssfm(field, link)


def deconvolution(size):
    from cucim.skimage.restoration.deconvolution import richardson_lucy

    n = size(24, 2048, 4096)
    image, psf = cp.asarray(0.2 + 0.5 * rng.random((n, n), "f")), blur(size(7, 31, 31))
    return lambda: richardson_lucy(image, psf, size(2, 30, 30))


def total_variation(size):
    from cucim.skimage.restoration._denoise import denoise_tv_chambolle

    image = cp.asarray(rng.random((size(12, 2048, 4096),) * 2, "f"))
    return lambda: denoise_tv_chambolle(image, 0.1, eps=0, max_num_iter=size(3, 40, 40))


def deblur(size):
    import pylops

    n, k = size((24, 5), (2048, 31), (4096, 31))
    operator = pylops.signalprocessing.Convolve2D(
        (n, n), h=blur(k), offset=(k // 2, k // 2), dtype="float32"
    )
    image = cp.asarray(rng.standard_normal(n * n, "f"))
    return lambda: pylops.optimization.basic.cgls(
        operator, image, cp.zeros_like(image), size(2, 20, 20), 0.1, 0
    )[0]


def wakefield(size):
    unused("pyvista", "mpi4py")
    import wakis

    n, walls = size(6, 80, 160), ["pec"] * 3
    grid = wakis.GridFIT3D(0, 1, 0, 1, 0, 1, n, n, n, verbose=0)
    solver = wakis.SolverFIT3D(grid, bc_low=walls, bc_high=walls, use_gpu=True, verbose=0)

    def run():
        for field in (solver.E, solver.H):
            field.fromarray(field.toarray() * 0)
        solver.E[n // 2, n // 2, n // 2, "z"] = 1.0
        for _ in range(size(3, 100, 20)):
            solver.one_step()
        return solver.E.toarray()

    return run


if __name__ == "__main__":
    name, size, solves, *saved = sys.argv[1:]
    solve, seconds = globals()[name](lambda *sizes: sizes[SIZES.index(size)]), []
    for _ in range(int(solves)):
        cp.cuda.Device().synchronize()
        start = time.perf_counter()
        result = solve()
        cp.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - start)
    for path in saved:
        np.save(path, cp.asnumpy(result))
    print(json.dumps(seconds))
