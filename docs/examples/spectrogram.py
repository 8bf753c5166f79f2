"""The spectrogram of a rising whistle and a warbling tone in noise."""

import importlib.util

import numpy as np

import rocmini


def record(xp, seconds, fs):
    t = xp.arange(seconds * fs) / fs
    whistle = xp.sin(2 * np.pi * (200 + 1600 * t / seconds) * t)
    warble = xp.sin(2 * np.pi * 2500 * t + 150 * xp.sin(4 * np.pi * t))
    noise = xp.asarray(np.random.default_rng(0).standard_normal(len(t)))
    return (whistle + 0.5 * warble + 0.2 * noise).astype("float32")


if __name__ == "__main__":
    from matplotlib import pyplot

    xp = importlib.import_module("cupy" if importlib.util.find_spec("cupy") else "numpy")
    f, t, power = rocmini.signal.spectrogram(record(xp, 4, 8000), 8000, "hann", noverlap=192)
    decibels = 10 * xp.log10(power[::-1])
    pyplot.imsave("spectrogram.png", decibels.tolist(), vmin=-45, cmap="magma")
