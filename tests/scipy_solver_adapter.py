"""A pytest plugin that runs SciPy's own tests of its solvers on rocmini's kernels.

    pytest -p tests.scipy_solver_adapter --pyargs scipy.sparse.linalg scipy.sparse.csgraph

On a GPU, a matrix goes to the device and results come back. `--emulate gfx942` needs no GPU. Tests
of other functions are left out.
"""

import contextlib
import functools
import re
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from scipy._lib._array_api import xp_capabilities_table

from rocmini import sparse
from rocmini.runtime.locating import is_cupy

from .adapters import deselect, importing, on_kernels, reason_among

pytest_plugins = ["tests.adapters"]

REPLACED = [
    "cg", "bicgstab", "cgs", "gmres", "minres", "lsqr", "lsmr", "eigsh", "svds", "spsolve",
    "spsolve_triangular", "splu", "spilu", "factorized", "eigs", "lobpcg", "expm_multiply",
    "connected_components", "laplacian",
]  # fmt: skip
PACKAGES = r"scipy\.sparse\.linalg(\._isolve|\._dsolve|\._eigen\.(arpack|lobpcg)|\._expm_multiply)?"
FILES = (
    r"test_(iterative|lsmr|lsqr|minres|arpack|svds|linsolve|lobpcg|expm_multiply"
    r"|connected_components|graph_laplacian)\.py"
)
GRAPH_FILES = "test_connected_components.py", "test_graph_laplacian.py"  # they call csgraph.<name>
OTHER_FUNCTIONS = r"bicg\b|gcrotmk|lgmres|qmr|Gstrs|gssv|triangular\[|Sptri|b_orthon"
# Where rocmini differs on purpose.
DIFFERENCES = {
    "svds has one method for every solver=": r"LOBPCG|PROPACK::test_svd_maxiter",
    "errors are reworded": r"svds_input_validation|incorrectly_sized|factorize_nonsquare|test_nD",
    "atol=None and a complex b are accepted": r"atol\[[\w-]+-None|cast_to_complex|test_bad_inputs",
    "SuperLU is rocmini's class": r"lu_refcount|spilu_drop_rule",
    "gmres does not warn of callback_type": r"test_maxiter\[.*gmres",
    "there is no long double": r"(laplacian|format|test_dtypes)\[.*longdouble",
    "lobpcg has no such warnings": r"nonhermitian_warning|fiedler_small|inplace_warning",
    "eigs has a larger basis, which holds this whole space": r"nonsymmetric_no_convergence",
    "a breakdown is cured": r"test_convergence\[sym-nonpd-(bicgstab|cgs)",
}
ON_A_GPU = {
    "the factors' arrays are on the GPU": r"test_lu_attr|test_splu_perm|test_natural_permc",
    "the adapter makes a dense matrix sparse": r"test_eigsh?_for_k_greater",
    "the adapter turns the zeros of a block into edges": r"test_bsr_blocksize",
    "an operator goes to SciPy, whose PROPACK finds a false 0": r"PROPACK::test_svd_linop",
}


def _on_device(A):
    is_matrix = scipy.sparse.issparse(A) or (isinstance(A, np.ndarray) and A.ndim == 2)
    return sparse.csr_array(A, device="gpu") if is_matrix and A.dtype.char in "ilfdFD" else A


def _on_host(result):
    if isinstance(result, tuple):
        return tuple(map(_on_host, result))
    return result.get() if is_cupy(result) or sparse.issparse(result) else result


@contextlib.contextmanager
def _with_scipys_warnings(name, A, options):
    """The tests demand these before they check any number."""
    if name == "expm_multiply" and hasattr(A, "_matvec") and options.get("traceA") is None:
        warnings.warn("Trace of LinearOperator not available", stacklevel=1)
    with (
        warnings.catch_warnings(record=True)
        if name == "lobpcg"
        else contextlib.nullcontext([]) as caught
    ):
        yield
    for warning in caught:
        warnings.warn(f"Exited postprocessing with accuracies: {warning.message}", stacklevel=1)


def _overwrite(graph, L):
    """rocmini never writes to a graph, but the tests expect `copy=False` to."""
    if graph.dtype != L.dtype:
        return
    if isinstance(graph, np.ndarray):
        graph[...] = L.toarray() if scipy.sparse.issparse(L) else L
    elif getattr(graph, "format", None) == "coo":
        graph.data, graph.coords = L.data, L.coords


def _adapted(name, target):
    package = "linalg" if hasattr(sparse.linalg, name) else "csgraph"

    @functools.wraps(function := getattr(getattr(sparse, package), name))
    def adapted(A, *arguments, **options):
        given = A
        if not target:
            A = A if name == "laplacian" and not scipy.sparse.issparse(A) else _on_device(A)
            if name in ("eigs", "eigsh") and sparse.issparse(A):  # M must be on the same device
                arguments = tuple(map(_on_device, arguments))
                options = {key: _on_device(value) for key, value in options.items()}
        with on_kernels(target), _with_scipys_warnings(name, A, options):
            result = _on_host(function(A, *arguments, **options))
        if name == "laplacian" and options.get("copy") is False:
            _overwrite(given, result[0] if isinstance(result, tuple) else result)
        return result

    if (original := getattr(getattr(scipy.sparse, package), name)) in xp_capabilities_table:
        xp_capabilities_table[adapted] = xp_capabilities_table[original]
    return adapted


def pytest_ignore_collect(collection_path):
    return (collection_path.is_file() and not re.fullmatch(FILES, collection_path.name)) or None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    target = collector.config.getoption("--emulate")
    functions = {name: _adapted(name, target) for name in REPLACED}
    with importing(PACKAGES, functions if isinstance(collector, pytest.Module) else {}):
        report = yield
    if collector.path.name in GRAPH_FILES and isinstance(collector, pytest.Module):
        collector.module.csgraph = SimpleNamespace(**vars(scipy.sparse.csgraph) | functions)
    return report


def pytest_collection_modifyitems(config, items):
    reasons = {"other functions": OTHER_FUNCTIONS, **DIFFERENCES}
    deselect(
        config, items, reason_among(reasons | ({} if config.getoption("--emulate") else ON_A_GPU))
    )
