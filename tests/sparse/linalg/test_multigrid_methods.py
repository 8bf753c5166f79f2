"""Multigrid for solids and for convection, the choice between methods, and blocks."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import rocmini
from bench import elements, meshes
from rocmini import sparse
from rocmini.sparse.linalg import amg
from rocmini.sparse.linalg._multigrid import smoothing
from rocmini.sparse.linalg._multigrid.convergence import rate_of
from rocmini.sparse.linalg._multigrid.cycle import Level, Relaxer
from tests.support import assert_close, assert_same_bits, random, random_view

from .problems import to_device


def assert_solves(where, rng, A, M, limit):
    b = random(rng, A.shape[0], A.dtype)
    x, info = M.solve(where.put(b), rtol=1e-7, maxiter=limit)
    assert info == 0 and np.linalg.norm(A @ where.get(x) - b) <= 1.1e-7 * np.linalg.norm(b)


def reordered(A, modes, order):
    return A[order][:, order], modes[order]


def by_component(A, modes):
    return reordered(A, modes, np.arange(len(modes)).reshape(-1, 3).T.ravel())


def on_rollers(A, modes):
    """Some nodes lose one of their unknowns."""
    return reordered(A, modes, np.delete(np.arange(len(modes)), np.s_[2:200:12]))


def held(A, modes, penalty=None):
    """Dirichlet conditions that stay in the matrix, in units in which the solid is very stiff."""
    is_held = (np.arange(len(modes)) % 51 < 2) * 1.0
    if penalty:
        return 1e9 * A + scipy.sparse.diags_array(penalty * is_held), modes
    return scipy.sparse.diags_array(1e9 - 1e9 * is_held) @ A + scipy.sparse.diags_array(
        is_held
    ), modes


def beam(**options):
    return elements.solid((3, 1, 1), (10, 4, 4), **options)


# the matrix and its modes, the number of modes used, and the limit on iterations
SOLIDS = {
    "a beam": (lambda: beam(jitter=0.25), 6, 20),
    "no modes": (lambda: (beam()[0], None), 3, 30),
    "by component, no modes": (lambda: (by_component(*beam())[0], None), 3, 30),
    "in a plane, no modes": (lambda: (-meshes.elasticity(14)[0], None), 2, 20),
    "rollers": (lambda: on_rollers(*beam()), 6, 20),
    "a penalty": (lambda: held(*beam(), 1e30), 6, 20),
    "nearly incompressible": (lambda: beam(poisson_ratio=0.49), 6, 45),
    "thin": (lambda: elements.plate(8, 3), 6, 25),
    "damped": (lambda: (beam()[0] * (1 + 0.1j), beam()[1]), 6, 12),
}


@pytest.mark.parametrize("name", SOLIDS)
def test_solids(where, rng, name):
    make, count, limit = SOLIDS[name]
    A, modes = make()
    M = amg(to_device(where, A), near_nullspace=modes)
    assert str(M).startswith(f"smoothed aggregation of nodes, with {count} modes")
    assert_solves(where, rng, A, M, limit)


def test_a_solid_with_dirichlet_rows(where, rng):
    A, modes = held(*beam())
    M, x = amg(to_device(where, A), near_nullspace=modes), random(rng, len(modes), "d")
    found, info = M.solve(where.put(A @ x), rtol=1e-12, maxiter=20)
    assert info == 0 and "of nodes" in str(M) and "l1" not in str(M)
    assert abs(where.get(found) - x).max() < 1e-6


FLOWS = {
    "upwinding": lambda: meshes.convection(26, 1e4),
    "a vortex": lambda: elements.streamline_diffusion(22, jitter=0.25),
    "along the grid": lambda: elements.streamline_diffusion(22, 1e-6, lambda x, y: (0, 1)),
    "three dimensions": lambda: elements.streamline_diffusion(
        10, 1e-5, lambda x, y, z: (y, -x, 0.1), 3
    ),
    "complex": lambda: meshes.convection(26, 3000) * (1 - 2j),
}


@pytest.mark.parametrize("name", FLOWS)
def test_flows(where, rng, name):
    M = amg(to_device(where, A := FLOWS[name]()))
    assert "(AIR)" in str(M) and "stalled" not in str(M)
    assert_solves(where, rng, A, M, 8)


@pytest.mark.parametrize("seed", range(4))
def test_no_cycle_amplifies_the_error(where, seed):
    rng = np.random.default_rng(seed)
    wind = rng.standard_normal(2) * (seed % 2)
    A = elements.streamline_diffusion(
        18, 10 ** rng.uniform(-9, -1), lambda *at: np.add(elements.vortex(*at), wind[:, None])
    )
    A = scipy.sparse.diags_array(10 ** rng.uniform(-3, 3, 256)) @ A
    errors = np.eye(256) - where.get(amg(to_device(where, A)) @ where.put(A.toarray()))
    assert abs(np.linalg.eigvals(errors)).max() < 1


def test_iterations_do_not_grow(rng):
    """On the host, whose hierarchy the kernels are held to."""
    for n in (6, 10):
        A, modes = elements.beam(n)
        M = amg(sparse.csr_array(A, device="cpu"), near_nullspace=modes)
        assert M.solve(random(rng, len(modes), "d"), rtol=1e-8, maxiter=20)[1] == 0
    for n in (30, 100):
        M = amg(sparse.csr_array(elements.streamline_diffusion(n), device="cpu"))
        assert M.solve(random(rng, M.shape[0], "d"), rtol=1e-8, maxiter=8)[1] == 0


def test_air_is_tightened_on_closed_streamlines(where, rng):
    M = amg(to_device(where, A := elements.streamline_diffusion(34, 1e-9)))
    assert "tolerance of 0.01\n" not in str(M) and "diverges" not in str(M)
    assert_solves(where, rng, A, M, 12)


def test_a_bad_estimate_falls_back_to_the_bound(where, rng, monkeypatch):
    monkeypatch.setattr(smoothing, "_MARGIN", 0.6)
    A, modes = beam()
    M = amg(to_device(where, A), near_nullspace=modes)
    assert "l1 weights" in str(M)
    assert_solves(where, rng, A, M, 30)


def test_an_indefinite_matrix_is_reported(where):
    A = meshes.diffusion((20, 20))
    M, shifted = amg(to_device(where, A)), to_device(where, A - scipy.sparse.eye_array(400))
    with pytest.warns(RuntimeWarning, match="no cycle that converges") as seen:
        assert "diverges" in str(amg(shifted))
        M.update(shifted)
    assert [warning.filename for warning in seen] == [__file__] * 2 and "diverges" in str(M)


def test_a_barely_indefinite_solid_is_reported(where):
    A, modes = beam(poisson_ratio=0.49)
    shift = 3 * np.linalg.eigvalsh(A.toarray())[0] * scipy.sparse.eye_array(len(modes))
    with pytest.warns(RuntimeWarning, match="no cycle that converges"):
        amg(to_device(where, A - shift), near_nullspace=modes)


def test_an_oscillating_error_is_not_taken_for_a_falling_one(where, rng):
    """One pair of eigenvalues, of size 1.2, turns the error through a long and thin ellipse."""
    for angle in rng.uniform(0.1, 1, 4):
        c, s = 1.2 * np.cos(angle), 1.2 * np.sin(angle)
        dense = np.eye(2) - [[c, -30 * s], [s / 30, c]]
        A, one = (Relaxer(to_device(where, m)._stored()) for m in (dense, np.eye(2)))
        assert rate_of([Level(A, [], [], inverse=one)], False) > 1.05


@pytest.mark.parametrize("up", [0.51, 0.52])
def test_the_rounding_of_a_singular_flow_is_not_inverted(rng, up):
    """On the host, since it takes many levels."""
    rates = scipy.sparse.diags_array([1 - up, up], offsets=[-1, 1], shape=(30000, 30000))
    A = sparse.csr_array(scipy.sparse.diags_array(rates.sum(1)) - rates, device="cpu")
    assert amg(A).solve(A @ random(rng, 30000, "d"), rtol=1e-7, maxiter=20)[1] == 0


def test_a_random_graph_keeps_to_aggregation(where, rng):
    links = np.arange(600).repeat(5), rng.integers(0, 600, 3000)
    A = scipy.sparse.eye_array(600) - 0.17 * scipy.sparse.coo_array((np.ones(3000), links)).T
    M = amg(to_device(where, A))
    assert str(M).startswith("smoothed aggregation\n")
    assert_solves(where, rng, A, M, 8)


def test_an_update_follows_the_wind(where, rng):
    M = amg(to_device(where, meshes.diffusion((26, 26))))
    flow = meshes.convection(26, 9000)
    for A in (flow, flow.T, meshes.diffusion((26, 26))):
        M.update(A)
        assert ("AIR" in str(M)) == (abs(A - A.T).max() > 0)
        assert_solves(where, rng, A, M, 12)


def test_an_update_keeps_a_solids_aggregates(where, rng):
    M = amg(to_device(where, beam()[0]))
    before, A = M._choice.hierarchy.coarsenings, beam(poisson_ratio=0.2)[0]
    M.update(A)
    assert M._choice.hierarchy.coarsenings[0] is before[0]
    assert_solves(where, rng, A, M, 30)


def test_a_hub_in_a_flow(where, rng):
    A, spokes = meshes.convection(30, 9000), np.full((1, 900), -0.5)
    A = scipy.sparse.block_array(
        [[A + scipy.sparse.eye_array(900) / 2, spokes.T], [spokes, [[451]]]]
    )
    M = amg(to_device(where, A))
    assert "AIR" in str(M) and M.operator_complexity < 4
    X = random(rng, (901, 3), "d")
    assert_close(where.get(M @ where.put(X))[:, 2], where.get(M @ where.put(X[:, 2])), 1e3)
    assert_solves(where, rng, A, M, 12)


@pytest.mark.parametrize("make", [lambda: beam()[0], FLOWS["a vortex"]], ids=["nodes", "AIR"])
@pytest.mark.parametrize("dtype", ["f", "D"])
def test_blocks_adjoints_and_pickles(where, rng, make, dtype):
    M = amg(to_device(where, make().astype(dtype)))
    assert ("AIR" in str(M)) == (make is FLOWS["a vortex"])
    X, y = random_view(rng, (M.shape[0], 7), dtype), random(rng, M.shape[0], dtype)
    M @ where.put(y)
    with rocmini.profile() as one:
        image = where.get(M @ where.put(y))
    with rocmini.profile() as block:
        Y = where.get(M @ where.put(X))
    assert len(block.launches) <= len(one.launches) + 1 and Y.dtype == dtype
    assert_close(Y, np.stack([where.get(M @ where.put(x)) for x in X.T], axis=1), 1e4)
    assert_close(where.get(M.rmatmat(where.put(X))).conj().T @ y, X.conj().T @ image, 1e4)
    assert_same_bits(where.get(pickle.loads(pickle.dumps(M)) @ where.put(y)), image)
