"""A Bayesian network over binned columns, in which the class is a parent of every node."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from thyrokit.models.encoding import state_codes
from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks, softmax


class Node(TypedDict):
    column: int
    nominal: bool
    levels: np.ndarray  # a nominal column's states, or a numeric column's cuts
    mode: int  # the state taken by a missing value
    parents: list[int]  # other nodes
    log_table: np.ndarray  # classes x each parent's states x own states


@dataclass(eq=False)
class BayesNet(Predictor):
    log_prior: np.ndarray
    nodes: list[Node]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return in_blocks(self._posteriors, X, len(self.nodes) + len(self.log_prior))

    def _posteriors(self, X: np.ndarray) -> np.ndarray:
        codes = [node_codes(X[:, n["column"]], n["levels"], n["nominal"], n["mode"]) for n in self.nodes]
        scores = np.repeat(self.log_prior[:, None], len(X), axis=1)
        for node, own in zip(self.nodes, codes, strict=True):
            table = node["log_table"]
            cells = np.ravel_multi_index([*(codes[p] for p in node["parents"]), own], table.shape[1:])
            scores += table.reshape(len(table), -1).take(cells, axis=1)
        return softmax(scores.T)


def node_codes(values: np.ndarray, levels: np.ndarray, nominal: bool, missing: int) -> np.ndarray:
    """Each value's state or bin. A value equal to a cut goes to the lower bin."""
    if nominal:
        codes = state_codes(values, levels)
        return np.where(codes == len(levels), missing, codes)
    return np.where(np.isnan(values), missing, np.searchsorted(levels, values))
