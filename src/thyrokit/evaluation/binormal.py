"""The binormal ROC curve by maximum likelihood, from ratings or continuous scores.

Ratings follow Dorfman and Alf (1969). Continuous scores are first grouped into runs of one truth state,
as in Metz, Herman and Shen (1998), so only their order matters.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from thyrokit.errors import InputError
from thyrokit.evaluation.roc import auc_of_counts, counts_by_score
from thyrokit.evaluation.uncertainty import Z95, Difference, Estimate, normal_difference

_MOST_RATINGS = 20  # more distinct values than this are continuous scores
_MOST_CATEGORIES = 100
_DEGENERATE = "the two groups overlap in too few values to fix a curve"


class NoBinormalFit(InputError):
    """The likelihood has no usable maximum. The message is a clause that says why."""


@dataclass(frozen=True)
class Binormal:
    """The curve TPF = Φ(a + b Φ⁻¹(FPF)). `influence` is each case's first-order effect on its area."""

    a: float
    b: float
    area: Estimate
    log_likelihood: float
    influence: np.ndarray

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates, closest together where the curve bends."""
        deviates = np.r_[-np.inf, np.linspace(-4.5, 3.5, 121), np.inf]
        return ndtr(deviates), ndtr(self.a + self.b * deviates)


def fit_binormal(positive: ArrayLike, scores: ArrayLike) -> Binormal:
    """Fit the curve, or raise `NoBinormalFit`. The area's interval is symmetric on the probit scale."""
    truth = np.asarray(positive, dtype=bool)
    counts, category = _categories(truth, scores)
    empirical = auc_of_counts(*counts)
    if math.isnan(empirical):
        raise NoBinormalFit("it needs both positive and negative cases")
    if empirical in (0, 1):
        raise NoBinormalFit("the scores separate the two groups perfectly")
    if counts.shape[1] < 3:
        raise NoBinormalFit("it needs at least three different scores")

    shares = np.cumsum(counts.sum(axis=0))[:-1] / counts.sum()
    a = math.sqrt(2) * ndtri(empirical)
    spread = math.sqrt(1 + a**2 * truth.var())  # of the two groups together
    theta = _maximise(np.r_[a, 0, a * truth.mean() + spread * ndtri(shares)], counts)

    gradients, information = _scores(theta, counts)
    a, b = theta[0], math.exp(theta[1])
    z = a / math.hypot(1, b)
    slope = np.zeros(len(theta))
    slope[:2] = 1 / math.hypot(1, b), -z * b**2 / (1 + b**2)
    direction = np.linalg.solve(information, slope)
    s = math.sqrt(slope @ direction)
    area = Estimate(*map(float, (ndtr(z), _density(z) * s, ndtr(z - Z95 * s), ndtr(z + Z95 * s))))
    influence = _density(z) * (gradients @ direction)
    influence -= (counts * influence).sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    return Binormal(float(a), b, area, _log_likelihood(theta, counts), influence[truth.astype(int), category])


def binormal_difference(first: Binormal, second: Binormal) -> Difference:
    """The difference of two areas fitted to the same cases in the same order.

    The areas are correlated as the cases' influences on them are, which is what a bootstrap of the cases
    estimates, without its random numbers and its resamples that cannot be fitted.
    """
    a, b = (
        fit.influence * (fit.area.standard_error / np.linalg.norm(fit.influence)) for fit in (first, second)
    )
    return normal_difference(first.area.value - second.area.value, float(np.linalg.norm(a - b)))


def _categories(truth: np.ndarray, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Counts of negatives (row 0) and positives (row 1) by category, and each case's category."""
    negatives, positives, place = counts_by_score(truth, scores)
    merged = np.arange(len(negatives))
    if len(merged) > _MOST_RATINGS:
        state = np.sign(positives) - np.sign(negatives)  # 0 where the groups tie
        merged = np.r_[0, np.cumsum((state[1:] != state[:-1]) | (state[1:] == 0))]
        if merged[-1] >= _MOST_CATEGORIES:
            merged = merged * _MOST_CATEGORIES // (merged[-1] + 1)
    return np.array([np.bincount(merged, negatives), np.bincount(merged, positives)]), merged[place]


def _density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)


def _cuts(theta: np.ndarray) -> np.ndarray:
    """The thresholds on each group's own scale. `theta` is a, ln b, and the thresholds."""
    return np.array([theta[2:], math.exp(theta[1]) * theta[2:] - theta[0]])


def _shares(theta: np.ndarray) -> np.ndarray:
    """Each category's probability in each group, taken from the nearer tail so that small ones stay exact."""
    cuts = _cuts(theta)
    below, above = np.diff(ndtr(cuts), prepend=0, append=1), -np.diff(ndtr(-cuts), prepend=1, append=0)
    return np.maximum(np.where(np.c_[[-1, -1], cuts] > 0, above, below), 1e-300)


def _log_likelihood(theta: np.ndarray, counts: np.ndarray) -> float:
    if abs(theta[1]) > 10 or (np.diff(theta[2:]) <= 0).any():
        return -math.inf
    return float((counts * np.log(_shares(theta))).sum())


def _scores(theta: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gradients of the log probabilities (group x category x parameter), and the expected information."""
    b, cuts, shares = math.exp(theta[1]), _cuts(theta), _shares(theta)
    moves = np.zeros((*cuts.shape, len(theta)))
    moves[:, :, 2:] = np.multiply.outer([1, b], np.eye(cuts.shape[1]))
    moves[1, :, 0], moves[1, :, 1] = -1, b * theta[2:]
    slopes = np.diff(_density(cuts)[..., None] * moves, axis=1, prepend=0, append=0)
    gradients = slopes / shares[..., None]
    weighed = slopes * counts.sum(axis=1)[:, None, None]
    return gradients, np.tensordot(gradients, weighed, axes=((0, 1), (0, 1)))


def _maximise(theta: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Fisher scoring. When the maximum lies at infinity the steps never shrink, and there is no fit."""
    best = _log_likelihood(theta, counts)
    for _ in range(300):
        gradients, information = _scores(theta, counts)
        try:
            step = np.linalg.solve(information, np.tensordot(counts, gradients))
        except np.linalg.LinAlgError:
            break
        if np.abs(step).max() < 1e-5:
            if np.diag(np.linalg.inv(information))[:2].max() < 1e4 and np.linalg.cond(information) < 1e12:
                return theta + step
            break
        step /= max(1, np.abs(step).max())
        # Halve while that helps: a full step can overshoot back and forth when the model fits badly.
        reached = _log_likelihood(theta + step, counts)
        for _ in range(30):
            half = _log_likelihood(theta + step / 2, counts)
            if reached > best and reached >= half:
                break
            step, reached = step / 2, half
        else:
            break
        theta, best = theta + step, reached
    raise NoBinormalFit(_DEGENERATE)
