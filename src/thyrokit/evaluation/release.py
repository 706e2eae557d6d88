"""Releasing the rows a model is surest of, and referring the rest to a person."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv


def release_threshold(
    confidence: ArrayLike, wrong: ArrayLike, error_rate: float = 0.01, assurance: float | None = None
) -> float:
    """The lowest confidence at which the released rows hold at most `error_rate` errors; inf if none does.

    A row is released when its confidence is at least the threshold, so rows that tie go together. With an
    `assurance` such as 0.95, the one-sided Clopper-Pearson bound must meet the rate, not just the count.
    """
    levels, place = np.unique(np.asarray(confidence, dtype=float), return_inverse=True)
    released = np.cumsum(np.bincount(place)[::-1])
    errors = np.cumsum(np.bincount(place, np.asarray(wrong, dtype=float))[::-1])
    rates = errors / released
    if assurance is not None:
        rates = np.where(errors < released, betaincinv(errors + 1, released - errors, assurance), 1)
    allowed = levels[::-1][rates <= error_rate]
    return float(allowed[-1]) if len(allowed) else math.inf


def release_outcome(confidence: ArrayLike, wrong: ArrayLike, threshold: float) -> tuple[float, float]:
    """The share of rows that a threshold releases, and the error rate among them (NaN if there are none)."""
    released = np.asarray(confidence, dtype=float) >= threshold
    if not released.any():
        return 0.0, math.nan
    return float(released.mean()), float(np.asarray(wrong, dtype=bool)[released].mean())


def released_share(confidence: ArrayLike, wrong: ArrayLike, error_rate: float = 0.01) -> float:
    """The largest share of rows, most confident first, that holds at most `error_rate` errors.

    It sets its threshold with hindsight, so it compares models; it does not forecast a threshold's results.
    """
    return release_outcome(confidence, wrong, release_threshold(confidence, wrong, error_rate))[0]
