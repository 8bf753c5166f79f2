import math

import numpy as np
import pytest

import rocmini.fft

from .harness import ON_GPU, one_pass, peer_fft, random, sized


def rows(n, points=2**25):
    return max(1, points // n), n


# By family, because plain transforms of smooth lengths can at best tie a vendor's library.
TABLE = {
    "forward, powers of two": [
        *(("fft", rows(n), "F", {}) for n in (256, 4096, 16384, 2**20, 2**24)),
        *(("fft", rows(n, 2**24), "D", {}) for n in (4096, 2**20)),
        ("fft", (1024, 32768), "F", {"axis": 0}),
        ("fft2", (8192, 64, 64), "F", {}),
        ("fft2", (32, 1024, 1024), "F", {}),
        ("fftn", (256, 256, 256), "F", {}),
    ],
    "forward, other smooth lengths": [
        *(("fft", rows(n), "F", {}) for n in (1920, 44100, 10**6)),
        ("fft2", (16, 1080, 1920), "F", {}),
        ("fftn", (300, 300, 300), "F", {}),
    ],
    "primes": [("fft", rows(n), "F", {}) for n in (127, 1009, 4099, 1000003)],
    "inverse": [("ifft", rows(1024), "F", {}), ("ifft2", (32, 1024, 1024), "F", {})],
    "real": [
        ("rfft", (65536, 1024), "f", {}),
        ("irfft", (65536, 513), "F", {}),
        ("rfft", (64, 2**20), "f", {}),
        ("rfft2", (4, 4096, 4096), "f", {}),
        ("irfft2", (4, 4096, 2049), "F", {}),
    ],
    "cosine": [("dct", (65536, 1024), "f", {}), ("dctn", (4096, 4096), "f", {})],
}


def drawn_at_random(count, seed):
    """Lengths are log-uniform; half are rounded up to ones that SciPy calls fast."""
    rng, cases = np.random.default_rng(seed), []
    for _ in range(count):
        rank = int(rng.choice([1, 1, 1, 2, 2, 3]))
        lengths = [int(2 ** rng.uniform(2, [21, 12, 8.3][rank - 1])) for _ in range(rank)]
        if rng.random() < 0.5:
            lengths = [rocmini.fft.next_fast_len(n) for n in lengths]
        name = str(rng.choice(["fft", "fft", "ifft", "rfft", "irfft"]))
        dtype = str(rng.choice(["F", "F", "F", "D"]))
        dtype = dtype.lower() if name == "rfft" else dtype
        if name == "irfft":
            lengths[-1] = lengths[-1] // 2 + 1
        batch = max(1, 2**28 // np.dtype(dtype).itemsize // math.prod(lengths))
        if rank > 1:
            cases.append(
                (f"{name}n", (batch, *lengths), dtype, {"axes": tuple(range(1, rank + 1))})
            )
        elif rng.random() < 0.25:
            cases.append((name, (*lengths, batch), dtype, {"axis": 0}))
        else:
            cases.append((name, (batch, *lengths), dtype, {}))
    return cases


def vkfft_job(name, x, options):
    """Out of place and scaled like the others. Its own planning and allocation are not timed."""
    from pyvkfft.cuda import VkFFTApp

    axes = options.get("axes") or {"2": (-2, -1), "n": range(-x.ndim, 0)}.get(
        name[-1], [options.get("axis", -1)]
    )
    out, is_real = getattr(rocmini.fft, name)(x, **options), "rfft" in name
    real_side = out if name.startswith("i") else x
    kind = {"inplace": False, "r2c": is_real, "dct": 2 * ("dct" in name)}
    try:
        app = VkFFTApp(real_side.shape, real_side.dtype, axes=list(axes), **kind)
    except RuntimeError as error:
        pytest.skip(f"VkFFT has no plan: {error}")
    transform, x = app.ifft if name.startswith("i") else app.fft, x.copy()  # irfft destroys x
    return lambda: transform(x, out)


def compare_transforms(compare, family, name, shape, dtype, options, **timing):
    x = random(shape if ON_GPU else tuple(max(2, n) for n in sized(shape)), dtype)
    ours, theirs = getattr(rocmini.fft, name), getattr(peer_fft, name)
    if name.startswith("irfft"):  # libraries differ on spectra that no real signal has
        x = getattr(rocmini.fft, name[1:])(ours(x, **options), **options)
    case = f"{name} {x.shape} {x.dtype}{' axis=0' if 'axis' in options else ''}"
    compare(
        family,
        case,
        lambda: ours(x, **options),
        lambda: theirs(x, **options),
        vkfft=lambda: vkfft_job(name, x, options),
        tolerance=40 * np.finfo(dtype).eps,
        **{"floor": one_pass(x), **timing},
    )


@pytest.mark.vkfft
@pytest.mark.crowded
@pytest.mark.parametrize(
    ("family", "case"), [(family, case) for family in TABLE for case in TABLE[family]], ids=str
)
def test_table(compare, family, case):
    compare_transforms(compare, f"FFT: {family}", *case)


# On both sides of each change of method, and evenly spread between them.
LENGTHS = {
    "powers of two": [2**bits for bits in range(2, 26)],
    "smooth": [6, 15, 30, 60, 100, 243, 500, 1000, 1920, 3000, 6561, 10_000, 15_000, 16_800, 44_100,
               10**5, 360_000, 10**6, 3**14, 10**7],
    "primes": [7, 17, 31, 37, 67, 127, 257, 509, 1009, 2053, 4099, 8191, 8209, 16_411, 65_537,
               262_147, 1_000_003, 4_194_319],
}  # fmt: skip


@pytest.mark.vkfft
@pytest.mark.parametrize(("kind", "n"), [(k, n) for k in LENGTHS for n in LENGTHS[k]], ids=str)
def test_over_length(compare, benchmark, kind, n):
    benchmark.extra_info["length"] = n
    compare_transforms(compare, f"FFT over length: {kind}", "fft", rows(n), "F", {}, calls=5)


@pytest.mark.parametrize("case", drawn_at_random(30, seed=1), ids=str)
def test_random_shapes(compare, case):
    compare_transforms(compare, "FFT of random shapes", *case)


@pytest.mark.parametrize(
    ("name", "shape"), [("fft", (1024,)), ("ifft", (1024,)), ("fft2", (64, 64))], ids=str
)
def test_small_calls(compare, name, shape):
    compare_transforms(compare, "small calls", name, shape, "F", {}, floor=None, calls=500)
