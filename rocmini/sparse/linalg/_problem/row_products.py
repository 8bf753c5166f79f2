"""Plans the kernels that include `row_product.cuh`, in which a group of lanes shares each row."""

import numpy as np

from rocmini.runtime.executor import Executor
from rocmini.runtime.integers import ceil_div, floor_power_of_two
from rocmini.runtime.spec import Kernel
from rocmini.sparse._storage.entries import Csr

_THREADS = 256
_MAX_ENTRIES_PER_LANE = 256  # with longer rows, the load-balanced product is used
BLOCK_COLUMNS = 2  # of a block, for each lane


def lanes_for(A: Csr, wave: int) -> int:
    """The number of lanes that share a row, chosen by the mean row length."""
    return min(floor_power_of_two(A.data.size // max(1, 2 * A.shape[0])), wave)


def has_hubs(executor: Executor, A: Csr) -> bool:
    """Whether some row is too long for its lanes."""
    return A.pattern.longest(executor) > _MAX_ENTRIES_PER_LANE * lanes_for(A, executor.target.wave)


def row_kernel(
    name: str, file: str, value: np.dtype, dtype: np.dtype, index: np.dtype, columns: int
) -> Kernel:
    real = np.finfo(dtype).dtype
    return Kernel.of(
        f"{name}_{'block_' * (columns > 1)}{dtype.name}",
        f"sparse/linalg/{file}",
        threads=_THREADS,
        COLUMNS=columns,
        Value=value,
        Sum=dtype,
        Real=real,
        Coefficient=dtype if value.kind == "c" else real,
        Index=index,
    )


def row_grid(rows: int, width: int, columns: int, lanes: int) -> tuple[int, int]:
    """The blocks, and `lane_bits`. The columns of a block take the place of some of the lanes."""
    shares = ceil_div(width, columns)
    lane_bits = max(0, lanes.bit_length() - shares.bit_length())
    return ceil_div(rows * shares << lane_bits, _THREADS), lane_bits
