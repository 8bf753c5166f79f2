"""Inner loops of FFT programs, as people write them. `xp` is CuPy, NumPy or jax.numpy."""


def split_step(xp, field, propagator):
    field = xp.fft.ifft2(xp.fft.fft2(field) * propagator)
    return field * xp.exp(0.01j * (field.real**2 + field.imag**2))


def phase_retrieval(xp, guess, measured, support):
    spectrum = xp.fft.fft2(guess)
    return xp.fft.ifft2(measured * spectrum / (xp.abs(spectrum) + 1e-9)) * support


def richardson_lucy(xp, estimate, image, transfer):
    blurred = xp.fft.irfft2(xp.fft.rfft2(estimate) * transfer)
    return estimate * xp.fft.irfft2(xp.fft.rfft2(image / (blurred**2 + 1)) * transfer.conj())


def allen_cahn(xp, phase, damping):
    return xp.fft.irfftn(xp.fft.rfftn(phase + 0.1 * (phase - phase**3)) * damping)


def vorticity(xp, curl, kx, ky, inverse_laplacian, decay):
    stream = curl * inverse_laplacian
    vx, vy = xp.fft.irfft2(1j * ky * stream), xp.fft.irfft2(-1j * kx * stream)
    advection = vx * xp.fft.irfft2(1j * kx * curl) + vy * xp.fft.irfft2(1j * ky * curl)
    return (curl - 0.001 * xp.fft.rfft2(advection)) * decay


def power_spectrum(xp, frames, window):
    return xp.mean(xp.abs(xp.fft.rfft(frames * window)) ** 2, axis=0)


def sense(xp, image, coils, mask):
    return xp.sum(coils.conj() * xp.fft.ifft2(mask * xp.fft.fft2(coils * image)), axis=0)


def centred_sense(xp, image, coils, mask):
    def centred(transform, x):
        return xp.fft.fftshift(transform(xp.fft.ifftshift(x, (-2, -1)), norm="ortho"), (-2, -1))

    samples = mask * centred(xp.fft.fft2, coils * image)
    return xp.sum(coils.conj() * centred(xp.fft.ifft2, samples), axis=0)


def real_filter(xp, x, gain):
    return xp.maximum(xp.fft.irfft(xp.fft.rfft(2 * x - 1) * gain), 0) + x


def two_outputs(xp, field, propagator):
    spectrum = xp.fft.fft2(field)
    return xp.fft.ifft2(spectrum * propagator), xp.abs(spectrum) ** 2


def axes_in_turn(xp, field, along_rows, along_columns):
    field = xp.fft.ifft(xp.fft.fft(field, axis=-1) * along_rows, axis=-1)
    return xp.fft.ifft(xp.fft.fft(field, axis=-2) * along_columns, axis=-2) * 0.5


def multislice(xp, wave, screens, propagator):
    for screen in screens:
        wave = xp.fft.ifft2(xp.fft.fft2(wave * xp.exp(1j * screen)) * propagator)
    return wave


def diffusion(xp, u):
    around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
    return u + 0.2 * (around - 4 * u)


_SQUARE, _HALF, _STACK = (4096, 4096), (4096, 2049), (512, 256, 256)
# Each loop, with the shape and the dtype of each argument.
LOOPS = [
    (split_step, [(_SQUARE, "F")] * 2),
    (split_step, [((32, 1024, 1024), "F"), ((1024, 1024), "F")]),
    (split_step, [((256, 256), "F")] * 2),
    (phase_retrieval, [(_STACK, "F"), (_STACK, "f"), (_STACK[1:], "f")]),
    (richardson_lucy, [(_SQUARE, "f"), (_SQUARE, "f"), (_HALF, "F")]),
    (allen_cahn, [((256, 256, 256), "d"), ((256, 256, 129), "d")]),
    (vorticity, [(_HALF, "F"), ((4096, 1), "f"), ((1, 2049), "f"), (_HALF, "f"), (_HALF, "f")]),
    (power_spectrum, [((65536, 1024), "f"), ((1024,), "f")]),
    (sense, [((8, 320, 320), "F"), ((32, 8, 320, 320), "F"), ((320, 320), "f")]),
]
OTHER_LOOPS = [
    (centred_sense, [((8, 320, 320), "F"), ((32, 8, 320, 320), "F"), ((320, 320), "f")]),
    (real_filter, [((32768, 2048), "f"), ((1025,), "F")]),
    (two_outputs, [((32, 1024, 1024), "F"), ((1024, 1024), "F")]),
    (axes_in_turn, [((32, 1024, 1024), "F"), ((1024,), "F"), ((1024, 1), "F")]),
    (multislice, [((2048, 2048), "F"), ((8, 2048, 2048), "f"), ((2048, 2048), "F")]),
    (diffusion, [((8192, 8192), "f")]),
]


def shrunk(shape, by):
    """With each long side divided, and half spectra still halves."""
    return tuple(n if n < 128 else (n - n % 2) // by + n % 2 for n in shape)
