"""Finds memory for temporaries, first of all in arrays that are spent or not yet filled."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple


class Spare(NamedTuple):
    """A buffer's leading bytes, which may be borrowed before its first use or after its last."""

    nbytes: int
    is_blank: bool
    is_spent: bool


class Rooms(NamedTuple):
    of: dict[Hashable, int]  # each temporary's buffer
    new: list[int]  # the sizes of the buffers to allocate, whose numbers follow the others'


def assign_rooms(
    uses: Sequence[Collection[Hashable]],
    temporaries: Mapping[Hashable, int],
    spares: Mapping[int, Spare],
    buffers: int,
) -> Rooms:
    """`uses` has the buffers and the temporaries of each step, and `temporaries` their sizes."""
    lives: dict[Hashable, tuple[int, int]] = {}
    for step, used in enumerate(uses):
        lives |= {each: (lives.get(each, (step,))[0], step) for each in used}
    sizes, taken = {}, dict[int, list[tuple[int, int]]]()
    for buffer, (sizes[buffer], is_blank, is_spent) in spares.items():
        first, last = lives.get(buffer, (len(uses), -1))
        taken[buffer] = [(first if is_blank else -1, last if is_spent else len(uses))]
    rooms = Rooms({}, [])
    for name in sorted((t for t in temporaries if t in lives), key=lambda t: -temporaries[t]):
        (first, last), size = lives[name], temporaries[name]
        free = [
            room
            for room, periods in taken.items()
            if sizes[room] >= size and all(end < first or last < start for start, end in periods)
        ]
        if not free:
            free = [room := buffers + len(rooms.new)]
            sizes[room], taken[room] = size, []
            rooms.new.append(size)
        rooms.of[name] = room = min(free, key=sizes.__getitem__)
        taken[room].append((first, last))
    return rooms
