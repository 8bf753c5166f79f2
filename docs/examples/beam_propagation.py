"""A laser beam through a turbulent medium, by the split-step method, and its far field."""

import importlib.util

import numpy as np

import rocmini
from rocmini import fft


def setup(xp, size):
    """A Gaussian beam, a few phase screens, and Fresnel's propagator from one to the next."""
    position, frequency = xp.linspace(-1, 1, size), xp.fft.fftfreq(size)
    squared = frequency[:, None] ** 2 + frequency**2
    beam = xp.exp(-4 * (position[:, None] ** 2 + position**2))
    noise = xp.asarray(np.random.default_rng(0).standard_normal((4, size, size), "float32"))
    phases = fft.spectral_filter(noise, xp.exp(-2500 * squared[:, : size // 2 + 1]), (1, 2))
    screens, propagator = xp.exp(0.4j * phases / phases.std()), xp.exp(-30j * squared)
    return [array.astype("complex64") for array in (beam, screens, propagator)]


@rocmini.fuse
def propagate(field, screens, propagator, steps):
    for step in range(steps):
        field = fft.ifft2(fft.fft2(screens[step % len(screens)] * field) * propagator)
    return field, fft.fftshift(fft.fft2(fft.ifftshift(field), norm="ortho"))


if __name__ == "__main__":
    from matplotlib import pyplot

    xp = importlib.import_module("cupy" if importlib.util.find_spec("cupy") else "numpy")
    near, far = (abs(field) for field in propagate(*setup(xp, 384), steps=40))
    picture = xp.hstack([near / near.max(), (far / far.max()) ** 0.5])
    pyplot.imsave("beam_propagation.png", picture.tolist(), cmap="inferno")
