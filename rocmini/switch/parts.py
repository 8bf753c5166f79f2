"""Which of CuPy's functions get which new body. It imports neither CuPy nor the bodies."""

from enum import Enum
from typing import NamedTuple


class Call(Enum):
    """How a body is called."""

    INSTEAD = 1  # with the function's arguments
    AROUND = 2  # with the original function, and then those
    TO_BUILD = 3  # once, with the original function; it returns what to call instead


class Row(NamedTuple):
    functions: str  # their paths from CuPy's package, with spaces between them
    body: str  # in a module of this package
    call: Call = Call.INSTEAD
    keywords: str = ""  # that the body takes and CuPy's function does not


def _on(owners: str, names: str) -> str:
    return " ".join(f"{owner}.{name}" for owner in owners.split() for name in names.split())


def _around(functions: str, body: str) -> Row:
    return Row(functions, body, Call.AROUND)


def _built(functions: str, body: str) -> Row:
    return Row(functions, body, Call.TO_BUILD)


_FOURIER = "fft fft2 fftn ifft ifft2 ifftn rfft rfft2 rfftn irfft irfft2 irfftn hfft ihfft"
_FILTERS = "lfilter filtfilt sosfilt sosfiltfilt upfirdn resample_poly decimate"
_IMAGE_FILTERS = (
    "correlate1d convolve1d gaussian_filter gaussian_filter1d uniform_filter uniform_filter1d "
    "sobel prewitt"
)
_CSR, _CSC, _COO, _DIA = "csr_array", "csc_array", "coo_array", "dia_array"
_COMPRESSED = f"{_CSR} {_CSC}"
_NONLINEAR = (
    "arcsin arcsinh arctan arctanh ceil deg2rad expm1 floor log1p rad2deg rint sign sin sinh sqrt "
    "tan tanh trunc __abs__ __round__ power _bool_reduction_carrier"
)

# Each argument of `patch_cupy` has rows for some of CuPy's packages.
FFT = {
    "cupy": [
        _built(_on("fft", _FOURIER), "transforms.as_numpy"),
        _built("fft._fft._fft", "transforms.for_fftpack"),
    ],
    "cupyx.scipy.fft": [
        _built(f"{_FOURIER} hfft2 hfftn ihfft2 ihfftn", "transforms.as_scipy"),
        _built("dct dctn idct idctn dst dstn idst idstn", "transforms.as_trigonometric"),
        _built("fht ifht", "transforms.as_hankel"),
    ],
    "cupyx.scipy.fftpack": [
        _built("fft2 ifft2 fftn ifftn", "transforms.as_fftpack"),
        _built("get_fft_plan", "transforms.as_planner"),
    ],
}

SPARSE = {
    "cupyx.scipy.sparse": [
        Row(_on(_COMPRESSED, "_add_sparse"), "matrices.add"),
        Row(_on(_COMPRESSED, "_convert_dense"), "matrices.from_dense"),
        Row(_on(_COMPRESSED, "sort_indices"), "matrices.sort_indices"),
        Row(_on(_COMPRESSED, "toarray"), "matrices.toarray"),
        Row(_on(_COMPRESSED, "tocoo"), "matrices.tocoo"),
        Row(f"{_CSR}.tocsc {_CSC}.tocsr", "matrices.other_orientation"),
        Row(f"{_CSR}.eliminate_zeros", "matrices.eliminate_zeros"),
        Row(f"{_CSR}.sum_duplicates", "matrices.sum_duplicates"),
        Row(f"{_CSR}.has_canonical_format.fget", "matrices.is_canonical"),
        Row(f"{_CSR}.has_sorted_indices.fget", "matrices.is_sorted"),
        Row(f"{_CSR}._major_index_fancy", "matrices.index_major"),
        _around(f"{_CSR}._minor_index_fancy", "matrices.index_minor"),
        _around(_on(_COO, "tocsr tocsc"), "matrices.compress"),
        Row(f"{_COO}.sum_duplicates", "matrices.sum_triplets"),
        _around(f"{_DIA}.tocsr", "matrices.from_diagonals"),
        _around(_on(_COMPRESSED, "_matmul_dispatch"), "products.compressed_times"),
        _around(f"{_COO}._matmul_dispatch", "products.others_times"),  # which is DIA's too
        _around(f"{_DIA}._rmatmul_dispatch", "products.times_any"),
        _around(f"{_CSR}._with_data", "products.with_data"),
        _around("diags", "products.diags"),
        _around(_on(_CSR, _NONLINEAR), "corrections.on_summed"),
        _around(_on(_COO, "diagonal nonzero count_nonzero"), "corrections.with_valid_flag"),
        _around(_on(_CSR, "_set_many _zero_many"), "corrections.sum_then_write"),
        _around(f"{_CSR}.multiply", "corrections.on_canonical"),
        _around(f"{_CSR}.count_nonzero", "corrections.count_nonzeros"),
        _around(f"{_CSR}.diagonal", "corrections.diagonal"),
        _around(_on(_COMPRESSED, "_getrow _getcol"), "corrections.row_or_col"),
        _around(f"{_COO}.dot _csr.multiply_by_scalar", "corrections.on_summed_if_bool"),
        _around(f"{_DIA}.diagonal", "corrections.whole_diagonal"),
        _around(f"{_CSR}._min_or_max", "corrections.extreme"),
        _around(f"{_CSR}._get_arrayXarray", "corrections.after_validation"),
        Row(f"{_CSR}._get_arrayXslice", "corrections.rows_and_slice"),
        _around(f"{_CSR}.astype", "corrections.astype"),
        _around(f"{_CSR}.setdiag", "corrections.setdiag"),
        _around(f"{_CSR}._comparison", "corrections.comparison"),
        _around(f"{_CSR}._maximum_minimum", "corrections.maximum_minimum"),
        _around(f"{_CSR}._arg_min_or_max", "corrections.arg_extreme"),
    ],
    "cupyx.scipy.sparse.linalg": [
        _around("cg cgs bicgstab", "solvers.like_cg"),
        *(Row(name, f"solvers.{name}") for name in ("gmres", "minres", "lsmr", "lsqr")),
        Row("eigsh", "solvers.eigsh", keywords="M sigma Minv OPinv mode"),
        *(Row(name, f"solvers.{name}") for name in ("svds", "lobpcg")),
        *(Row(name, f"solvers.{name}") for name in ("spsolve", "spsolve_triangular")),
        *(_around(name, f"solvers.{name}") for name in ("splu", "spilu")),
        _around("SuperLU.__init__", "solvers.keep_factors"),
        Row("SuperLU.solve", "solvers.solve_with_factors"),
    ],
    "cupyx.scipy.sparse.csgraph": [Row("connected_components", "solvers.connected_components")],
}

SIGNAL = {
    "cupy": [_around("_math.misc._fft_convolve", "signals.numpy_convolve")],
    "cupyx.scipy.signal": [
        _built("convolve correlate fftconvolve oaconvolve hilbert hilbert2", "signals.as_scipy"),
        _built("periodogram welch csd coherence stft istft spectrogram", "signals.as_scipy"),
        _built("czt zoom_fft resample", "signals.as_scipy"),
        _around("CZT.__call__", "signals.planned_czt"),
        *(_around(name, f"filtering.signals.{name}") for name in _FILTERS.split()),
        _around("_signaltools._correlate2d", "filtering.signals.convolve_2d"),
    ],
    "cupyx.scipy.ndimage": [
        _around("_filters._correlate_or_convolve", "filtering.images.correlate_or_convolve"),
        *(_around(name, f"filtering.images.{name}") for name in _IMAGE_FILTERS.split()),
    ],
}
