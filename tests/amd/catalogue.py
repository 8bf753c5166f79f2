"""The kernels that the gate compiles: what the planners make of their most demanding problems."""

import importlib
import pkgutil

import numpy as np

import rocmini
from bench import loops
from rocmini.fft._codegen import chirps, general
from rocmini.fft._codegen.overlap_save import plan_overlap_save
from rocmini.fft._execution.execute import schedule_for
from rocmini.fft._planning.sweeps import Rows
from rocmini.fft._problem import variants
from rocmini.fft._problem.frames import Framing
from rocmini.fft._problem.request import Kind, along_axes
from rocmini.nufft._tiled import plan_kernels
from rocmini.primitives import reductions
from rocmini.primitives.compressed import plan_row_indices
from rocmini.primitives.cupy_kernels import ReductionKernel
from rocmini.primitives.map import Map, plan_map
from rocmini.primitives.reduce import Reduce, plan_reduce
from rocmini.primitives.scan import plan_scan
from rocmini.primitives.segmented import plan_segmented
from rocmini.primitives.sort import plan_sort
from rocmini.runtime.layout import c_strides
from rocmini.signal._engines.overlap_add import overlap_add_kernel
from rocmini.signal._engines.resizing import plan_resizing
from rocmini.signal._engines.short_time_plans import Spectra, plan_power_sums, plan_spectra
from rocmini.signal._filters.direct import direct_kernel
from rocmini.signal._filters.polyphase import polyphase_kernel
from rocmini.signal._filters.recurrence import Form, recurrence_kernels
from rocmini.sparse._algorithms.dense_sums import plan_dense_sums
from rocmini.sparse._algorithms.hashed_product import plan_hashing
from rocmini.sparse._algorithms.merging import plan_merge_rows
from rocmini.sparse._algorithms.selection import plan_keeping
from rocmini.sparse._algorithms.sparse_product import fitted_merge
from rocmini.sparse._common.ell_tables import plan_csr2ell, tile_shape
from rocmini.sparse._common.row_lengths import plan_row_survey
from rocmini.sparse._spmv import csr_products, ell_products, live_products
from rocmini.sparse._spmv.diagonal_products import plan_diagonals
from rocmini.sparse._spmv.layouts import plan_slice_entries
from rocmini.sparse._spmv.live_products import ScatterFormat
from rocmini.sparse._spmv.narrowing import plan_spans
from rocmini.sparse._spmv.sampled_products import plan_sampling
from rocmini.sparse._spmv.transposed_products import plan_staging
from rocmini.sparse._spmv.update import Variant
from rocmini.sparse.linalg._basis.basis import plan_project, plan_subtract
from rocmini.sparse.linalg._basis.blocks import plan_combine, plan_gram
from rocmini.sparse.linalg._krylov import bicgstab, cg, cgs, golub_kahan, minres
from rocmini.sparse.linalg._krylov.stages import Preconditioner, SumStage, plan_stage
from rocmini.sparse.linalg._multigrid.cycle import BLOCK_COLUMNS, plan_relaxing
from rocmini.sparse.linalg._multigrid.prolongation import plan_orthonormalizing
from rocmini.sparse.linalg._multigrid.rows import Job, ReductionJob, SystemJob, plan_set_up
from rocmini.sparse.linalg._taylor.terms import plan_term
from rocmini.sparse.linalg._triangular.band_products import plan_band_product
from rocmini.sparse.linalg._triangular.incomplete import plan_factoring
from rocmini.sparse.linalg._triangular.inversion import plan_inverting
from rocmini.sparse.linalg._triangular.levels import plan_finding
from rocmini.sparse.linalg._triangular.triangles import plan_solving
from rocmini.transposes.planner import Problem, plan_transpose
from tests.fusion.tracing import steps_of

BOOL, I32, I64, F32, F64, C64, C128 = map(np.dtype, "?iqfdFD")

# name: (shape, axes, item size, twiddle length)
TRANSPOSES = {
    "float32": ((4096, 4096), (1, 0), 4, None),
    "bytes": ((4096, 4096), (1, 0), 1, None),
    "ragged bytes": ((4099, 4097), (1, 0), 1, None),
    "skinny ragged bytes": ((99991, 7), (1, 0), 1, None),
    "many axes": ((3,) * 12, tuple(range(11, -1, -1)), 16, None),
    "twiddle complex64": ((4096, 4096), (1, 0), 8, 2**24),
    "ragged twiddle complex128": ((4099, 4097), (1, 0), 16, 2**32),
}

