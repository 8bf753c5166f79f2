"""A model of LDS banks, with which planners choose their padding."""

import numpy as np

_BANKS, _BANK_BYTES = 32, 4


def bank_cycles(slots: np.ndarray, item_bytes: int) -> int:
    """Cycles for neighbouring lanes to access these slots, summed over each row of lanes."""
    unit = max(item_bytes, _BANK_BYTES)
    banks = _BANKS * _BANK_BYTES // unit  # as many lanes are served together
    words = (np.asarray(slots) * item_bytes // unit).ravel().tolist()
    cycles = 0
    for first in range(0, len(words), banks):
        asked = [word % banks for word in set(words[first : first + banks])]
        cycles += max(map(asked.count, asked))
    return cycles
