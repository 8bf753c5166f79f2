"""The backends: the host, and the executors that launch kernels."""

import collections
import contextlib
import functools
import operator
import sys
import time
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing

from .cards.target import MAX_THREADS, Target
from .declarations import Pointer, Struct
from .profiling import compiling
from .spec import Kernel, Step, Table, kernels_in

Array: TypeAlias = Any  # a NumPy or CuPy array; CuPy is optional, so its type cannot be named


class _SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _SupportsCudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


ArrayLike: TypeAlias = numpy.typing.ArrayLike | _SupportsDLPack | _SupportsCudaArray
Launch: TypeAlias = Callable[[int, tuple[Any, ...]], None]  # (blocks, arguments)

NO_CHANGE = contextlib.nullcontext()
# Keeps kernels loaded, so that a plan that is made and dropped in a loop does not reload them.
RECENTLY_BOUND: collections.deque[Launch] = collections.deque(maxlen=64)


class Backend:
    """Where arrays are stored and computed on. This base class is the host: NumPy and SciPy."""

    xp: Any = np
    on_gpu = False
    description = "the host (NumPy and SciPy)"

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Makes this backend's device current, for a call that may synchronize."""
        return NO_CHANGE

    def capturable(self, *operands: Any) -> contextlib.AbstractContextManager[Any]:
        """As `scope`, for a call that a graph may capture. Call `before_waiting` to synchronize.

        A capture holds the `operands` and their attributes, which CuPy's own kernels may read.
        """
        return NO_CHANGE

    def hold(self, *things: Any) -> None:
        """In a captured call, keep these for the graph, as launches and allocations are kept."""

    def is_held(self, thing: Any) -> bool:
        """Whether a graph keeps it."""
        return False

    def is_capturing(self) -> bool:
        return False

    def compile_ahead(self, plan: Callable[..., Iterable[Kernel | Step]], *problem: Any) -> None:
        """On a GPU, starts compiling the kernels of `plan(*problem, target)`, once a process.

        They may never be used, and no result depends on when they are ready.
        """

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype)

    def upload(self, array: np.ndarray) -> Array:
        return array

    def upload_small(self, array: np.ndarray) -> Array:
        """Quicker for a few thousand bytes, but it may wait for the stream."""
        return array

    def download(self, array: Array) -> np.ndarray:
        return array

    def address(self, array: Array) -> int:
        return array.ctypes.data

    def copied(self, array: Array) -> Array:
        """A copy in C order. A GPU compiles no kernel for this if the array is in C order."""
        return np.array(array, order="C")

    def aligned_copy(self, array: Array) -> Array:
        return np.array(array, order="C")

    def synchronize(self) -> None:
        """Wait for the work on the current stream."""

    def seconds_a_call(self, job: Callable[[], Any], calls: int) -> float:
        """The mean time by the host's clock, with the calls back to back."""
        self.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            job()
        self.synchronize()
        return (time.perf_counter() - start) / calls

    def has_room_for(self, size: int) -> bool:
        if sys.platform != "linux":
            return True  # left to NumPy's own MemoryError
        # sysconf's count of free pages leaves out the file cache, which is often most of memory.
        available = Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]
        return size <= 1024 * int(available)


HOST = Backend()


class Program:
    """Steps that are ready to launch. Call it with a value for each slot."""

    def __init__(self, launches: list[tuple[list[Any], Launch, int, Any, tuple[Any, ...]]]) -> None:
        self._launches = launches

    def __call__(self, slots: dict[Any, Any]) -> None:
        slots[None] = None
        for scratch, launch, blocks, pick, fixed in self._launches:
            for slot, allocate, size, dtype in scratch:
                slots[slot] = allocate(size, dtype)
            launch(blocks, pick(slots) + fixed)

    def __len__(self) -> int:
        return len(self._launches)

    def launches(self) -> list[tuple[Launch, int, tuple[Any, ...]]]:
        """Each kernel with its blocks and its fixed arguments, for one who fills the slots."""
        return [(launch, blocks, fixed) for _, launch, blocks, _, fixed in self._launches]

    @property
    def first_blocks(self) -> int:
        return self._launches[0][2] if self._launches else 0

    @property
    def nbytes(self) -> int:
        """The size of its tables and descriptors."""
        held = {id(item): item for *_, fixed in self._launches for item in fixed}
        return sum(getattr(item, "nbytes", 0) for item in held.values())


