"""Bayes decisions: another model's probabilities, weighed by what each mistake costs."""

from dataclasses import dataclass

import numpy as np

from thyrokit.models.predictors import Predictor

REFER = -1


@dataclass(eq=False)
class MinimumRisk(Predictor):
    model: Predictor
    loss: np.ndarray  # the cost of deciding the row's class when the truth is the column's
    refer_cost: float | None = None

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(X)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The class with the least expected cost, or `REFER` where asking a person costs less still."""
        return least_risk(probabilities, self.loss, self.refer_cost)


def risks(probabilities: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """The expected cost of deciding each class."""
    return probabilities @ loss.T


def least_risk(probabilities: np.ndarray, loss: np.ndarray, refer_cost: float | None) -> np.ndarray:
    expected = risks(probabilities, loss)
    decided = expected.argmin(axis=1)
    return decided if refer_cost is None else np.where(refer_cost < expected.min(axis=1), REFER, decided)
