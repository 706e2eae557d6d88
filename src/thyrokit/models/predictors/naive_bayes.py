"""Naive Bayes with normal distributions over values rounded to each column's precision."""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from thyrokit.models.encoding import state_codes
from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks, softmax

LEAST_LIKELIHOOD = 1e-75
_FEW = 10_000


class Nominal(TypedDict):
    column: int
    states: np.ndarray
    log_table: np.ndarray  # classes x states


@dataclass(eq=False)
class NaiveBayes(Predictor):
    log_prior: np.ndarray
    numeric: np.ndarray  # columns
    precision: np.ndarray  # of each numeric column
    means: np.ndarray  # numeric columns x classes, in steps of the precision
    deviations: np.ndarray
    nominal: list[Nominal]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return in_blocks(self._posteriors, X, len(self.numeric) + len(self.log_prior))

    def _posteriors(self, X: np.ndarray) -> np.ndarray:
        scores = np.repeat(self.log_prior[:, None], len(X), axis=1)
        for node in self.nominal:
            table = np.pad(node["log_table"], ((0, 0), (0, 1)))  # a missing value says nothing
            scores += table.take(state_codes(X[:, node["column"]], node["states"]), axis=1)
        steps = to_steps(X, self.numeric, self.precision)
        lowest = np.fmin.reduce(steps, axis=1, initial=np.inf)
        highest = np.fmax.reduce(steps, axis=1, initial=-np.inf)
        for j, (low, high) in enumerate(zip(lowest.tolist(), highest.tolist(), strict=True)):
            if 0 <= high - low < len(X) / 2:  # few steps: work out each once
                table = self._log_likelihood(j, low + np.arange(high - low + 2))
                table[:, -1] = 0  # for a missing value
                scores += table.take(np.fmin(steps[j] - low, high - low + 1).astype(np.intp), axis=1)
            else:
                scores += np.where(np.isnan(steps[j]), 0, self._log_likelihood(j, steps[j]))
        return softmax(scores.T)

    def _log_likelihood(self, j: int, steps: np.ndarray) -> np.ndarray:
        tail, deviation = -np.abs(steps - self.means[j, :, None]), self.deviations[j, :, None]
        mass = _normal_below((tail + 0.5) / deviation) - _normal_below((tail - 0.5) / deviation)
        return np.log(np.maximum(mass, LEAST_LIKELIHOOD))


def _normal_below(z: np.ndarray) -> np.ndarray:
    """The normal distribution function. Importing SciPy's takes longer than most predictions do."""
    if z.size <= _FEW:
        doubled = np.fromiter(map(math.erfc, (z * -math.sqrt(0.5)).ravel().tolist()), float, z.size)
        return doubled.reshape(z.shape) / 2
    from scipy.special import ndtr

    return ndtr(z)


def to_steps(X: np.ndarray, columns: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The given columns, one a row, as whole multiples of their precision."""
    steps = np.ascontiguousarray(X.T)[columns]
    with np.errstate(over="ignore"):
        steps /= precision[:, None]
    return np.rint(steps, out=steps)
