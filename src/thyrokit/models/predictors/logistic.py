"""Multinomial logistic regression."""

from dataclasses import dataclass

import numpy as np

from thyrokit.models.encoding import Encoding, encode
from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks, softmax


@dataclass(eq=False)
class Logistic(Predictor):
    encoding: Encoding
    coefficients: np.ndarray  # classes x encoded columns
    intercepts: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return in_blocks(self._posteriors, X, sum(self.coefficients.shape))

    def _posteriors(self, X: np.ndarray) -> np.ndarray:
        return softmax((self.coefficients @ encode(self.encoding, X)).T + self.intercepts)
