"""Several models' probabilities pooled into one calibrated set."""

from dataclasses import dataclass

import numpy as np

from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import softmax


@dataclass(eq=False)
class Stack(Predictor):
    """A weighted sum of log probabilities. Weights that add up to over 1 sharpen them, under 1 soften them."""

    models: list[Predictor]
    weights: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        first, *others = (
            weight * evidence(model.predict_proba(X))
            for weight, model in zip(self.weights, self.models, strict=True)
        )
        return softmax(sum(others, first))


def evidence(probabilities: np.ndarray) -> np.ndarray:
    """Logarithms, with a floor so that no one model can rule a class out."""
    return np.log(probabilities.astype(np.float64) + 1e-4 / probabilities.shape[-1])
