"""Weka's IBk."""

import numpy as np

from thyrokit.learn.base import Classifier, Nominal, Seed, check_count
from thyrokit.learn.bayes_net import count_table
from thyrokit.learn.inputs import TrainingSet
from thyrokit.models.predictors.neighbours import Neighbours


class NearestNeighbourClassifier(Classifier):
    """Nearest neighbours on range-scaled columns, with every tied neighbour voting its weight.

    Parameters
    ----------
    n_neighbors : int, default=1
        Rows as close as the last of these also vote.
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : default=None
        Unused: the method draws nothing.

    Notes
    -----
    Weka's IBk, except that ranges are frozen at `fit`, so that one patient's result never depends on who was
    scored before. Different states are 1 apart, and a missing value is as far away as it could be.
    The model holds the training rows, and so does its file.

    Examples
    --------
    >>> model = NearestNeighbourClassifier().fit([[0], [2], [2]], [0, 1, 1])
    >>> model.predict([[1]])  # three rows tie, and two of them say 1
    array([1])
    """

    def __init__(self, n_neighbors: int = 1, *, nominal: Nominal = None, random_state: Seed = None) -> None:
        self.n_neighbors = n_neighbors
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> Neighbours:
        check_count("n_neighbors", self.n_neighbors)
        low, high = np.nan_to_num([np.fmin.reduce(data.X), np.fmax.reduce(data.X)])
        span = np.where([states is None for states in data.states], high - low, 1)
        as_bytes = np.ascontiguousarray(data.X).view(f"V{8 * data.X.shape[1]}").ravel()
        _, first, row, copies = np.unique(
            as_bytes, return_index=True, return_inverse=True, return_counts=True
        )
        votes = count_table([(row, len(first)), (data.y, data.n_classes)], weights)
        k = min(int(self.n_neighbors), len(data.y))
        return Neighbours(data.states, low, span, data.X[first], copies, votes, k)
