"""The one launch that takes a signal to the spectra of its frames, or to sums of their powers."""

from typing import NamedTuple

import numpy as np

from rocmini.fft.engine import (
    Apply,
    Form,
    Frame,
    Framing,
    HookChain,
    Hooks,
    Line,
    Operand,
    Route,
    Rows,
    Within,
    single_sweep,
)
from rocmini.primitives.formulas import Term
from rocmini.runtime.cards.target import Target
from rocmini.runtime.spec import Step

from .periodograms import Alternate, CrossPower, Power, Taper


class Spectra(NamedTuple):
    """How each frame is detrended, transformed and scaled."""

    framing: Framing
    nfft: int
    is_onesided: bool
    terms: int  # of the trend to remove
    scale: float  # of the bins, before any is squared

    @property
    def bins(self) -> int:
        return self.nfft // 2 + 1 if self.is_onesided else self.nfft

    @property
    def folded(self) -> int:
        return self.nfft * self.is_onesided


def plan_spectra(
    signal: Rows, out: Rows, spectra: Spectra, output: str, target: Target
) -> tuple[Step, ...]:
    """`out` has a row for each frame. `output` is "complex", "power", "absolute" or "angle"."""
    written, store = out.operand("out", is_written=True), HookChain()
    if output == "power":
        first = Frame.counter(len(signal.shape) - 1)
        store = (Power(spectra.folded, spectra.framing.frames, 0, first, written),)
    elif output != "complex":
        formula = Term("value", np.dtype(out.dtype.char.upper())), Term(output, out.dtype, (0,))
        store = (Apply(formula, None, writes=((1, written),)),)
    return _steps(signal, out, spectra, 1, (), store, target)


def plan_power_sums(
    signal: Rows, other: Rows | None, sums: Rows, spectra: Spectra, run: int, target: Target
) -> tuple[Step, ...]:
    """`sums` has a row of zeros for each `run` frames. With `other`, it sums cross spectra."""
    first, written = Frame.counter(len(signal.shape) - 1, run), sums.operand("out", None, True)
    adding = spectra.folded, spectra.framing.frames, run, first, written
    if other is None:
        return _steps(signal, sums, spectra, run, (), (Power(*adding),), target)
    has_pairs = other.buffer("").holds_pairs(other.strides[-1], other.strides[:-1])
    load = Alternate(other.operand("other", run * spectra.framing.hop), has_pairs)
    store = CrossPower(*adding, sums.operand("held", None, True))
    return _steps(signal, sums, spectra, run, (load,), (store,), target)


def _steps(
    signal: Rows,
    out: Rows,
    spectra: Spectra,
    run: int,
    alternation: HookChain,
    store: HookChain,
    target: Target,
) -> tuple[Step, ...]:
    (*batch, length), (framing, nfft, is_onesided, terms, scale) = signal.shape, spectra
    real, dtype = np.finfo(signal.dtype).dtype, np.dtype(signal.dtype.char.upper())
    load = (
        Frame(framing, length, Frame.counter(len(batch), run), 1 + len(alternation)),
        *alternation,
        *[Within(framing.width)] * (framing.width < nfft),
        Taper(framing.width, terms, Operand("window", (*[0] * len(batch), 0, 1), real)),
    )
    route = Route(
        Line(Form.FROM_REAL if is_onesided else Form.COMPLEX, nfft),
        len(batch) + 1,
        (*out.shape[:-1], nfft),
        signal.framed("source", run * framing.hop),
        out.buffer("out")._replace(is_real=False),  # hooks store what is real
        Hooks(load, (), store),
    )
    return single_sweep(route, dtype, scale, target)
