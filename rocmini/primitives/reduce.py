"""The reduction: a kernel that takes a map, an operation and a finish."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, U8, Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div, ceil_power_of_two
from rocmini.runtime.spec import Kernel, Scratch, Step

from .arguments import Form, Parameterized, forms_of, signature

_THREADS = 256
_BLOCKS_PER_UNIT = 8  # enough to keep the memory busy
# As separate parameters, these make CUDA's compiler save registers by serializing the loads.
_SIZES = Struct.of(
    "Sizes", results=I64, terms=I64, down_bits=I64, is_across=I64, tiles=I64, parts=I64
)


def reduce_kernel(name: str, text: str, total: np.dtype | Struct, **options: Any) -> Kernel:
    """`text` defines what `reduce.cu` asks for. The options include Offset, ROUNDS and FINISHES."""
    lds = Struct.of("Lds", totals=Repeated(total, _THREADS), ticket=I64)
    options |= {} if isinstance(total, Struct) else {"Total": total}  # a Struct has that name
    file = "primitives/kernels/reduce.cu"
    options["declares"] = (*options.get("declares", ()), _SIZES)
    return Kernel.of(name, file, threads=_THREADS, generated=text, lds=lds, **options)


def reduce_step(
    kernel: Kernel,
    results: int,
    terms: int,
    is_across: bool,
    slots: tuple[str, ...],
    fixed: tuple[Any, ...],
    target: Target,
) -> Step:
    """`is_across` says that neighbours in memory belong to different results.

    Unless the kernel FINISHES, there is one result, whose parts stay in the slot "partials".
    """
    constants: dict[str, Any] = dict(kernel.constants)
    rounds, finishes = constants["ROUNDS"], constants["FINISHES"]
    wanted = _BLOCKS_PER_UNIT * target.compute_units
    # A block's threads are laid `down` the terms of each result, and across the results.
    down = min(_THREADS, ceil_power_of_two(ceil_div(terms, rounds)))
    if is_across:
        down = 1 if results >= wanted * _THREADS // 2 else min(down, 4)
    down = max(down, _THREADS // ceil_power_of_two(results))
    across = _THREADS // down
    tiles = ceil_div(results, across)
    if finishes:  # sharing a tile then costs tickets, which must be zeroed
        parts = max(1, min(wanted // tiles, terms // (4 * down * rounds)))
    else:
        parts = max(1, min(wanted // 2, ceil_div(terms, down * rounds)))
    has_tickets = finishes and parts > 1
    has_partials = has_tickets or not finishes
    partials = Scratch("partials", tiles * parts * across * (kernel.lds_bytes // _THREADS), U8)
    tickets = Scratch("tickets", tiles, I32, is_zeroed=True)
    scratch = (partials,) * has_partials + (tickets,) * has_tickets
    own = partials.slot if has_partials else None, tickets.slot if has_tickets else None
    shape = {"down_bits": down.bit_length() - 1, "is_across": is_across}
    sizes = _SIZES.pack(results=results, terms=terms, tiles=tiles, parts=parts, **shape)
    blocks = min(tiles * parts, target.max_blocks(_THREADS))
    return Step(kernel, blocks, (*own, *slots), (*fixed, sizes), scratch)


@dataclass(frozen=True, eq=False)
class Reduce(Parameterized):
    """A reduction of vectors, from pieces of C++. The parameters are those of a `Map`, all raw.

    `load` is a function's body, which returns the data of term `i` of result `r`. `map` is an
    expression in that `item` and `i`. It must give the identity if `counts` is false, unless a
    repeated term does no harm. `finish` stores the `total` of result `r`.
    """

    load: str
    map: str
    finish: str = ""
    combine: str = "a + b"
    identity: str = "Total(0)"
    rounds: int = 8

    def __call__(
        self, executor: Executor, total: np.dtype | Struct, results: int, terms: int, *given: Any
    ) -> Array | None:
        """Without a `finish`, this returns partial results on the host, and so synchronizes."""
        program = executor.bound(plan_reduce, self, total, forms_of(given), results, terms)
        program(slots := dict(zip(self.slots, given)))
        if self.finish:
            return None
        dtype = total.dtype if isinstance(total, Struct) else total
        return executor.download(slots["partials"]).view(dtype)

    def kernel(self, total: np.dtype | Struct, scalars: str = "", **types: np.dtype) -> Kernel:
        """Names a call's kernel beforehand, as `Map.kernel` does."""
        return _specialized(self, total, self.forms(scalars, "", types), I32)[0]


@functools.lru_cache(1024)
def _specialized(
    reduce: Reduce, total: np.dtype | Struct, forms: tuple[Form, ...], offset: np.dtype
) -> tuple[Kernel, tuple[int, ...]]:
    header, members, strides = signature(reduce.name, reduce.parameters, forms)
    text = f"""{header}
struct Reduction {{
  {"; ".join(members)};
  DEVICE i64 locate(i64 result) const {{ return result; }}
  DEVICE auto load(i64 r, i64 i) const {{ {reduce.load}; }}
  template <class Item> DEVICE Total map(Item item, i64 i, bool counts) const {{
    return {reduce.map};
  }}
  DEVICE Total identity() const {{ return {reduce.identity}; }}
  DEVICE Total combine(Total a, Total b) const {{ return {reduce.combine}; }}
  DEVICE void finish(i64 r, Total total) const {{ {reduce.finish}; }}
}};"""
    options = {"Offset": offset, "ROUNDS": reduce.rounds, "FINISHES": bool(reduce.finish)}
    return reduce_kernel(reduce.name, text, total, **options), strides


def plan_reduce(
    reduce: Reduce,
    total: np.dtype | Struct,
    forms: tuple[Form, ...],
    results: int,
    terms: int,
    target: Target,
) -> list[Step]:
    kernel, strides = _specialized(reduce, total, forms, I32 if terms < 2**30 else I64)
    return [reduce_step(kernel, results, terms, results > 1, reduce.slots, strides, target)]
