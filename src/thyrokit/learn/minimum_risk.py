"""Bayes decisions from a loss matrix."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from thyrokit.errors import InputError
from thyrokit.learn.base import Seed, check_amount
from thyrokit.learn.wrapping import Wrapper, weight_parameter
from thyrokit.models.predictors.minimum_risk import REFER, MinimumRisk, least_risk, risks


class MinimumRiskClassifier(Wrapper):
    """Decides the class with the least expected cost, or refers the row to a person if that costs less.

    Parameters
    ----------
    estimator : classifier or None, default=None
        Any scikit-learn classifier or pipeline with `predict_proba`; None is `BayesNetClassifier()`.
    loss : array of shape (n_classes, n_classes), mapping or None, default=None
        `loss[i][j]` is the cost of deciding i when the truth is j, with the classes sorted. A mapping
        `{decided: {truth: cost}}` need name only what differs from the default: 1 if wrong, 0 if right.
    refer_cost : float or None, default=None
        The cost of asking a person. None never refers.
    refer_label : default="refer"
        What `predict` returns for a referred row. `score` counts it as wrong.
    random_state : int, RandomState or None, default=None
        Seeds the classifier. None leaves alone any seed that it has.

    Attributes
    ----------
    estimator_ : classifier
    loss_ : ndarray of shape (n_classes, n_classes)
    predictor_ : MinimumRisk
        Only if the wrapped classifier has one.

    Notes
    -----
    The rule of Zhang & Berardi (1998). It is as good as the probabilities, which it passes on unchanged.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 5, ["ill", "well", "well", "well", "well"]
    >>> MinimumRiskClassifier(DummyClassifier(), {"well": {"ill": 10}}).fit(X, y).predict([[0]]).tolist()
    ['ill']
    >>> MinimumRiskClassifier(DummyClassifier(), refer_cost=0.1).fit(X, y).predict([[0]]).tolist()
    ['refer']
    """

    def __init__(
        self,
        estimator: Any = None,
        loss: Any = None,
        *,
        refer_cost: float | None = None,
        refer_label: Any = "refer",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.refer_cost = refer_cost
        self.refer_label = refer_label
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the wrapped classifier."""
        model = self._fresh(check_random_state(self.random_state))
        name, parameter = type(model).__name__, weight_parameter(model)
        if not hasattr(model, "predict_proba"):
            raise InputError(f"{name} gives no probabilities. Wrap it in CalibratedClassifierCV.")
        if sample_weight is not None and not parameter:
            raise InputError(f"{name} takes no sample weights. Leave them out, or choose another classifier.")
        if self.refer_cost is not None:
            check_amount("refer_cost", self.refer_cost, zero=True)
        model.fit(X, y, **({} if sample_weight is None else {str(parameter): sample_weight}))
        if self.refer_cost is not None and self.refer_label in model.classes_.tolist():
            raise InputError(f"refer_label is {self.refer_label!r}, which is also a class. Choose another.")
        self.loss_ = loss_matrix(self.loss, model.classes_.tolist())
        self.estimator_, self.classes_ = model, model.classes_
        self._describe_input(model)
        if hasattr(model, "predictor_"):
            self.predictor_ = MinimumRisk(model.predictor_, self.loss_, self.refer_cost)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The wrapped classifier's probabilities."""
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict_proba(X)

    def risk(self, X: Any) -> np.ndarray:
        """For each row, the expected cost of deciding each class."""
        return risks(self.predict_proba(X), self.loss_)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cheapest decision: a class, or `refer_label`."""
        decided = least_risk(self.predict_proba(X), self.loss_, self.refer_cost)
        if self.refer_cost is None:
            return self.classes_[decided]
        choices = [*self.classes_.tolist(), self.refer_label]
        alike = len({type(choice) for choice in choices}) == 1  # else NumPy would turn numbers into text
        return np.array(choices, dtype=None if alike else object)[np.where(decided == REFER, -1, decided)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows decided rightly."""
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))


def loss_matrix(loss: Any, classes: list[Any]) -> np.ndarray:
    """`loss`, in any form that `MinimumRiskClassifier` takes, as a matrix of decided by true class."""
    if hasattr(loss, "index") and hasattr(
        loss, "columns"
    ):  # a pandas frame goes by its labels, not its order
        loss = loss.to_dict("index")
    shape = f"Give {len(classes)} rows of {len(classes)} finite costs, for the classes {classes}."
    matrix = 1 - np.eye(len(classes))
    try:
        if isinstance(loss, Mapping):
            for decided, costs in loss.items():
                for truth, cost in costs.items():
                    if unknown := [label for label in (decided, truth) if label not in classes]:
                        raise InputError(
                            f"loss names {unknown[0]!r}, which is not among the classes {classes}."
                        )
                    matrix[classes.index(decided), classes.index(truth)] = cost
        elif loss is not None:
            matrix = np.array(loss, dtype=np.float64)
    except InputError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"loss cannot be read. {shape}") from error
    if matrix.shape != (len(classes), len(classes)) or not np.isfinite(matrix).all():
        raise InputError(f"loss does not fit the classes. {shape}")
    return matrix
