"""Keeps what was planned from the contents of tensors, for as long as those contents are in use.

A tensor's version misses writes through `.data`, through NumPy, and to the index tensors that a
sparse one was made from. So a plan is reused only after its own copy has been compared.
"""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rocmini.runtime.cache import DEFAULT_LIMIT, Cache
from rocmini.runtime.executor import Backend

from ._tensors import stream_of, view

# Learned points get a new plan in each step, but its FFTs are those of the last.
FFT_PROGRAMS = Cache(DEFAULT_LIMIT)

_MAX_PLANS = 16
# So many of the latest plans outlive their tensors, which a loop may compute again in each step.
_SPARE, _LARGE = 4, 2**24  # but only the very latest, if its tensor has this many bytes


class _Entry(NamedTuple):
    key: Hashable
    copies: list[Tensor]
    plan: Any
    place: Hashable  # of a tensor that had these contents
    storage: weakref.ref[Any]  # of that tensor

    def is_from(self, storage: Any, place: Hashable) -> bool:
        return self.storage() is storage and self.place == place


_entries: list[_Entry] = []  # the latest first; never edited, since any thread may replace it


def _prune(_: object = None) -> None:
    global _entries
    _entries = [
        entry
        for at, entry in enumerate(_entries)
        if entry.storage() is not None or at < (_SPARE if entry.copies[0].nbytes < _LARGE else 1)
    ]


def planned(backend: Backend, plan: Callable[..., Any], tensors: list[Tensor], *rest: Any) -> Any:
    """`plan(backend, *arrays, *rest)`, made now or earlier. It synchronizes."""
    global _entries
    storage = tensors[0].untyped_storage()
    # Memory goes back to the stream that it came from, so no other stream may use a plan.
    key = backend, plan, stream_of(tensors[0]), *rest, *[(t.shape, t.dtype) for t in tensors]
    place = key, *[(t.data_ptr(), t.stride()) for t in tensors]
    similar = sorted((e for e in _entries if e.key == key), key=lambda e: e.place != place)
    found = next((e for e in similar if all(map(torch.equal, e.copies, tensors))), None)
    # What was planned from this very tensor, and differs from it, has been overwritten.
    _entries = [e for e in _entries if e is not found and not e.is_from(storage, place)]
    if found is None:
        copies = [t.detach().clone(memory_format=torch.contiguous_format) for t in tensors]
        made = plan(backend, *[view(backend, copy) for copy in copies], *rest)
        found = _Entry(key, copies, made, place, weakref.ref(storage, _prune))
    elif found.storage() is None:
        found = found._replace(place=place, storage=weakref.ref(storage, _prune))
    _entries = [found, *_entries[: _MAX_PLANS - 1]]
    _prune()
    return found.plan


def cache_clear() -> None:
    """Drop the plans that were made for tensors of points and for the patterns of sparse tensors.

    Notes
    -----
    A plan is also dropped with its tensor, unless it is among the last four to be used.
    """
    global _entries
    _entries = []
    FFT_PROGRAMS.clear()
