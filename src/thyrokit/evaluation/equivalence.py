"""Tests that a difference is too small to matter, at the 5% level."""

import math
from dataclasses import dataclass

from scipy.special import ndtr

from thyrokit.evaluation.uncertainty import Z95


@dataclass(frozen=True)
class Equivalence:
    """`westlake` bounds the 95% interval that is symmetric about zero. Under the margin is `equivalent`."""

    westlake: float
    tost_p_value: float
    equivalent: bool


def equivalence(difference: float, error: float, margin: float) -> Equivalence:
    """Westlake's (1976) interval and Schuirmann's (1987) two one-sided tests, from a standard error."""
    size = abs(difference)
    if not error > 0:  # a sample with no spread says nothing of the spread in other samples
        return Equivalence(math.nan, math.nan, False)
    low, high = size, size + 2 * Z95 * error
    while (bound := (low + high) / 2) not in (low, high):
        covered = ndtr((bound - size) / error) - ndtr((-bound - size) / error)
        low, high = (bound, high) if covered < 0.95 else (low, bound)
    return Equivalence(float(bound), float(ndtr((size - margin) / error)), bool(bound < margin))
