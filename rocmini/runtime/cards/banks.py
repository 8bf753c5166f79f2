"""A model of LDS banks, with which planners choose their padding."""

import numpy as np

BANK_BYTES = 4


def bank_cycles(slots: np.ndarray, item_bytes: int, banks: int) -> int:
    """Cycles for neighbouring lanes to access these slots, summed over each row of lanes."""
    unit = max(item_bytes, BANK_BYTES)
    together = banks * BANK_BYTES // unit  # lanes that are served at once
    words = (np.asarray(slots) * item_bytes // unit).ravel().tolist()
    cycles = 0
    for first in range(0, len(words), together):
        asked = [word % together for word in set(words[first : first + together])]
        cycles += max(map(asked.count, asked))
    return cycles
