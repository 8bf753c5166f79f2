"""Stripes growing from noise: ∂u/∂t = r u - u³ - (1 + ∇²)² u on a periodic square."""

import importlib.util

import numpy as np

import rocmini
from rocmini import fft


def setup(xp, size, dt):
    """The starting noise, and the implicit step of the stiff term as a filter."""
    u = 0.1 * np.random.default_rng(0).standard_normal((size, size), "float32")
    ky, kx = 2 * np.pi * xp.fft.fftfreq(size, 0.5), 2 * np.pi * xp.fft.rfftfreq(size, 0.5)
    damping = 1 / (1 + dt * (1 - ky[:, None] ** 2 - kx**2) ** 2)
    return xp.asarray(u), damping.astype("float32")


@rocmini.fuse
def step(u, damping, dt, r):
    return fft.irfft2(fft.rfft2((1 + dt * r - dt * u * u) * u) * damping, u.shape)


def solve(u, damping, dt, steps, r=0.3):
    for _ in range(steps):
        u = step(u, damping, dt, r)
    return u


if __name__ == "__main__":
    from matplotlib import pyplot

    xp = importlib.import_module("cupy" if importlib.util.find_spec("cupy") else "numpy")
    u = solve(*setup(xp, 384, dt=0.5), dt=0.5, steps=400)
    pyplot.imsave("swift_hohenberg.png", u.tolist(), cmap="RdBu")
