"""One separating plane for each pair of classes; the probabilities are shares of their votes."""

from dataclasses import dataclass

import numpy as np

from thyrokit.models.encoding import Encoding, encode
from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks


@dataclass(eq=False)
class PairwisePlanes(Predictor):
    encoding: Encoding
    pairs: np.ndarray  # pairs x 2 classes; a positive output votes for the second
    coefficients: np.ndarray  # pairs x encoded columns
    intercepts: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return in_blocks(self._shares, X, sum(self.coefficients.shape))

    def _shares(self, X: np.ndarray) -> np.ndarray:
        positive = self.coefficients @ encode(self.encoding, X) + self.intercepts[:, None] > 0
        votes = np.zeros((self.pairs.max() + 1, len(X)))
        for (first, second), for_second in zip(self.pairs, positive, strict=True):
            votes[first] += ~for_second
            votes[second] += for_second
        return votes.T / len(self.pairs)
