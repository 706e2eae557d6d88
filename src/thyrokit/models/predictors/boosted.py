"""AdaBoost.M1: models that each vote for one class."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks, softmax


@dataclass(eq=False)
class Boosted(Predictor):
    models: list[Predictor]
    votes: np.ndarray
    n_classes: int

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if len(self.models) == 1:
            return self.models[0].predict_proba(X)
        return in_blocks(self._tally, X, X.shape[1] + self.n_classes)

    def _tally(self, X: np.ndarray) -> np.ndarray:
        X = np.asfortranarray(X)
        return tally((m.predict_proba(X).argmax(axis=1) for m in self.models), self.votes, self.n_classes)


def tally(decisions: Iterable[np.ndarray], votes: np.ndarray, n_classes: int) -> np.ndarray:
    """Probabilities from each model's decided class for every row, and that model's vote."""
    classes = np.arange(n_classes)[:, None]
    scores = sum(vote * (decided == classes) for decided, vote in zip(decisions, votes, strict=True))
    return softmax(np.transpose(scores))
