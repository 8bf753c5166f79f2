"""How a sweep's points map to memory when it loads, and when it stores."""

from typing import NamedTuple

from .sweeps import Buffer, Factor, Sweep, uses_positions


class Side(NamedTuple):  # as in job.cuh
    stride: int
    factor_stride: int
    plane_stride: int
    factor_plane_stride: int
    step: int
    extent: int
    shift: int
    rest: int
    plane_shift: int

    @property
    def rotates(self) -> bool:
        return self.shift > 0 or self.plane_shift > 0


def _strides(
    buffer: Buffer, factor: Factor | None, axis: int | None, step: int = 1
) -> tuple[int, int]:
    if axis is None:
        return 0, 0
    return step * buffer.strides[axis], step * factor.strides[axis] if factor else 0


def load_side(sweep: Sweep) -> Side:
    route, step = sweep.route, sweep.steps[0]
    shift = route.line.load_shift if sweep.opens else 0
    return Side(
        *_strides(sweep.source, sweep.pre, route.axis, 1 if uses_positions(sweep)[0] else step),
        *_strides(sweep.source, sweep.pre, sweep.rows_axis),
        step,
        route.shape[route.axis],
        shift,
        (route.line.load_period if shift else route.line.n) - shift,
        sweep.rows_line.load_shift if sweep.rows_line else 0,
    )


def store_side(sweep: Sweep) -> Side:
    """A plane is stored along the axis of its second transform."""
    route, step = sweep.route, sweep.steps[1]
    line = sweep.rows_line or route.line
    along, across = (route.axis, None) if sweep.rows_axis is None else (sweep.rows_axis, route.axis)
    shift = line.store_shift if sweep.closes else 0
    return Side(
        *_strides(sweep.out, sweep.post, along, 1 if uses_positions(sweep)[1] else step),
        *_strides(sweep.out, sweep.post, across),
        step,
        line.items_out,
        shift,
        line.n - shift,
        route.line.store_shift if sweep.rows_line else 0,
    )
