"""Learns where to sample a family of images, by differentiating through their reconstruction."""

import torch

from rocmini.torch import nufft, nufft_adjoint


def phantoms(count, size, device):
    """Each image has three ellipses, which are wider than they are tall."""
    steps = torch.linspace(-1, 1, size, device=device)
    row, column, radius, brightness = torch.rand(4, count, 3, 1, 1, device=device)
    distances = (2 * (steps[:, None] - row + 0.5)) ** 2 + (steps - column + 0.5) ** 2
    return (brightness * (distances < (0.2 + 0.3 * radius) ** 2)).sum(1)


def reconstruct(images, points, steps=4):
    """Samples the images, and fits the samples by conjugate gradients."""

    def normal(x):
        return nufft_adjoint(nufft(x, points, eps=1e-4), points, x.shape[1:], eps=1e-4).real

    def dot(a, b):
        return (a * b).sum((1, 2), keepdim=True)

    x, residual = 0, (direction := normal(images))
    for _ in range(steps):
        product, squared = normal(direction), dot(residual, residual)
        length = squared / dot(direction, product)
        x, residual = x + length * direction, residual - length * product
        direction = residual + dot(residual, residual) / squared * direction
    return x


def error(images, points):
    return (reconstruct(images, points) - images).norm() / images.norm()


def learn(start, size, steps):
    points = start.clone().requires_grad_()
    optimizer = torch.optim.Adam([points], lr=1 / size)
    for _ in range(steps):
        optimizer.zero_grad()
        error(phantoms(8, size, start.device), points).backward()
        optimizer.step()
    return points.detach()


if __name__ == "__main__":
    from matplotlib import pyplot

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    start, unseen = 0.8 * torch.randn(150, 2, device=device), phantoms(64, 32, device)
    figure, rows = pyplot.subplots(2, 2, figsize=(6, 6), layout="constrained")
    for (above, below), points in zip(rows.T, (start, learn(start, 32, 200))):
        above.plot(*points.flip(1).T.tolist(), ".")
        above.set(xlim=(-3, 3), ylim=(-3, 3), title=f"error {error(unseen, points):.0%}")
        below.imshow(reconstruct(unseen, points)[0].tolist(), "gray")
        below.set_axis_off()
    figure.savefig("learned_sampling.png", dpi=80)
