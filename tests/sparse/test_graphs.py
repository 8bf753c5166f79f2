"""Components and Laplacians agree with SciPy's."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.csgraph as theirs

import rocmini
from rocmini import sparse
from rocmini.sparse import csgraph
from tests.support import random


def edges(n, row, column):
    return scipy.sparse.coo_array((np.ones(len(row)), (row, column)), (n, n))


def check_components(where, graph, format="coo", **options):
    ours = sparse.coo_array(graph, device=where.device).asformat(format)
    count, labels = csgraph.connected_components(ours, **options)
    expected = theirs.connected_components(graph.tocsr(), **options)
    assert type(count) is int and count == expected[0] and labels.dtype == np.int32
    np.testing.assert_array_equal(where.get(labels), expected[1])


@pytest.mark.parametrize("format", ["coo", "csr", "csc", "ell"])
def test_random_graphs(where, rng, format):
    for n, count in (1, 0), (1, 2), (40, 0), (300, 150), (300, 330), (700, 2000):
        graph = edges(n, *rng.integers(0, n, (2, count)))
        for options in {}, {"connection": "Strong"}, {"directed": False, "connection": "strong"}:
            check_components(where, graph, format, **options)


N = 3000
STEPS = np.arange(N)
SHAPES = {
    "path": (STEPS[:-1], STEPS[1:]),
    "backwards": (STEPS[:0:-1], STEPS[-2::-1]),
    "shuffled": np.random.default_rng(0).permutation(N)[[STEPS[:-1], STEPS[1:]]],
    "zigzag": np.c_[STEPS, STEPS[::-1]].ravel()[[STEPS[:-1], STEPS[1:]]],
    "star": (STEPS, 0 * STEPS),
    "star around the last": (STEPS, 0 * STEPS + N - 1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_paths_and_stars_take_few_rounds(kernels, shape):
    with rocmini.profile() as seen:
        check_components(kernels, edges(N, *SHAPES[shape]))
    rounds = sum(launch.name == "hook_trees" for launch in seen.launches)
    assert 0 < rounds <= (np.log2(N) if shape == "shuffled" else 3)


def test_what_counts_as_an_edge(where):
    stored = scipy.sparse.coo_array(([0.0, 1, -1], ([0, 2, 2], [1, 3, 3])), (5, 5))
    check_components(where, stored)
    dense = np.zeros((5, 5))
    dense[0, 1:] = np.inf, np.nan, 1e-20, 0
    count, labels = csgraph.connected_components(where.put(dense))
    assert (count, where.get(labels).tolist()) == (4, [0, 1, 2, 0, 3])
    masked = np.ma.masked_equal([[9, 0, 9], [9, 9, 9], [9, 9, 9]], 9)
    assert csgraph.connected_components(masked, return_labels=False) == 2
    assert csgraph.connected_components(scipy.sparse.bsr_array(np.eye(4), blocksize=(2, 2)))[0] == 4
    assert csgraph.connected_components(sparse.csr_array((0, 0), device=where.device))[0] == 0


@pytest.mark.parametrize("dtype", ["i", "f", "D"])
@pytest.mark.parametrize("normed", [False, True])
def test_laplacian(where, rng, dtype, normed):
    dense = random(rng, (12, 12), dtype) * (rng.random((12, 12)) < 0.3)
    dense = (dense if dtype == "D" else abs(dense)).astype(dtype)
    dense[3] = dense[:, 3] = 0
    graph = sparse.csc_matrix(dense, device=where.device)
    for options in {}, {"use_out_degree": True}, {"symmetrized": True}:
        expected = theirs.laplacian(dense, normed, True, **options)
        L, diag = csgraph.laplacian(graph, normed, True, **options)
        assert type(L) is sparse.coo_matrix
        for found, wanted in zip((L.toarray(), diag), expected):
            np.testing.assert_allclose(where.get(found), wanted, 1e-5, strict=True)
    np.testing.assert_array_equal(where.get(graph.toarray()), dense)


def test_laplacian_in_each_form(where, rng):
    dense, X = rng.random((6, 6)), rng.random((6, 2))
    expected, graph = theirs.laplacian(dense), where.put(dense)
    np.testing.assert_allclose(where.get(csgraph.laplacian(graph)), expected)
    for form in "function", "lo":
        found = csgraph.laplacian(graph, form=form)(where.put(X))
        np.testing.assert_allclose(where.get(found), expected @ X)


@pytest.mark.parametrize(("dtype", "weight"), [("?", 1), ("B", 200), ("b", 100)])
def test_degrees_do_not_wrap_around(where, dtype, weight):
    L = csgraph.laplacian(sparse.csr_array(np.full((4, 4), weight, dtype), device=where.device))
    np.testing.assert_array_equal(L.get().toarray(), weight * (4 * np.eye(4) - 1))


def test_errors():
    for attempt, cause in [
        (lambda: csgraph.connected_components(np.ones((2, 3))), "square"),
        (lambda: csgraph.connected_components(np.ones(1)), "square"),
        (lambda: csgraph.connected_components(np.eye(2), connection="all"), "connection"),
        (lambda: csgraph.laplacian(np.eye(2), form="matrix"), "form"),
        (lambda: csgraph.laplacian(-np.ones((2, 2)), normed=True), "negative degree"),
    ]:
        with pytest.raises(ValueError, match=cause):
            attempt()
    for name in set(theirs.__all__) - set(csgraph.__all__):
        with pytest.raises(NotImplementedError, match=f"scipy.sparse.csgraph.{name}"):
            getattr(csgraph, name)
    assert not hasattr(csgraph, "dijkstra")
