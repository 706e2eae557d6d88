"""Weka's SMO and logistic regression, on scikit-learn's solvers."""

from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression

from thyrokit.learn.base import Classifier, Nominal, Seed, check_amount, check_choice
from thyrokit.learn.inputs import TrainingSet
from thyrokit.learn.margin import widest_margin
from thyrokit.learn.scaling import SCALINGS, learn_encoding
from thyrokit.models.encoding import encode
from thyrokit.models.predictors.logistic import Logistic
from thyrokit.models.predictors.pairwise_planes import PairwisePlanes


class SupportVectorClassifier(Classifier):
    """A linear support vector machine for each pair of classes, on columns scaled to their training range.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation by a row of weight 1.
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : default=None
        Unused: the method draws nothing.

    Notes
    -----
    Weka's SMO at its defaults. The probabilities are shares of the pairs' votes, and are not calibrated.
    A missing value becomes the training mean or the commonest state.

    Examples
    --------
    >>> SupportVectorClassifier().fit([[1], [2], [8], [9]], list("aabb")).predict([[3], [7]]).tolist()
    ['a', 'b']
    """

    def __init__(self, C: float = 1.0, *, nominal: Nominal = None, random_state: Seed = None) -> None:
        self.C = C
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> PairwisePlanes:
        check_amount("C", self.C)
        encoding = learn_encoding(data, weights, "range")
        columns = encode(encoding, data.X)
        pairs = np.array(list(combinations(range(data.n_classes), 2)))
        planes = np.empty((len(pairs), len(columns) + 1))
        for plane, (first, second) in zip(planes, pairs, strict=True):
            rows = (data.y == first) | (data.y == second)
            plane[:] = widest_margin(
                columns.compress(rows, axis=1), data.y[rows] == second, self.C * weights[rows]
            )
        return PairwisePlanes(encoding, pairs, planes[:, :-1], planes[:, -1])


class LogisticClassifier(Classifier):
    """Multinomial logistic regression, run to convergence.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the ridge penalty on the coefficients of the scaled columns.
    scaling : {"standard", "asinh", "range", "none"}, default="standard"
        "standard" z-scores; "asinh" pulls in long tails first, which bends the boundaries.
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : default=None
        Unused: the method draws nothing.

    Examples
    --------
    >>> LogisticClassifier().fit([[1], [2], [8], [9]], list("aabb")).predict([[3], [7]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self, C: float = 1.0, *, scaling: str = "standard", nominal: Nominal = None, random_state: Seed = None
    ) -> None:
        self.C = C
        self.scaling = scaling
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> Logistic:
        check_amount("C", self.C)
        check_choice("scaling", self.scaling, SCALINGS)
        encoding = learn_encoding(data, weights, self.scaling)
        solver = LogisticRegression(solver="newton-cg", tol=1e-8, max_iter=1000)
        solver.fit(encode(encoding, data.X).T, data.y, weights * self.C)  # scikit-learn is retiring its own C
        planes = np.column_stack([solver.coef_, solver.intercept_])
        if data.n_classes == 2:
            planes = np.vstack([np.zeros_like(planes), planes])
        return Logistic(encoding, planes[:, :-1], planes[:, -1])
