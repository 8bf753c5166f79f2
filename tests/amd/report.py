"""Prints the table of docs/amd.md: `python -m tests.amd.report`."""

from rocmini.runtime.cards.target import TARGETS

from .catalogue import CATALOGUE
from .compiler import measure

SHOWN = [
    "transpose float32",
    "transpose twiddle complex64",
    "fft 1024",
    "fft 4096",
    "fft 4096 double",
    "fft columns",
    "fft 2**20",
    "fft Bluestein 1009",
    "fft rfft 1024",
    "fused filter 4096",
    "fused filter real",
    "products float64",
    "csr2ell",
]

if __name__ == "__main__":
    for name in SHOWN:
        cells = []
        for target in (TARGETS["gfx942"], TARGETS["gfx1100"]):
            kernel = CATALOGUE[name](target)[0]
            usage = measure(kernel, target)
            cells += [usage.vector_registers, usage.scalar_registers]
        print(f"| `{kernel.name}`", kernel.threads, usage.lds_bytes, *cells, sep=" | ", end=" |\n")
