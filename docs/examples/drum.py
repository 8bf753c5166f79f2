"""The lowest modes of an L-shaped drum: assembled node by node, solved by LOBPCG with multigrid."""

import numpy as np

from rocmini import sparse


def assemble(size):
    """Which points of a square grid are on the skin, and -∇² among those."""
    x, y = np.meshgrid(*2 * [np.linspace(-1, 1, 2 * size + 1)])
    inside = (np.maximum(abs(x), abs(y)) < 1) & (np.minimum(x, y) < -0.5 / size)
    number = np.cumsum(inside).reshape(inside.shape) - 1
    A = sparse.lil_array((inside.sum(),) * 2)
    A.setdiag(4)
    for i, j in np.argwhere(inside):
        for neighbour in (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1):
            if inside[neighbour]:
                A[number[i, j], number[neighbour]] = -1
    return inside, A.tocsr() * size**2


def modes(A, count):
    """The squares of the lowest frequencies, and their shapes as columns."""
    guess = np.random.default_rng(0).standard_normal((A.shape[0], count))
    M = sparse.linalg.amg(A)
    return sparse.linalg.lobpcg(A, guess, M=M, tol=1e-4, maxiter=100, largest=False)


if __name__ == "__main__":
    from matplotlib import pyplot

    inside, A = assemble(64)
    values, shapes = modes(A, 6)
    print("squared frequencies:", values.round(2))

    figure, panels = pyplot.subplots(2, 3, figsize=(6, 4.3), layout="constrained")
    for axes, value, shape in zip(panels.flat, values, shapes.T):
        skin, peak = np.full(inside.shape, np.nan), abs(shape).max()
        skin[inside] = shape
        axes.imshow(skin, cmap="coolwarm", vmin=-peak, vmax=peak, origin="lower")
        axes.set_title(f"ω² = {value:.2f}")
        axes.set_axis_off()
    figure.savefig("drum.png")
