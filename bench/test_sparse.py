import numpy as np
import pytest

from rocmini import sparse

from . import matrices
from .harness import one_pass, peer_sparse, random, sized, xp

precisions = pytest.mark.parametrize("dtype", ["float64", "float32"])


def compare_products(compare, family, case, arrays, shape, **options):
    ours, theirs = sparse.csr_array(arrays, shape), peer_sparse.csr_matrix(arrays, shape)
    x = random(shape[1:], ours.dtype)
    tolerance = 50 * np.finfo(x.dtype).eps
    compare(family, case, lambda: ours @ x, lambda: theirs @ x, tolerance=tolerance, **options)


@precisions
@pytest.mark.parametrize("points", [5, 27])
def test_stencil_product(compare, points, dtype):
    matrix = matrices.stencil(points, dtype)
    compare_products(compare, f"CSR A @ x, {dtype}", f"{points}-point stencil", *matrix)


@precisions
def test_public_matrix_product(compare, matrix_file, dtype):
    matrix = matrices.along_the_diagonal(matrix_file, dtype)
    compare_products(compare, f"CSR A @ x, {dtype}", matrix_file.name.partition(".")[0], *matrix)


@precisions
def test_power_law_product(compare, dtype):
    compare_products(compare, "CSR A @ x, power-law graph", dtype, *matrices.power_law(dtype))


def test_small_product(compare):
    columns = xp.arange(0, 5 * 1024, dtype="int32")
    arrays = random(columns.shape, "float64"), columns, xp.arange(0, 5121, 5, dtype="int32")
    compare_products(compare, "small calls", "A @ x, 1024 rows", arrays, (1024, 5120), calls=200)


@pytest.mark.parametrize("points", [5, 27])
def test_ell_product(compare, points):
    arrays, shape = matrices.stencil(points, "float64")
    ours, theirs = sparse.ell_array(arrays, shape), peer_sparse.csr_matrix(arrays, shape)
    x = random(shape[1:], "float64")
    compare(
        "ELL A @ x",
        f"{points}-point stencil",
        lambda: ours @ x,
        lambda: theirs @ x,
        tolerance=1e-14,
    )


@pytest.mark.parametrize("points", [5, 27])
def test_csr2ell(compare, points):
    (data, indices, indptr), _ = matrices.stencil(points, "float64")
    values, columns = sparse.csr2ell(data, indices, indptr)
    used = (columns >= 0).T
    assert xp.array_equal(values.T[used], data) and xp.array_equal(columns.T[used], indices)
    moved = sum(array.nbytes for array in (data, indices, indptr, values, columns))
    same_traffic = random((moved // 8,), "float32")
    compare(
        "csr2ell, beside a copy of as many bytes",
        f"{points}-point stencil",
        lambda: sparse.csr2ell(data, indices, indptr),
        one_pass(same_traffic),
        tolerance=None,
    )


def test_ell_width(compare):
    indptr = xp.cumsum(random(sized([2**26 + 1]), "int32") % 16).astype("int32")
    compare(
        "level 1 and ell_width",
        f"ell_width, {indptr.size - 1} rows",
        lambda: sparse.ell_width(indptr),
        lambda: int(xp.diff(indptr).max()),
    )


def test_ell_width_on_the_device(compare):
    indptr = xp.cumsum(random(sized([2**26 + 1]), "int32") % 16).astype("int32")
    out = xp.empty((), "int32")
    compare(
        "level 1 and ell_width",
        f"ell_width with out=, {indptr.size - 1} rows",
        lambda: sparse.ell_width(indptr, out=out),
        lambda: xp.diff(indptr).max(),
    )


def test_roti(compare):
    c, s, y = 0.6, 0.8, random(sized([2**26]), "float64")
    indices = xp.arange(0, y.size, 4, dtype="int32")
    x = random(indices.shape, "float64")[::-1].copy()
    their_x, their_y = x.copy(), y.copy()

    def ours():
        sparse.roti(x, indices, y, c, s, check=False)
        return y

    def theirs():
        old = their_y[indices]
        their_y[indices], their_x[:] = c * old - s * their_x, c * their_x + s * old
        return their_y

    compare("level 1 and ell_width", f"roti, every 4th of {y.size}", ours, theirs, tolerance=1e-15)
