"""Weka's NaiveBayes."""

import numpy as np

from thyrokit.learn.base import Classifier, Nominal, Seed
from thyrokit.learn.bayes_net import count_table, log_shares
from thyrokit.learn.inputs import TrainingSet
from thyrokit.models.encoding import state_codes
from thyrokit.models.predictors import naive_bayes
from thyrokit.models.predictors.naive_bayes import NaiveBayes, to_steps


class NaiveBayesClassifier(Classifier):
    """Naive Bayes with normal distributions over values rounded to each column's precision.

    Parameters
    ----------
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : default=None
        Unused: the method draws nothing.

    Notes
    -----
    A column's precision is the mean gap between its distinct values, and no standard deviation is under a
    sixth of it. So, unlike `GaussianNB`, this copes with a column that is constant within a class. Nominal
    counts and the prior start at 1. A missing value is skipped. A class with no value at all in a column
    takes the distribution of all rows, where Weka would take a spike at 0.

    Examples
    --------
    >>> NaiveBayesClassifier().fit([[1], [2], [8], [9]], list("aabb")).predict([[3], [7]]).tolist()
    ['a', 'b']
    """

    def __init__(self, *, nominal: Nominal = None, random_state: Seed = None) -> None:
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> NaiveBayes:
        label = (data.y, data.n_classes)
        numeric, gaps, nominal = [], [], []
        for j, (states, values) in enumerate(zip(data.states, data.values, strict=True)):
            if len(values) < 2:
                continue  # the same for every class
            if states is None:
                numeric.append(j)
                gaps.append((values[-1] - values[0]) / (len(values) - 1))
            else:
                counts = count_table([label, (state_codes(data.X[:, j], states), len(states) + 1)], weights)
                nominal.append(
                    naive_bayes.Nominal(column=j, states=states, log_table=log_shares(counts[:, :-1] + 1))
                )
        columns, precision = np.array(numeric, dtype=np.int64), np.array(gaps)
        steps = to_steps(data.X, columns, precision)
        by_class = [_normal(steps[:, data.y == k], weights[data.y == k]) for k in range(data.n_classes)]
        normals = np.stack(by_class, axis=2)
        if np.isnan(normals).any():
            normals = np.where(np.isnan(normals), _normal(steps, weights)[:, :, None], normals)
        log_prior = log_shares(count_table([label], weights) + 1)
        return NaiveBayes(log_prior, columns, precision, normals[0], np.maximum(normals[1], 1 / 6), nominal)


def _normal(steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean and population deviation of each row's present values; NaN if it has none."""
    missing = np.isnan(steps)
    if missing.any():
        steps, total = np.where(missing, 0, steps), ~missing @ weights
    else:
        total = weights.sum()
    with np.errstate(invalid="ignore"):
        mean = steps @ weights / total
        gaps = steps - mean[:, None]
        gaps[missing] = 0
        return np.stack([mean, np.sqrt(np.square(gaps, out=gaps) @ weights / total)])
