"""Random programs. Their choices depend on shapes and dtypes only, so every run makes the same."""

import numpy as np

from tests.support import random_view

SCALARS = [2, 0.5, 1.5j, True, np.float32(0.25), np.float64(1.25), np.int8(3), np.complex64(1 - 1j)]


def arguments(seed, shapes=((6, 8), (5, 12), (2, 4, 6), (16,), (3, 7))):
    rng = np.random.default_rng(seed)
    shape, precision = shapes[rng.integers(len(shapes))], rng.choice(["fF", "dD", "fFdDi?"])
    smaller = tuple(n if rng.random() < 0.5 else 1 for n in shape)[rng.integers(len(shape)) :]
    arrays = [random_view(rng, s, rng.choice([*precision])) for s in (shape, shape, smaller)]
    if seed % 5 == 0 and arrays[1].dtype.kind in "fc":
        arrays[1][(0,) * len(shape)] = np.nan
    return arrays


class Program:
    def __init__(self, seed, steps, transforms=True):
        self.seed, self.steps, self.transforms = seed, steps, transforms

    def __call__(self, xp, *arrays):
        self.xp, self.rng = xp, np.random.default_rng(self.seed)
        self.values = list(arrays)
        moves = [self.binary] * 4 + [self.unary, self.view, self.write, self.shift] * 2
        moves += [self.choice, self.total, self.unfused, self.stencil]
        moves += [self.transform, self.filter] * 2 * self.transforms
        for _ in range(self.steps):
            value = self.pick(moves)(self.recent())
            if value is not None and value.ndim:
                self.values.append(value)
            if len(self.values) > 3 and self.rng.random() < 0.6:
                del self.values[self.rng.integers(len(self.values) - 1)]
        return tuple(self.values.pop() for _ in range(self.rng.integers(1, 4)))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def recent(self):
        return self.values[-1] if self.rng.random() < 0.6 else self.pick(self.values)

    def partner(self, x, may_grow=True):
        def suits(y):
            pairs = zip(x.shape[::-1], y.shape[::-1])
            grows = y.ndim > x.ndim or any(n < m for n, m in zip(x.shape[::-1], y.shape[::-1]))
            return all(n == m or 1 in (n, m) for n, m in pairs) and (may_grow or not grows)

        return self.pick([y for y in self.values if suits(y)] or [x])

    def axis(self, x):
        return int(self.rng.integers(-x.ndim, x.ndim))

    def binary(self, x):
        y = self.partner(x) if self.rng.random() < 0.7 else self.pick(SCALARS)
        x, y = (x, y) if self.rng.random() < 0.5 else (y, x)
        return self.pick([lambda: x + y, lambda: x * y, lambda: x / (abs(y) + 1.5)])()

    def unary(self, x):
        xp, x = self.xp, x if x.dtype.kind in "fc" else x.astype("float32")
        bounded = x / (1 + abs(x))
        return self.pick(
            [
                lambda: xp.exp(1j * bounded.real),
                lambda: xp.sqrt(abs(x) + 1),
                lambda: bounded**3 - x,
                lambda: -x.conj(),
                lambda: x.real,
                lambda: x.astype("complex128"),
                lambda: x.copy(),
            ]
        )()

    def view(self, x):
        parts = [slice(None), slice(None, None, -1), slice(None, None, 2), slice(-3, None), -1]
        index = [self.pick(parts) for _ in range(self.rng.integers(1, x.ndim + 1))]
        index += [None] * (x.ndim < 3 and self.rng.random() < 0.3)
        return x.T if self.rng.random() < 0.2 else x[(*index, ...)]

    def stencil(self, x):
        return x[1:] + 0.5 * x[:-1] if len(x) > 1 else None

    def write(self, x):
        y = self.partner(x, may_grow=False)
        if x.dtype.kind not in "fc" or not np.can_cast(y.dtype, x.dtype, "same_kind"):
            return
        way = self.rng.integers(6)
        if way == 0:
            x += y
        elif way == 1:
            x *= 0.5 * y
        elif way == 2:
            x[...] = y
        elif way == 3:
            x[::2] -= x[::-2] * 0.5
        elif way == 4:
            self.xp.multiply(y, 0.5, out=x)
        elif self.transforms:
            x[:] = self.xp.fft.ifft(self.xp.fft.fft(x) * y).real

    def shift(self, x):
        fft, axis = self.xp.fft, self.axis(x)
        ways = [lambda: fft.fftshift(x), lambda: fft.ifftshift(x, axis)]
        return self.pick([*ways, lambda: self.xp.roll(x, 3, axis)])()

    def choice(self, x):
        y = self.partner(x)
        if x.dtype.kind == "f" and self.rng.random() < 0.5:
            return self.xp.clip(x, -0.5, 0.75)
        return self.xp.where(x.real > 0.123, x, y)

    def total(self, x):
        function = self.pick([self.xp.sum, self.xp.mean])
        return function(x, axis=self.axis(x), keepdims=self.pick([False, True]))

    def unfused(self, x):
        ways = [lambda: self.xp.cumsum(x, 0), lambda: self.xp.concatenate([x, x])[1 : len(x) + 1]]
        return self.pick([*ways, lambda: x * abs(x[..., :1] * 0.5).max(axis=-1)[..., None]])()

    def axes(self, x):
        return tuple(self.rng.permutation(x.ndim)[: self.rng.integers(1, x.ndim + 1)].tolist())

    def transform(self, x):
        axes, is_real = self.axes(x), x.dtype.kind != "c"
        name = self.pick(["fftn", "ifftn", "rfftn" if is_real else "irfftn"])
        s = [x.shape[axis] + self.pick([0, 0, 0, 2]) for axis in axes]
        return getattr(self.xp.fft, name)(x, s, axes, "ortho")

    def filter(self, x):
        fft, axes, y = self.xp.fft, self.axes(x), self.partner(x)
        norm, s = self.pick([None, "ortho", "forward"]), [x.shape[axis] for axis in axes]
        if x.dtype.kind != "c" and self.rng.random() < 0.5:
            spectrum = fft.rfftn(x, s, axes, norm)
            return fft.irfftn(spectrum * (0.5 + 0.5j), s, axes, norm)
        there, back = self.pick([(fft.fftn, fft.ifftn), (fft.ifftn, fft.fftn)])
        spectrum = there(x, s, axes, norm)
        if self.rng.random() < 0.3:
            self.values.append(spectrum)
        if y.ndim > x.ndim:
            return spectrum
        if self.rng.random() < 0.3:
            return back(fft.ifftshift(y * fft.fftshift(spectrum, axes), axes), s, axes, norm)
        return back(spectrum * y, s, axes, norm)