class Executor(Backend):
    """Runs kernels that were planned for `target`. Not an ABC, whose isinstance is slow."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.launcher = functools.lru_cache(1024)(self._checked_launcher)
        # For plans that have no tables, and whose kernels stay loaded anyway.
        self.bound = functools.lru_cache(1024)(self._planned_and_bound)
        self._loaded: weakref.WeakValueDictionary[Kernel, Launch] = weakref.WeakValueDictionary()
        self._resident: dict[Kernel, Launch] = {}  # those that never unload, and bind quickly
        self._tables: weakref.WeakValueDictionary[Table, Array] = weakref.WeakValueDictionary()

    @abstractmethod
    def _compile(self, kernel: Kernel) -> Launch: ...

    @abstractmethod
    def _keep(self, array: Array) -> Array:
        """A copy that every stream may read, from now until it is dropped."""

    @abstractmethod
    def _compile_beside(self, kernels: list[Kernel]) -> None:
        """Starts compiling those of the kernels that are not loaded, and does not wait."""

    def launch_cupy_kernel(self, kernel: Any, arguments: tuple[Any, ...]) -> None:
        """On a GPU only: one of `primitives.cupy_kernels`."""
        raise NotImplementedError

    def is_ready(self, value: Any, shape: tuple[int], dtype: np.dtype) -> bool:
        """A quick test for a contiguous, aligned vector on this device, which is current."""
        return False

    def table(self, table: Table) -> Array:
        """Programs share a table, and it lives as long as one of them does."""
        array = self._tables.get(table)
        if array is None:
            arguments = (self, *table.arguments) if table.on_device else table.arguments
            array = self._tables[table] = self._keep(table.build(*arguments))
        return array

    def _checked_launcher(self, kernel: Kernel) -> Launch:
        """The kernel stays loaded for as long as something refers to the result."""
        if (launch := self._loaded.get(kernel)) is not None:
            return launch
        if kernel.lds_bytes > self.target.lds_bytes or kernel.threads > MAX_THREADS:
            raise RuntimeError(
                f"{kernel.name} needs {kernel.threads} threads and {kernel.lds_bytes} B of LDS; "
                f"{self.target.name} allows {MAX_THREADS} and {self.target.lds_bytes} B"
            )
        with compiling(kernel.name):
            return self._loaded.setdefault(kernel, self._compile(kernel))

    def _load(self, steps: Sequence[Step]) -> list[Any]:
        """Compile kernels side by side, while tables are built. The result keeps them all."""
        self._compile_beside(kernels_in(steps)[1:])  # the first is this thread's
        tables = [self.table(x) for step in steps for x in step.fixed if type(x) is Table]
        return [*tables, *(self._checked_launcher(step.kernel) for step in steps)]

    def packed(self, struct: Struct, **fields: Any) -> np.void:
        """A struct argument that points to arrays, and keeps them alive. None is null."""
        pointers = {name for name, kind in struct.fields if isinstance(kind, Pointer)}
        arrays = {name: a for name, a in fields.items() if name in pointers and a is not None}
        values = {name: value for name, value in fields.items() if name not in pointers}
        argument: Any = struct.pack(**values, **{n: self.address(a) for n, a in arrays.items()})
        argument.base.arrays = arrays
        return argument

    def launch(self, kernel: Kernel, blocks: int, *arguments: Any) -> None:
        """Launch once. Arrays become pointers, Python integers `i64`, and None a null pointer."""
        if blocks:
            self._check_grid(kernel, blocks)
            self.launcher(kernel)(blocks, arguments)

    def _check_grid(self, kernel: Kernel, blocks: int) -> None:
        limit = self.target.max_blocks(kernel.threads)
        if blocks > limit:
            raise ValueError(
                f"the array is too large for {self.target.name}: {kernel.name} needs "
                f"{blocks} blocks, and the limit is {limit}"
            )

    def bind(self, steps: Sequence[Step]) -> Program:
        """Compile the steps and load their tables, so that a call only has to launch."""
        steps, launches = [step for step in steps if step.blocks], []
        for step in steps:
            self._check_grid(step.kernel, step.blocks)
        is_new = not all([step.kernel in self._resident for step in steps])
        _kept = self._load(steps) if is_new else None
        for kernel, blocks, slots, fixed, scratch, *_ in steps:
            launch = self._loaded[kernel] if is_new else self._resident[kernel]
            if kernel.unloads:
                RECENTLY_BOUND.append(launch)
            elif is_new:
                self._resident[kernel] = launch
            fixed = tuple([self.table(x) if type(x) is Table else x for x in fixed])
            made = [
                (s, self.xp.zeros if zeroed else self.empty, n, t) for s, n, t, zeroed in scratch
            ]
            launches.append((made, launch, blocks, operator.itemgetter(*slots), fixed))
        return Program(launches)

    def _planned_and_bound(self, plan: Callable[..., Sequence[Step]], *problem: Any) -> Program:
        return self.bind(plan(*problem, self.target))
