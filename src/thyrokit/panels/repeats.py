"""Find the rows that are alike, so that work is done once for each kind."""

from collections.abc import Iterable

import numpy as np


def distinct(columns: Iterable[np.ndarray], height: int) -> tuple[np.ndarray, np.ndarray]:
    """One row of each kind, and every row's place among those."""
    if height <= 1:
        return np.arange(height), np.zeros(height, np.uint32)
    key, room = np.zeros(height, np.uint64), 64
    for values in columns:
        if values.itemsize > 1:
            values = _ranks(values)[0]
        if values.min() == (most := values.max()):
            continue
        bits = int(most).bit_length()
        if bits > room:  # number the keys so far, to make room
            key = _ranks(key)[0].astype(np.uint64)
            room = 64 - int(key.max()).bit_length()
        key <<= np.uint64(bits)
        np.bitwise_or(key, values, out=key, dtype=np.uint64, casting="unsafe")
        room -= bits
    places, kinds = _ranks(key)
    examples = np.empty(kinds, np.intp)
    examples[places] = np.arange(height)
    return examples, places


def _ranks(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Each value's place among the different values, and how many those are. NaN equals NaN."""
    ordered = np.sort(values.view(f"u{values.itemsize}"))
    kinds = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    return np.searchsorted(kinds, values.view(kinds.dtype)).astype(np.uint32), len(kinds)
