"""The pattern grid, over every reading that a panel's flags allow.

A reading is one state each for TSH, T4 and T3, numbered from 0 to 63. A panel's possible readings are the bits
of one integer.
"""

from functools import cache
from itertools import product

import numpy as np

from thyrokit.panels.shipped import shipped

STATES = ("low", "normal", "high", "absent")
_NORMAL, _ABSENT = 1, 3
_NO_FLAGS = np.zeros((1, 1), np.uint8)


def pattern_labels() -> dict[str, str]:
    """Each pattern's code and its wording."""
    return dict(shipped("facts")["labels"])


@cache
def pattern_of_reading() -> tuple[str, ...]:
    patterns = []
    for tsh, t4, t3 in product(STATES, repeat=3):
        cell = shipped("facts")["grid"][tsh][t4]
        patterns.append(cell if isinstance(cell, str) else cell[{"low": 0, "high": 2}.get(t3, 1)])
    return tuple(patterns)


def _states(flags: int) -> list[int]:
    return [state for state in range(3) if flags >> state & 1] or [_ABSENT]


@cache
def _readings_of_flags() -> np.ndarray:
    return np.array(
        [
            sum(1 << (16 * tsh + 4 * t4 + t3) for tsh, t4, t3 in product(*map(_states, flags)))
            for flags in product(range(8), repeat=3)
        ],
        np.uint64,
    )


def readings(
    tsh: np.ndarray = _NO_FLAGS, t4: np.ndarray = _NO_FLAGS, t3: np.ndarray = _NO_FLAGS
) -> np.ndarray:
    """From possible flags, assays by panels. One assay measures the whole panel, so assays are not mixed."""
    return np.bitwise_or.reduce(_readings_of_flags()[tsh.astype(np.intp) * 64 + t4 * 8 + t3])


def main_reading(tsh: np.ndarray, t4: np.ndarray, t3: np.ndarray) -> np.ndarray:
    """The reading with every indeterminate value taken as normal."""
    state = np.array([_states(flags)[0] if len(_states(flags)) == 1 else _NORMAL for flags in range(8)])
    return 16 * state[tsh] + 4 * state[t4] + state[t3]


@cache
def settle(possible: int, main: int) -> tuple[bool, tuple[str, ...]]:
    """Whether the assay decides between subclinical and overt disease, and the patterns if there are several."""
    patterns = pattern_of_reading()
    found = tuple(dict.fromkeys([patterns[main], *(patterns[i] for i in range(64) if possible >> i & 1)]))
    return shipped("facts")["subclinical_or_overt"].get(patterns[main]) in found, found if len(
        found
    ) > 1 else ()
