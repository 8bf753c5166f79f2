import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

from bench import meshes
from rocmini import sparse
from rocmini.sparse._algorithms.known_product import product_on, product_pattern
from rocmini.sparse.linalg import amg
from rocmini.sparse.linalg._multigrid.survey import is_hermitian
from tests.support import assert_close, assert_same_bits, random

from .problems import to_device


def twisted(A):
    """Complex and Hermitian, with its phases as the mode."""
    phases = np.exp(1j * np.arange(A.shape[0]))
    return scipy.sparse.diags_array(phases) @ A @ scipy.sparse.diags_array(phases.conj()), phases


def graph(rng, n):
    """With hubs, many components and lone vertices."""
    ends = rng.integers(0, n, n), (n * rng.random(n) ** 6).astype(int)
    W = scipy.sparse.coo_array((np.ones(n), ends), (n + 9, n + 9))
    return scipy.sparse.csgraph.laplacian(W + W.T).tocsr()


# the matrix and its modes, and the limit on iterations
PROBLEMS = {
    "Poisson": (lambda rng: (meshes.diffusion((40, 41)), None), 14),
    "negative": (lambda rng: (-meshes.diffusion((11, 12, 9)), None), 14),
    "jumps": (lambda rng: (meshes.islands(48), None), 25),
    "anisotropy": (lambda rng: (meshes.anisotropic(36), None), 16),
    "Neumann": (lambda rng: (meshes.diffusion((36, 36), is_grounded=False), None), 14),
    "graph": (lambda rng: (graph(rng, 1500), None), 30),
    "Dirichlet rows": (lambda rng: (meshes.with_fixed_rows(36), None), 10),
    "convection": (lambda rng: (meshes.convection(36), None), 12),
    "a gale": (lambda rng: twisted(meshes.convection(30, 3000)), 6),
    "elasticity": (lambda rng: meshes.elasticity(20), 15),
    "complex": (lambda rng: twisted(meshes.diffusion((30, 30))), 14),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_few_iterations(where, rng, name):
    (A, modes), limit = PROBLEMS[name][0](rng), PROBLEMS[name][1]
    b = A @ random(rng, A.shape[0], A.dtype)
    M = amg(to_device(where, A), near_nullspace=modes)
    x, info = M.solve(where.put(b), rtol=1e-8, maxiter=limit)
    assert info == 0 and np.linalg.norm(A @ where.get(x) - b) <= 1e-8 * np.linalg.norm(b)
    assert ("AIR" in str(M)) == (name == "a gale") and "stalled" not in str(M)
    assert 1 < M.operator_complexity < (4 if "AIR" in str(M) else 2.2)


@pytest.fixture(scope="module", params=["graph", "convection", "a gale", "elasticity", "complex"])
def on_the_host(request):
    """Of module scope, so that it is built before any emulator is on."""
    A, modes = PROBLEMS[request.param][0](rng := np.random.default_rng(0))
    units = scipy.sparse.diags_array(scales := rng.uniform(1, 2, A.shape[0]))  # to break ties
    A, modes = units @ A @ units, 1 / scales if modes is None else (modes.T / scales).T
    M = amg(sparse.csr_array(A, device="cpu"), near_nullspace=modes)
    b = A @ random(rng, A.shape[0], A.dtype)
    return A, modes, b, M @ b, str(M), is_hermitian(M._A._stored())


def test_the_kernels_build_the_hosts_hierarchy(on_the_host, kernels):
    A, modes, b, result, levels, is_symmetric = on_the_host
    M = amg(to_device(kernels, A), near_nullspace=modes)
    assert str(M) == levels
    assert_close(kernels.get(M @ kernels.put(b)), result, 1e4)
    assert is_hermitian(M._A._stored()) == is_symmetric == (abs(A - A.T.conj()).max() < 1e-9)


def test_iterations_do_not_grow(rng):
    A = sparse.csr_array(meshes.diffusion((500, 500)))
    M = amg(A.astype("f"))
    assert M.operator_complexity < 1.4
    assert sparse.linalg.cg(A, random(rng, 500**2, "d"), rtol=1e-8, M=M, maxiter=17)[1] == 0


def test_a_cycle_is_symmetric_positive_and_repeatable(where, rng):
    A = meshes.diffusion((20, 19), lambda _, i, j: 10 ** rng.uniform(-2, 2, (i + j).shape))
    M, X = amg(to_device(where, A)), random(rng, (380, 5), "d")
    Y = where.get(M @ where.put(X))
    assert_close(X.T @ Y, Y.T @ X, 100)
    assert np.linalg.eigvalsh(X.T @ Y).min() > 0
    assert_same_bits(where.get(pickle.loads(pickle.dumps(M)) @ where.put(X)), Y)
    assert scipy.sparse.linalg.cg(A, X[:, 0], M=M, maxiter=40)[1] == 0


def test_the_scale_of_a_mode_does_not_matter(where):
    A, sizes = meshes.convection(15).astype("D"), (1.0, 2.0**-1060)
    plain, tiny = (str(amg(to_device(where, A), near_nullspace=np.full(225, s))) for s in sizes)
    assert tiny == plain


def test_the_adjoint(where, rng):
    A, modes = twisted(meshes.convection(15))
    M, (x, y) = amg(to_device(where, A), near_nullspace=modes), random(rng, (2, 225), "D")
    image = where.get(M @ where.put(x))
    assert_close(np.vdot(where.get(M.rmatvec(where.put(y))), x), np.vdot(y, image), 1000)
    assert_close(where.get(where.put(y) @ M) @ x, y @ image, 1000)


def test_update(where, rng):
    A, b = meshes.diffusion((30, 30)), where.put(random(rng, 900, "d"))
    M = amg(given := to_device(where, A))
    before = where.get(M @ b)
    given.data *= 4
    assert_same_bits(where.get(M @ b), before)
    M.update(given)
    assert_close(where.get(M @ b), before / 4, 100)

    later = meshes.diffusion((30, 30), lambda _, i, j: 2 + np.sin(i / 5 + j))
    M.update(later.tocoo())
    x, info = M.solve(b, rtol=1e-8, maxiter=16)
    assert info == 0
    assert_close(later @ where.get(x), where.get(b), 1e8)
    with pytest.raises(ValueError, match="pattern has changed"):
        M.update(A[::-1])
    with pytest.raises(ValueError, match="NaN"):
        M.update(A * np.nan)
    assert_same_bits(where.get(M.solve(b, rtol=1e-8)[0]), where.get(x))


@pytest.mark.parametrize("rows", [0, 3, 5000])
def test_nothing_to_coarsen(where, rows):
    diagonal = np.arange(1, rows + 1)
    M = amg(to_device(where, scipy.sparse.diags_array(diagonal, shape=(rows, rows), dtype=int)))
    x, info = M.solve(where.put(diagonal), maxiter=2)
    assert info == 0 and ("stalled" in str(M)) == (rows > 128)
    assert_close(where.get(x), np.ones(rows), 99)


def test_wide_indices_and_no_entries(where, rng):
    A, b = meshes.diffusion((15, 15)), where.put(random(rng, 225, "d"))
    arrays = [where.put(a) for a in (A.data, A.indices.astype("q"), A.indptr.astype("q"))]
    wide = sparse.csr_array(tuple(arrays), A.shape)
    assert_same_bits(where.get(amg(wide) @ b), where.get(amg(to_device(where, A)) @ b))
    assert not where.get(amg(to_device(where, scipy.sparse.csr_array(A.shape))) @ b).any()


def test_a_hub_does_not_fill_the_levels():
    chain = meshes.diffusion((20000,))
    spokes = np.full((1, 20000), -0.5)
    A = scipy.sparse.block_array(
        [[chain + scipy.sparse.eye_array(20000) / 2, spokes.T], [spokes, [[1e4]]]]
    )
    A = sparse.csr_array(A @ scipy.sparse.eye_array(20001))
    M = amg(A)
    assert M.operator_complexity < 2 and M.solve(np.ones(20001), maxiter=40)[1] == 0


@pytest.mark.parametrize(("n", "dtype"), [(1000, "d"), (20000, "f")])
def test_a_stars_null_space_is_not_inverted(where, rng, n, dtype):
    spokes = scipy.sparse.coo_array((np.ones(n - 1), (np.zeros(n - 1, int), np.r_[1:n])), (n, n))
    A = scipy.sparse.csgraph.laplacian(spokes + spokes.T).tocsr().astype(dtype)
    M, b = amg(to_device(where, A)), A @ random(rng, n, dtype)
    assert 0 < where.get(M @ where.put(np.ones(n, dtype))).mean() < 99
    x, info = M.solve(where.put(b), rtol=1e-3, maxiter=9)
    assert info == 0 and np.linalg.norm(A @ where.get(x) - b) < 2e-3 * np.linalg.norm(b)


def test_known_products(where, rng):
    A, B = (
        scipy.sparse.random_array(shape, density=0.1, rng=rng, format="csr")
        for shape in ((40, 70), (70, 30))
    )
    left, right = to_device(where, A)._stored(), to_device(where, B)._stored()
    pattern = product_pattern(left.backend, left.pattern, right.pattern)
    assert_close(where.get(product_on(pattern, left, right).data), (A @ B).sorted_indices().data, 2)


def test_bad_arguments(where):
    A = to_device(where, np.eye(3))
    for call, message in [
        (lambda: amg(A[:2]), "square"),
        (lambda: amg(A[::-1]), "zero on its diagonal, in row 0"),
        (lambda: amg(A * np.inf), "infinity in row 0"),
        (lambda: amg(A, near_nullspace=np.ones(4)), "near_nullspace"),
        (lambda: amg(A, near_nullspace=np.ones((3, 99))), "near_nullspace"),
        (lambda: amg(A, near_nullspace=[1, np.nan, 1]), "near_nullspace"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="complex"):
        amg(A).update(A * 1j)
