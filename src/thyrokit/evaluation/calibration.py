"""Whether a stated risk can be taken at its word, and what acting on it is worth."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from thyrokit.evaluation.uncertainty import proportion_interval


def calibration_table(
    positive: ArrayLike, risk: ArrayLike, bins: int = 10, equal_width: bool = False
) -> pl.DataFrame:
    """Mean predicted and observed risk, with the latter's interval, in bins of about equal size.

    Equal risks share a bin. `equal_width` cuts the scale evenly instead, which suits a confident classifier.
    """
    truth, given = np.asarray(positive, dtype=bool), np.asarray(risk, dtype=float)
    steps = np.arange(1, bins) / bins
    place = np.searchsorted(steps if equal_width else np.quantile(given, steps), given)
    place = np.unique(place, return_inverse=True)[1]
    rows, found = np.bincount(place), np.bincount(place, truth)
    low, high = zip(*map(proportion_interval, found.tolist(), rows.tolist()), strict=True)
    predicted = np.bincount(place, given) / rows
    return pl.DataFrame(
        {"rows": rows, "predicted": predicted, "observed": found / rows, "low": low, "high": high}
    )


def net_benefit(positive: ArrayLike, treated: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """True positives per case, less false positives weighed by each threshold's odds, for a fixed rule."""
    truth, chosen = np.asarray(positive, dtype=bool), np.asarray(treated, dtype=bool)
    levels = np.asarray(thresholds, dtype=float)
    return np.mean(chosen & truth) - np.mean(chosen & ~truth) * levels / (1 - levels)


def net_benefit_of_risk(positive: ArrayLike, risk: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """The net benefit of treating the cases whose risk is at or above each threshold."""
    given = np.asarray(risk, dtype=float)
    return np.array([net_benefit(positive, given >= level, level) for level in np.asarray(thresholds)])