# name: (SciPy's function, DCT type, shape, dtype, axes, lengths)
TRANSFORMS = {
    "1024": ("fftn", 0, (99, 1024), C64, (1,), None),
    "4096": ("fftn", 0, (99, 4096), C64, (1,), None),
    "4096 double": ("fftn", 0, (99, 4096), C128, (1,), None),
    "8192": ("fftn", 0, (99, 8192), C64, (1,), None),
    "longest row": ("fftn", 0, (99, 16384), C64, (1,), None),
    "longest mixed row": ("fftn", 0, (99, 14400), C64, (1,), None),
    "longest double row": ("fftn", 0, (99, 7200), C128, (1,), None),
    "radix 31": ("fftn", 0, (99, 961), C64, (1,), None),
    "radix 19 double": ("fftn", 0, (99, 6859), C128, (1,), None),
    "staged": ("fftn", 0, (99, 30), C64, (1,), None),
    "staged radix 31": ("fftn", 0, (99, 93), C64, (1,), None),
    "Bluestein real columns": ("rfftn", 0, (197, 999), F32, (0,), None),
    "columns": ("fftn", 0, (1024, 4096), C64, (0,), None),
    "long columns": ("fftn", 0, (2048, 4096), C64, (0,), None),
    "padded misaligned columns": ("fftn", 0, (900, 4097), C128, (0,), (1000,)),
    "plane": ("fftn", 0, (99, 120, 120), C64, (1, 2), None),
    "2**20": ("fftn", 0, (9, 2**20), C64, (1,), None),
    "2**32 double": ("fftn", 0, (2**32,), C128, (0,), None),
    "Bluestein 1009": ("fftn", 0, (99, 1009), C64, (1,), None),
    "Bluestein 6007": ("fftn", 0, (99, 6007), C64, (1,), None),
    "Bluestein double columns": ("fftn", 0, (1009, 4096), C128, (0,), None),
    "long Bluestein": ("fftn", 0, (2**28 - 57,), C64, (0,), None),
    "long Bluestein real": ("irfftn", 0, (3, 1000004), C128, (1,), (2000006,)),
    "rfft 1024": ("rfftn", 0, (99, 1024), F32, (1,), None),
    "rfft 16384": ("rfftn", 0, (99, 16384), F32, (1,), None),
    "irfft 16384": ("irfftn", 0, (99, 8193), C64, (1,), None),
    "long rfft": ("rfftn", 0, (9, 2**21), F64, (1,), None),
    "odd irfft": ("irfftn", 0, (99, 1688), C64, (1,), (3375,)),
    "dct1": ("dctn", 1, (99, 8193), F32, (1,), None),
    "dst1 Bluestein": ("dstn", 1, (99, 1008), F64, (1,), None),
    "dct2 columns": ("dctn", 2, (2048, 4096), F32, (0,), None),
    "dct3": ("dctn", 3, (99, 8192), F64, (1,), None),
    "staged dst3": ("dstn", 3, (99, 32), F64, (1,), None),
    "long dct3": ("dctn", 3, (9, 2**21), F32, (1,), None),
    "dst4": ("dstn", 4, (99, 16384), F32, (1,), None),
}

# name: (shape, dtype, transformed axes, the factors' dtypes, centered or the outputs kept)
FUSED = {
    "filter 4096": ((99, 4096), C64, (1,), {"h": C64, "pre": C64}, None),
    "filter 4096 alone": ((99, 4096), C64, (1,), {"h": C64}, None),
    "filter longest row": ((99, 14400), C64, (1,), {"h": C128}, None),
    "filter real": ((99, 2048), F32, (1,), {"h": C64, "pre": F32}, None),
    "filter real double": ((99, 8192), F64, (1,), {"h": C128}, None),
    "filter odd real": ((99, 3375), F32, (1,), {"h": C64}, None),
    "filter staged": ((99, 32), C64, (1,), {"h": F32}, None),
    "filter 256²": ((9, 256, 256), C64, (1, 2), {"h": C64}, None),
    "filter 1024²": ((9, 1024, 1024), C64, (1, 2), {"h": C64, "pre": C64}, None),
    "filter real 1024²": ((9, 1024, 1024), F32, (1, 2), {"h": C64}, None),
    "filter real 2048²": ((9, 2048, 2048), F32, (1, 2), {"h": C64}, None),
    "filter real 1080p double": ((9, 1080, 1920), F64, (1, 2), {"h": C128}, None),
    "filter 2**20": ((9, 2**20), C64, (1,), {"h": C64}, None),
    "convolution": ((4320, 4320), F32, (0, 1), {"h": C64}, (4096, 4095)),
    "centered 256²": ((9, 256, 256), C64, (1, 2), {"pre": C64, "post": C64}, True),
    "centered 1024²": ((9, 1024, 1024), C64, (1, 2), {"pre": C128, "post": C128}, True),
    "centered plane": ((9, 63, 63), C128, (1, 2), {"pre": C128, "post": BOOL}, True),
    "centered Bluestein": ((9, 1009), C64, (1,), {"pre": C64, "post": C64}, True),
}


