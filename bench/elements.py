"""SciPy matrices from linear finite elements: solids, and convection with streamline diffusion."""

import itertools
import math

import numpy as np
import scipy.sparse as sp


def box(sides, counts, jitter=0.0):
    """The points of a grid, its simplices, and which points are inside. `jitter` moves those."""
    at = np.indices(counts).reshape(len(counts), -1).T
    is_inner = ((at > 0) & (at < np.array(counts) - 1)).all(axis=1)
    corners = np.flatnonzero((at < np.array(counts) - 1).all(axis=1))
    strides = [math.prod(counts[axis + 1 :]) for axis in range(len(counts))]
    paths = np.array([np.cumsum([0, *order]) for order in itertools.permutations(strides)])
    moved = at + is_inner[:, None] * np.random.default_rng(0).uniform(-jitter, jitter, at.shape)
    cells = (corners[:, None, None] + paths).reshape(-1, len(counts) + 1)
    return moved * sides / (np.array(counts) - 1), cells, is_inner


def _gradients(points, cells):
    """Those of each cell's hat functions, and its volume."""
    corners = np.concatenate([np.ones((*cells.shape, 1)), points[cells]], axis=2)
    volumes = abs(np.linalg.det(corners)) / math.factorial(points.shape[1])
    return np.linalg.inv(corners)[:, 1:].transpose(0, 2, 1), volumes


def _assembled(blocks, unknowns, is_free):
    row, column = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None, :])
    coordinates = row.ravel().astype("i"), column.ravel().astype("i")
    return sp.csr_array((blocks.ravel(), coordinates))[is_free][:, is_free]


def solid(sides, counts, poisson_ratio=0.3, jitter=0.0):
    """An elastic box that is clamped at x = 0, and its six rigid-body modes."""
    points, cells, _ = box(sides, counts, jitter)
    g, volumes = _gradients(points, cells)
    blocks = 2 * poisson_ratio / (1 - 2 * poisson_ratio) * np.einsum("cia,cjb->ciajb", g, g)
    blocks += np.einsum("cib,cja->ciajb", g, g)
    blocks += np.einsum("cij,ab->ciajb", g @ g.transpose(0, 2, 1), np.eye(3))
    blocks *= volumes[:, None, None, None, None]
    unknowns = (3 * cells[:, :, None] + np.arange(3)).reshape(-1, 12)
    at, shifts = points.repeat(3, axis=0), np.tile(np.eye(3), (len(points), 1))
    is_free = at[:, 0] > 0
    return _assembled(blocks, unknowns, is_free), np.hstack([shifts, np.cross(at, shifts)])[is_free]


def beam(n, **options):
    return solid((4, 1, 1), (4 * n, n, n), **options)


def plate(n, layers=6):
    return solid((1, 1, 0.01), (n, n, layers))


def vortex(x, y, *others):
    """Closed streamlines, in the square from -1 to 1."""
    return 2 * y * (1 - x * x), -2 * x * (1 - y * y), *(0.3 + 0 * z for z in others)


def streamline_diffusion(n, diffusion=1e-4, wind=vortex, dimensions=2, jitter=0.0):
    """Convection and diffusion in the unit square or cube, with Dirichlet conditions."""
    points, cells, is_inner = box((1,) * dimensions, (n,) * dimensions, jitter)
    g, volumes = _gradients(points, cells)
    winds = np.stack(np.broadcast_arrays(*wind(*(2 * points.T - 1)), points[:, 0])[:-1], axis=1)
    speeds = np.linalg.norm(winds[cells].mean(axis=1), axis=1) + 1e-12
    tau = np.maximum(0, 1 - 2 * diffusion * n / speeds) / (2 * n * speeds)
    mass = (1 + np.eye(dimensions + 1)) / ((dimensions + 1) * (dimensions + 2))
    along = winds[cells] @ g.transpose(0, 2, 1)  # each hat's derivative, at each corner
    tested = np.eye(dimensions + 1) + tau[:, None, None] * along
    blocks = diffusion * g @ g.transpose(0, 2, 1) + tested.transpose(0, 2, 1) @ mass @ along
    return _assembled(blocks * volumes[:, None, None], cells, is_inner)
