"""Confidence intervals and paired tests. Every interval is a 95% one."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtr

Z95 = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and interval. What cannot be estimated is NaN."""

    value: float
    standard_error: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference(Estimate):
    """An estimated difference, with the two-sided p-value of its being zero."""

    p_value: float


def normal_estimate(value: float, error: float, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """`value` give or take 1.96 standard errors, kept between `least` and `most`."""
    low, high = np.clip([value - Z95 * error, value + Z95 * error], least, most)
    return Estimate(float(value), float(error), float(low), float(high))


def normal_difference(value: float, error: float) -> Difference:
    """The z-test of a difference. No difference and no error, as between identical columns, gives p = 1."""
    p_value = float(value == 0) if error == 0 else float(2 * ndtr(-abs(value) / error))
    return Difference(**vars(normal_estimate(value, error)), p_value=p_value)


def proportion_interval(count: float, total: float) -> tuple[float, float]:
    """Wilson's score interval, which stays usable when the count is none or all."""
    if total == 0:
        return math.nan, math.nan
    centre = (count + Z95**2 / 2) / (total + Z95**2)
    half = Z95 * math.sqrt(count * (total - count) / total + Z95**2 / 4) / (total + Z95**2)
    return (0.0 if count == 0 else float(centre - half)), (1.0 if count == total else float(centre + half))


def mean_estimate(values: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """The mean of one value per row. Rows of one group, such as a patient's, are not taken as independent."""
    rows = np.asarray(values, dtype=float)
    mean = rows.mean()
    totals = rows - mean
    if groups is not None:
        totals = np.bincount(np.unique(np.asarray(groups), return_inverse=True)[1], totals)
    units = len(totals)
    error = math.sqrt(totals @ totals * units / (units - 1)) / len(rows) if units > 1 else math.nan
    return normal_estimate(mean, error)


def paired_difference(a: ArrayLike, b: ArrayLike, groups: ArrayLike | None = None) -> Difference:
    """The mean of a - b, where both are losses on the same rows."""
    mean = mean_estimate(np.asarray(a, dtype=float) - np.asarray(b, dtype=float), groups)
    return normal_difference(mean.value, mean.standard_error)


def mcnemar(wrong_a: ArrayLike, wrong_b: ArrayLike) -> float:
    """The exact two-sided p-value that two classifiers, scored on the same rows, err equally often."""
    a, b = np.asarray(wrong_a, dtype=bool), np.asarray(wrong_b, dtype=bool)
    only_a, only_b = int((a & ~b).sum()), int((b & ~a).sum())
    if only_a == only_b:
        return 1.0
    return min(1.0, float(2 * bdtr(min(only_a, only_b), only_a + only_b, 0.5)))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's adjustment for making several tests. A NaN stays NaN and is not counted as a test."""
    adjusted = np.array(p_values, dtype=float)
    tests = int(np.isfinite(adjusted).sum())
    order = np.argsort(adjusted)[:tests]
    adjusted[order] = np.minimum(1, np.maximum.accumulate(adjusted[order] * np.arange(tests, 0, -1)))
    return adjusted
