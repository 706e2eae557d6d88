"""Agreement between readers beyond chance."""

import math

import numpy as np
from numpy.typing import ArrayLike

from thyrokit.evaluation.uncertainty import Estimate, mean_estimate, normal_estimate

_UNDEFINED = Estimate(math.nan, math.nan, math.nan, math.nan)


def cohen_kappa(table: ArrayLike, weights: ArrayLike | None = None) -> Estimate:
    """Cohen's (1960) kappa from two readers' table of counts; NaN when both use one and the same category.

    `weights` gives the credit, 0 to 1, for each pair of categories. By default only the diagonal has any.
    """
    counts = np.asarray(table, dtype=float)
    credit = np.eye(len(counts)) if weights is None else np.asarray(weights, dtype=float)
    if not counts.any():
        return _UNDEFINED
    shares = counts / counts.sum()
    down, across = shares.sum(axis=1), shares.sum(axis=0)
    chance = down @ credit @ across
    if chance > 1 - 1e-12:
        return _UNDEFINED
    kappa = ((credit * shares).sum() - chance) / (1 - chance)
    terms = credit - np.add.outer(credit @ across, down @ credit) * (1 - kappa)
    variance = (shares * terms**2).sum() - (kappa - chance * (1 - kappa)) ** 2
    return normal_estimate(kappa, math.sqrt(max(variance, 0) / counts.sum()) / (1 - chance), -1, 1)


def quadratic_weights(values: ArrayLike) -> np.ndarray:
    """Credit that falls with the square of the distance between two ratings."""
    ratings = np.asarray(values, dtype=float)
    ratings = ratings / (np.abs(ratings).max() or 1)
    distances = np.subtract.outer(ratings, ratings) ** 2
    return 1 - distances / (distances.max() or 1)


def fleiss_kappa(votes: ArrayLike) -> Estimate:
    """Fleiss's (1971) kappa from counts of readers by case and category, the same number for every case.

    The standard error is from the cases' first-order effects, so it does not assume that kappa is zero.
    """
    counts = np.asarray(votes, dtype=float)
    if not counts.any():
        return _UNDEFINED
    readers = counts[0].sum()
    agreed = (counts * (counts - 1)).sum(axis=1) / (readers * (readers - 1))
    expected = counts @ (counts.mean(axis=0) / readers**2)
    chance = expected.mean()
    if chance > 1 - 1e-12:
        return _UNDEFINED
    kappa = (agreed.mean() - chance) / (1 - chance)
    error = mean_estimate((agreed - 2 * (1 - kappa) * expected) / (1 - chance)).standard_error
    return normal_estimate(kappa, error, -1, 1)


def strength(kappa: float) -> str | None:
    """The word that Liu et al. (2011) use for a kappa."""
    if math.isnan(kappa):
        return None
    return "poor" if round(kappa, 9) <= 0.40 else "good" if round(kappa, 9) <= 0.75 else "excellent"