def _kernels(steps):
    return [step.kernel for step in steps]


def _transpose(shape, axes, itemsize, n):
    def plan(target):
        turned = tuple(shape[axis] for axis in axes)
        strides = tuple(c_strides(shape)[axis] for axis in axes), c_strides(turned)
        return [plan_transpose(Problem(turned, strides, itemsize, twiddle_length=n), target).kernel]

    return plan


def _transform(name, type_, shape, dtype, axes, lengths):
    request = along_axes(Kind(name, type_), shape, dtype, lengths, axes, None)
    return lambda target: [step.kernel for step in schedule_for(request, target).steps]


def _fused(shape, dtype, axes, factor_dtypes, option):
    request = along_axes(
        Kind("fftn" if dtype.kind == "c" else "rfftn"), shape, dtype, None, axes, None
    )
    spectrum = request.out_shape
    factors = {
        name: np.empty((shape if name == "pre" else spectrum)[axes[0] :], factor_dtype)
        for name, factor_dtype in factor_dtypes.items()
    }
    request = variants.filtered(request, option) if "h" in factors else variants.centered(request)
    return lambda target: [s.kernel for s in schedule_for(request, target, factors=factors).steps]


def _frames(dtype, width, nfft, terms, ending, step=1):
    """Of nine signals, whose items lie `step` apart."""
    framing, bins = Framing(width, width // 2, 400, width // 2, "odd"), np.dtype(dtype.char.upper())
    spectra = Spectra(framing, nfft, dtype.kind == "f", terms, 1.0)
    signal = Rows((9, 2**20), (2**20 if step == 1 else 1, step), dtype)
    is_complex = ending in ("complex", "cross")
    out = Rows.dense((9, 400, spectra.bins), bins if is_complex else np.finfo(dtype).dtype)

    def plan(target):
        if ending in ("sums", "cross"):
            other = signal if ending == "cross" else None
            return [s.kernel for s in plan_power_sums(signal, other, out, spectra, 8, target)]
        return [s.kernel for s in plan_spectra(signal, out, spectra, ending, target)]

    return plan


def _overlap_save(dtype, width):
    signal, bins = Rows.dense((9, 2**20), dtype), width // 2 + 1 if dtype.kind == "f" else width
    h, framing = (
        Rows((1, bins), (0, 1), np.dtype(dtype.char.upper())),
        Framing(width, width - 96, 99),
    )
    return lambda target: [s.kernel for s in plan_overlap_save(signal, h, signal, framing, target)]


def _resizing(dtype, *lengths):
    rows = [Rows.dense((99, n), dtype) for n in lengths]
    return lambda target: [step.kernel for step in plan_resizing(*rows, True, target)]


SIGNALS = {
    "stft": _frames(F32, 1024, 1024, 0, "complex"),
    "spectrogram": _frames(F32, 256, 256, 1, "power"),
    "spectrogram of columns": _frames(F64, 400, 512, 2, "absolute", 9),
    "welch": _frames(F32, 1024, 1024, 1, "sums"),
    "welch Bluestein": _frames(C64, 1009, 1009, 2, "sums"),
    "csd": _frames(F64, 4096, 4096, 1, "cross"),
    "overlap-save": _overlap_save(F32, 8192),
    "overlap-save double": _overlap_save(C128, 2048),
    "resample": _resizing(F32, 4096, 3000),
    "resample double": _resizing(C128, 1000, 2048),
    "overlap-add": lambda target: [overlap_add_kernel(dtype) for dtype in (F32, C128)],
    "direct": lambda target: [
        direct_kernel(F32, F32, F32, F32, target),
        direct_kernel(C128, C128, C128, C128, target),
        direct_kernel(BOOL, BOOL, BOOL, np.dtype("u4"), target),
        direct_kernel(np.dtype("u1"), F64, np.dtype("u1"), F64, target),
    ],
    "polyphase": lambda target: [polyphase_kernel(t, t, t, target) for t in (F32, C128)],
    "sections": lambda target: [
        *recurrence_kernels(Form(F32, F32, F64, 2), target),
        *recurrence_kernels(Form(C128, C128, C128, 2), target),
    ],
    "long recurrences": lambda target: [
        *recurrence_kernels(Form(F64, F64, F64, 32), target)[:3],
        *recurrence_kernels(Form(C128, C128, C128, 16), target)[:3],
    ],
}


def _long_series(xp, x, *terms):
    for i, term in enumerate(terms):
        x = x * (1j + i) + xp.roll(term, i % 2, 0) / (term + 1)
    return x, (x * terms[0] * terms[1] * terms[2] * terms[3] * terms[4] * terms[5]).sum(0)


def _long_sites(xp, x, *terms):
    """With as many arrays at each site as it takes."""
    for transform in (xp.fft.fft, xp.fft.ifft, lambda x: x):
        for i, term in enumerate(terms):
            x = x * (0.5 + i) + term
        x = transform(x)
    return x


def _long_overlays(xp, x, *terms):
    """With as many windows as a kernel takes, the library's functions, and an extreme."""
    y = xp.exp(x)
    for i, term in enumerate(terms):
        y[i + 1 :, : -1 - i] += term[: -1 - i, i + 1 :]
    return y, abs(xp.sqrt(x) * xp.sinh(terms[0])).max(), xp.sinh(x).real.max()


_SAMPLE = [loops.LOOPS[i] for i in (1, 3, 7)] + [loops.OTHER_LOOPS[i] for i in (0, 1, 5)]
LOOPS = {
    **{loop.__name__: (loop, arguments) for loop, arguments in _SAMPLE},
    "long series": (_long_series, [((99, 999), C128)] * 9),
    "long overlays": (_long_overlays, [((99, 999), C64)] * 5),
    "long sites": (_long_sites, [((99, 4096), C64)] * 5),
    "long sites double": (_long_sites, [((99, 2048), C128)] * 5),
}


def _loop(function, arguments):
    def plan(target):
        return [step.kernel for step in steps_of(function, arguments, target)]

    return plan


def _products(variant, index):
    u16, i16 = np.dtype("u2"), np.dtype("i2")
    block = variant._replace(plain=False, dots=False, pack=2 if variant.sum == F64 else 1)
    ells = ell_products.EllConfig(index, 8), ell_products.EllConfig(I32, 8, True, True)

    def plan(target):
        live = csr_products.CsrConfig.plain(target, index, gathered=True)
        narrow = csr_products.CsrConfig.plain(target, I32)._replace(columns=u16, indptr=i16)
        return [
            *(csr_products.plan_vector(variant, storage, target) for storage in (live, narrow)),
            *(csr_products.plan_block(block, live, *n, target) for n in ((2, 4), (target.wave, 1))),
            csr_products.plan_block(block._replace(splits=True), live, 8, 1, target),
            csr_products.plan_carries(variant.sum),
            *_kernels(plan_staging(variant, index, 99, target)),
            *(ell_products.plan_ell(variant, storage, 1, target) for storage in ells),
            *(ell_products.plan_ell(block, storage, 8, target) for storage in ells),
        ]

    return plan


def _live_products(variant, index):
    block = variant._replace(plain=False, pack=2 if variant.sum == F64 else 1)
    ell = ell_products.EllConfig(index, 5, live=True)
    return lambda target: [
        live_products.plan_preparing(variant.sum, index),
        live_products.plan_windows(variant, index, target),
        live_products.plan_pieces(block, index, 2, 4, target),
        live_products.plan_scatter(variant, index, ScatterFormat.CSR, 1, target.wave),
        live_products.plan_scatter(variant, index, ScatterFormat.ELL, 1, target.wave),
        live_products.plan_scatter(block, index, ScatterFormat.COO, 16, target.wave),
        ell_products.plan_ell(variant, ell, 1, target),
        *_kernels(plan_diagonals(Variant(*variant[:2]), index, (1,) * 8, target)),
    ]


def _forms(parameters, **types):
    """Strided vectors of the widest types. An input of type S, or of a named type, is a number."""
    types = {"T": C128, "S": C128, "R": F64, "I": I64, "J": I64, "W": I64, "N": I64} | types
    dtypes = [types.get(p.type) or np.dtype(p.type) for p in parameters]
    return tuple(
        (np.ndarray, dtype, (2 * dtype.itemsize,))
        if p.is_raw or p.is_output or p.type in "TRIJWN"
        else (dtype.type, dtype, ())
        for p, dtype in zip(parameters, dtypes)
    )


def _map(found):
    found = getattr(found, "as_map", found)
    return lambda target: _kernels(plan_map(found, _forms(found.parameters), 99, target))


# name: the type of the total, and those of the parameters that differ from the widest
REDUCTIONS = {
    "integer_summary": [(reductions.SUMMARIES[False], {"N": dtype}) for dtype in (BOOL, I64)],
    "sum_of_squares": [(F64, {"R": F32})],
    "sum_of_products": [(F64, {"R": F32})],
    "column_peaks": [(F64, {}), (F32, {"R": F32})],
    "sum_of_rows": [(F64, {"N": F32, "S": F64}), (BOOL, {"N": BOOL, "S": BOOL})],
    "count_differences": [(I64, {})],
    "sum_of_differences": [(F64, {"S": F32})],
    "count_nonzeros": [(I64, {})],
    "extremum": [(F64, {"N": F64}), (BOOL, {"N": BOOL})],
    "count_products": [(I64, {})],
    "doti": [(C128, {"S": C64}), (C64, {"T": C64, "S": C64})],
}


def _reduction(found):
    return lambda target: [
        plan_reduce(found, total, _forms(found.parameters, **types), 1, 99, target)[0].kernel
        for total, types in REDUCTIONS[found.name]
    ]


def defined(*kinds):
    """Found by searching the package, so that none can be left out."""
    names = [module.name for module in pkgutil.walk_packages(rocmini.__path__, "rocmini.")]
    optional = "rocmini.runtime.gpu", "rocmini.switch.fusing", "rocmini.dask", "rocmini.torch"
    optional += tuple(f"rocmini.switch.filtering.{n}" for n in ("covering", "images", "signals"))
    modules = [importlib.import_module(name) for name in names if not name.startswith(optional)]
    return {v.name: v for module in modules for v in vars(module).values() if isinstance(v, kinds)}


# name: a function from a target to kernels
CATALOGUE = {
    **{f"transpose {name}": _transpose(*problem) for name, problem in TRANSPOSES.items()},
    **{f"fft {name}": _transform(*problem) for name, problem in TRANSFORMS.items()},
    **{f"fused {name}": _fused(*problem) for name, problem in FUSED.items()},
    **{f"signal {name}": plan for name, plan in SIGNALS.items()},
    "products float64": _products(Variant(F64, F64, plain=True, dots=True), I32),
    "products complex128": _products(Variant(C128, C128, conjugated=True), I64),
    "products bool": _products(Variant(BOOL, BOOL), I64),
    "sampled products": lambda target: [
        plan_sampling(*case) for case in ((F32, I32, 4, 8), (F64, I32, 1, 1), (C128, I64, 1, 8))
    ],
    "optimize": lambda target: [
        plan_spans(target.wave),
        *(plan_slice_entries(16, packs, target.wave) for packs in (True, False)),
    ],
    "solvers": lambda target: [
        plan_stage(method, stage, Preconditioner.DIAGONAL, C128, target.wave)
        for method, stages in [
            (cg.CG, (*cg.Stage, *SumStage)),
            (bicgstab.BICGSTAB, bicgstab.Stage),
            (cgs.CGS, cgs.Stage),
            (minres.MINRES, minres.Stage),
        ]
        for stage in stages
    ],
    "least squares": lambda target: [
        plan_stage(method, stage, Preconditioner.NONE, C128, target.wave)
        for method in (golub_kahan.LSQR, golub_kahan.LSMR)
        for stage in golub_kahan.Stage
    ],
    "bases": lambda target: [
        *(
            plan(t, target.wave)
            for plan in (plan_project, plan_subtract, plan_gram)
            for t in (F32, F64, C128)
        ),
        *(plan_combine(*shape) for shape in ((F64, 32), (C128, 16), (C128, 1))),
    ],
    "staged solves": lambda target: [
        plan(value, target.wave)
        for plan in (plan_inverting, plan_band_product)
        for value in (F32, F64, C64, C128)
    ],
    "triangles": lambda target: [
        plan_finding(I32),
        plan_finding(I64),
        *(
            plan(*types, target.wave)
            for plan in (plan_solving, plan_factoring)
            for types in ((F64, I32), (C128, I64))
        ),
    ],
    "multigrid": lambda target: [
        plan_relaxing(*types) for types in ((F64, F64, I32), (F32, C128, I32), (C64, C128, I64))
    ],
    "multigrid blocks": lambda target: [
        plan_relaxing(*types, BLOCK_COLUMNS) for types in ((F64, F64, I32), (C128, C128, I64))
    ],
    "Taylor terms": lambda target: [
        plan_term(*types)
        for types in ((F64, F64, I32), (F32, C64, I32), (C128, C128, I64, BLOCK_COLUMNS))
    ],
    "dot products of blocks": lambda target: [
        plan_gram(t, target.wave, "cross") for t in (F32, F64, C128)
    ],
    "multigrid set-up": lambda target: [
        plan_set_up(jobs, *types, target.wave)
        for jobs in (Job, SystemJob, ReductionJob)
        for types in ((F32, I32), (C128, I64))
    ],
    "multigrid modes": lambda target: [
        plan_orthonormalizing(*types, target.wave) for types in ((F32, I32), (C128, I64))
    ],
    "non-uniform FFT": lambda target: [
        kernel
        for case in ((F32, 3, 7), (F64, 3, 16), (F64, 1, 16))
        for kernel in plan_kernels(*case)
    ],
    "csr2ell": lambda target: [
        plan_csr2ell(8, I32, I32, np.dtype("u4"), tile_shape(5, 12, target), False),
        plan_csr2ell(16, I64, I64, np.dtype("u8"), tile_shape(1, 24, target), True),
        plan_csr2ell(16, I64, I64, np.dtype("u8"), tile_shape(99, 24, target), True),
    ],
    "segmented reduction": lambda target: [
        plan_segmented(*types, operation, 99, 9, False, False, target)[0].kernel
        for types in ((C128, I64), (BOOL, I32))
        for operation in (np.add, np.maximum)
    ],
    "scan": lambda target: [plan_scan(99, 4, total, target)[0].kernel for total in (I32, I64)],
    "row indices": lambda target: [
        plan_row_indices(t, rows, 9, target)[0].kernel for t, rows in ((I32, 9), (I64, 2**31))
    ],
    "dense sums": lambda target: [
        plan_dense_sums(*types)
        for types in ((C128, I64, True), (C64, I32, True), (F64, I32, False), (BOOL, I32, True))
    ],
    "merged rows": lambda target: [
        plan_merge_rows(*types, pairs, target.wave)
        for types in ((C128, I64), (BOOL, I32))
        for pairs in (True, False)
    ],
    "chirps": lambda target: [chirps.plan_tables(dtype) for dtype in (C64, C128)],
    "general FFT": lambda target: list(general.KERNELS.values()),
    "chosen columns": lambda target: [
        plan_keeping(*types, target.wave) for types in ((C128, I64), (BOOL, I32))
    ],
    "live indices": _live_products(Variant(F64, F64, plain=True), I32),
    "live indices, wide": _live_products(Variant(C128, C128, conjugated=True), I64),
    "sparse times sparse": lambda target: [
        fitted_merge(*types, target)[0] for types in ((C128, I64), (F64, I32), (BOOL, I32))
    ],
    "hashed rows": lambda target: [
        plan_hashing(*types, target.wave)
        for types in ((C128, I64), (F64, I32), (BOOL, I32), (None, I32))
    ],
    "sort": lambda target: [
        *_kernels(plan_sort(9, 9, (I32, I32, F64), target)),
        *_kernels(plan_sort(2**31, 9, (I64, I64, C128), target)),
        *_kernels(plan_sort(9, 9, (I32, I32, BOOL), target)),
    ],
    "row survey": lambda target: [plan_row_survey(I64, target.wave)],
    **{f"loop {name}": _loop(*case) for name, case in LOOPS.items()},
    **{f"map {name}": _map(found) for name, found in defined(Map, ReductionKernel).items()},
    **{f"reduce {name}": _reduction(found) for name, found in defined(Reduce).items()},
}
