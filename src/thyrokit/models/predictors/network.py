"""A network with one hidden layer, logistic in both layers."""

from dataclasses import dataclass

import numpy as np

from thyrokit.models.encoding import Encoding, encode
from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks


def layer(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Outputs of logistic nodes. `weights` has a row a node, bias last; `inputs` has a row an input."""
    sums = -weights[:, :-1] @ inputs
    sums -= weights[:, -1:]
    np.clip(sums, -20, 20, out=sums)  # no output is 0, and no product of two is a slow subnormal float32
    np.exp(sums, out=sums)
    sums += 1
    return np.divide(1, sums, out=sums)


@dataclass(eq=False)
class Network(Predictor):
    encoding: Encoding
    hidden_weights: np.ndarray  # hidden nodes x (encoded columns + 1)
    output_weights: np.ndarray  # classes x (hidden nodes + 1)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return in_blocks(self._posteriors, X, sum(self.hidden_weights.shape))

    def _posteriors(self, X: np.ndarray) -> np.ndarray:
        outputs = layer(self.output_weights, layer(self.hidden_weights, encode(self.encoding, X)))
        return (outputs / outputs.sum(axis=0)).T