class Writes:
    """Slices, reshapes, joins and writes of whole numbers, so that every result is exact."""

    def __init__(self, seed, steps):
        self.seed, self.steps = seed, steps

    @staticmethod
    def arguments(seed):
        rng = np.random.default_rng(seed)
        shape = [(6, 8), (24,), (3, 4, 6), (40, 300)][seed % 4]
        return [rng.integers(-9, 9, shape).astype("d") for _ in range(2)]

    def __call__(self, xp, *arrays):
        self.xp, self.rng = xp, np.random.default_rng(self.seed)
        values = [*arrays, arrays[0].copy()]
        float(values[-1].ravel()[0])  # so that an operand can die
        moves = [self.shifted_write] * 3 + [self.in_place, self.sum, self.part] * 2
        moves += [self.fill, self.joined, self.padded, self.reshaped, self.rolled, self.zeros]
        for _ in range(self.steps):
            x = values[-1] if self.rng.random() < 0.5 else self.pick(values)
            alike = [y for y in values if y.shape == x.shape]
            if (value := self.pick(moves)(x, self.pick(alike))) is not None:
                values.append(value)
            if len(values) > 2 and self.rng.random() < 0.5:
                del values[self.rng.integers(len(values) - 1)]
        return tuple(values[-self.rng.integers(1, 4) :])

    pick, axis = Program.pick, Program.axis

    def boxes(self, x):
        """Two indices that select as many items."""
        pairs = []
        for n in x.shape:
            count, step = self.pick([n, n, max(n - 1, 1), (n + 1) // 2, 1]), 1
            step += 2 * count - 1 <= n and self.rng.random() < 0.3
            reach = (count - 1) * step + 1
            starts = self.rng.integers(0, n - reach + 1, 2).tolist()
            pairs.append([slice(start, start + reach, step) for start in starts])
        return zip(*pairs)

    def shifted_write(self, x, y):
        to, source = self.boxes(x)
        way, flipped = self.rng.integers(4), x[to][::-1] if self.rng.random() < 0.2 else x[to]
        if way == 0:
            x[to] += y[source]
        elif way == 1:
            flipped[...] = y[source] + 1
        elif way == 2:
            self.xp.subtract(y[source], y[to], out=flipped)
        elif not self.xp.may_share_memory(x, y):  # CuPy would copy overlapping bytes
            x[to] = y[source]

    def in_place(self, x, y):
        x -= self.xp.flip(y, self.axis(y)) if self.rng.random() < 0.3 else y

    def sum(self, x, y):
        if x.ndim > 1 and self.rng.random() < 0.3:
            return x - y.sum(self.axis(y), keepdims=True)
        return x + y * 2

    def part(self, x, y):
        return x.T if self.rng.random() < 0.3 else x[next(self.boxes(x))]

    def fill(self, x, y):
        x[y > 2 if self.rng.random() < 0.3 else next(self.boxes(x))] = self.pick([0, 3])

    def joined(self, x, y):
        return self.xp.concatenate([x, y + 1], self.axis(x)) if x.size < 20000 else None

    def padded(self, x, y):
        widths = self.pick([1, (0, 2), [(2, 0)] * x.ndim])
        return self.xp.pad(x, widths, **self.pick([{}, {"constant_values": 5}]))

    def reshaped(self, x, y):
        return x.reshape(self.pick([(-1,), x.shape[::-1], (len(x), -1)]))

    def rolled(self, x, y):
        return self.xp.roll(x, self.pick([1, -2]), self.axis(x))

    def zeros(self, x, y):
        return self.xp.zeros_like(x)
