import functools
import itertools

import numpy as np
import pytest

from rocmini import sparse

from . import matrices
from .harness import one_pass, peer_sparse, random, sized, xp

GENERATED = {
    "5-point stencil": functools.partial(matrices.stencil, 5),
    "27-point stencil": functools.partial(matrices.stencil, 27),
    "power-law graph": matrices.power_law,
}
products = pytest.mark.parametrize(
    ("product", "dtype"),
    [
        ("A @ x", "float32"),
        *itertools.product(["A.optimize() @ x"], ["float64", "float32"]),
        ("A.T @ x", "float64"),
        ("A @ X, 16 columns", "float64"),
    ],
)
on_shared_indices = pytest.mark.parametrize(
    ("product", "dtype"),
    [
        *itertools.product(["A @ x", "A.T @ x"], ["float64", "float32"]),
        ("A @ X, 16 columns", "float64"),
    ],
)


def compare_products(compare, family, case, product, arrays, shape, calls=10):
    ours = sparse.csr_array(arrays, shape, copy=not family.startswith("shared"))
    theirs = peer_sparse.csr_matrix(arrays, shape)
    if product == "A.T @ x":
        ours, theirs = ours.T, theirs.T
    elif product == "A.optimize() @ x":
        ours = ours.optimize()
    x = random((ours.shape[1], 16) if "X" in product else ours.shape[1:], ours.dtype)
    tolerance, calls = 50 * np.finfo(x.dtype).eps, 3 if x.ndim == 2 else calls
    moved = sum(array.nbytes for array in arrays) + x.nbytes * sum(shape) // len(x)
    floor = one_pass(xp.empty(moved // 16, "float64")) if calls < 100 else None
    compare(
        family,
        case,
        lambda: ours @ x,
        lambda: theirs @ x,
        tolerance=tolerance,
        calls=calls,
        floor=floor,
    )


@products
@pytest.mark.parametrize("name", GENERATED)
def test_generated_matrix(compare, name, product, dtype):
    family, case = f"{product}, {dtype}", name
    if name == "power-law graph":  # reported, but not part of the set
        family, case = name, family
    compare_products(compare, family, case, product, *GENERATED[name](dtype))


@products
def test_public_matrix(compare, matrix_file, product, dtype):
    case, matrix = (
        matrix_file.name.partition(".")[0],
        matrices.along_the_diagonal(matrix_file, dtype),
    )
    compare_products(compare, f"{product}, {dtype}", case, product, *matrix)


@on_shared_indices
@pytest.mark.parametrize("name", GENERATED)
def test_shared_indices_of_generated(compare, name, product, dtype):
    compare_products(compare, f"shared: {product}, {dtype}", name, product, *GENERATED[name](dtype))


@on_shared_indices
def test_shared_indices_of_public(compare, matrix_file, product, dtype):
    case, matrix = (
        matrix_file.name.partition(".")[0],
        matrices.along_the_diagonal(matrix_file, dtype),
    )
    compare_products(compare, f"shared: {product}, {dtype}", case, product, *matrix)


@pytest.mark.crowded
@pytest.mark.parametrize("name", GENERATED)
def test_plain_product_of_generated(compare, name):
    test_generated_matrix(compare, name, "A @ x", "float64")


@pytest.mark.crowded
def test_plain_product_of_public(compare, matrix_file):
    test_public_matrix(compare, matrix_file, "A @ x", "float64")


@pytest.mark.parametrize("name", GENERATED)
@pytest.mark.parametrize(("width", "order"), [(4, "C"), (64, "C"), (16, "F")])
def test_other_blocks(compare, name, width, order):
    arrays, shape = GENERATED[name]("float64")
    ours, theirs = sparse.csr_array(arrays, shape, copy=True), peer_sparse.csr_matrix(arrays, shape)
    X = xp.asarray(random((shape[1], width), "float64"), order=order)
    case = f"{name}, {width} columns, {order} order"
    compare(
        "A @ X, other blocks", case, lambda: ours @ X, lambda: theirs @ X, tolerance=1e-14, calls=2
    )


@pytest.mark.no_cub
@pytest.mark.parametrize("name", GENERATED)
def test_cost_of_optimize(compare, name):
    A = sparse.csr_array(*GENERATED[name]("float64"), copy=True)
    x = random(A.shape[1:], "float64")

    def fifty_products():
        for _ in range(50):
            A @ x

    compare("cost of optimize()", name, A.optimize, fifty_products, tolerance=None, calls=1)


def test_small_product(compare):
    columns = xp.arange(0, 5 * 1024, dtype="int32")
    arrays = random(columns.shape, "float64"), columns, xp.arange(0, 5121, 5, dtype="int32")
    compare_products(
        compare, "small calls", "A @ x, 1024 rows", "A @ x", arrays, (1024, 5120), calls=200
    )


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


@pytest.mark.no_cub
@pytest.mark.parametrize("points", [5, 27])
def test_csr2ell(compare, points):
    (data, indices, indptr), _ = matrices.stencil(points, "float64")
    values, columns = sparse.csr2ell(data, indices, indptr)
    used = (columns >= 0).T
    assert xp.array_equal(values.T[used], data) and xp.array_equal(columns.T[used], indices)
    moved = sum(array.nbytes for array in (data, indices, indptr, values, columns))
    same_traffic = random((moved // 8,), "float32")
    compare(
        "csr2ell",
        f"{points}-point stencil",
        lambda: sparse.csr2ell(data, indices, indptr),
        one_pass(same_traffic),
        tolerance=None,
    )


@pytest.mark.no_cub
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
