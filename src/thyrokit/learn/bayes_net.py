"""Weka's BayesNet: supervised bins, a structure with the class above every column, and smoothed tables."""

import math
from itertools import combinations

import numpy as np
from scipy.special import gammaln, xlogy

from thyrokit.learn.base import Classifier, Nominal, Seed, check_amount, check_choice, check_count
from thyrokit.learn.discretise import mdl_cuts
from thyrokit.learn.inputs import TrainingSet
from thyrokit.models.predictors.bayes_net import BayesNet, Node, node_codes

LARGEST_TABLE = 1 << 22  # K2 adds no parent that would give a node's table more cells

Variable = tuple[np.ndarray, int]  # each row's state, and the number of states


class BayesNetClassifier(Classifier):
    """A Bayesian network over columns binned by minimum description length.

    Parameters
    ----------
    structure : {"naive", "k2", "tan"}, default="naive"
        "naive" gives each column the class as its only parent, as Weka's default does. "k2" adds earlier
        columns while the Cooper-Herskovits score rises. "tan" adds the tree of greatest conditional mutual
        information (Friedman, Geiger & Goldszmidt 1997), rooted at the first column.
    max_parents : int, default=2
        For "k2"; the class counts as one.
    alpha : float, default=0.5
        Added to every count.
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : default=None
        Unused: the method draws nothing.

    Attributes
    ----------
    cuts_ : list of ndarray
        Each column's cuts. A numeric column with none carries no evidence.
    parents_ : list of list of int
        Each column's parents besides the class.

    Notes
    -----
    A missing value takes its column's commonest state. Weights are counts, so their scale matters. The
    structure is chosen without them.

    Examples
    --------
    >>> BayesNetClassifier().fit([[x] for x in range(1, 9)], [0, 0, 0, 0, 1, 1, 1, 1]).cuts_
    [array([4.5])]
    """

    def __init__(
        self,
        structure: str = "naive",
        *,
        max_parents: int = 2,
        alpha: float = 0.5,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.structure = structure
        self.max_parents = max_parents
        self.alpha = alpha
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> BayesNet:
        check_choice("structure", self.structure, ("naive", "k2", "tan"))
        check_count("max_parents", self.max_parents)
        check_amount("alpha", self.alpha)
        self.cuts_ = mdl_cuts(data, weights)
        nodes: list[Node] = []
        variables: list[Variable] = []
        for j, (states, cuts) in enumerate(zip(data.states, self.cuts_, strict=True)):
            nominal, levels, size = (
                (False, cuts, len(cuts) + 1) if states is None else (True, states, len(states))
            )
            if size > 1:
                values, positions = data.distinct[j]
                codes = np.append(node_codes(values, levels, nominal, size), size)[positions]
                mode = int(np.bincount(codes, weights, size)[:size].argmax())
                variables.append((np.where(codes == size, mode, codes), size))
                nodes.append(
                    Node(column=j, nominal=nominal, levels=levels, mode=mode, parents=[], log_table=cuts)
                )
        label = (data.y, data.n_classes)
        if self.structure == "tan":
            structure = _tree(label, variables)
        else:
            limit = self.max_parents if self.structure == "k2" else 1
            structure = [_k2_parents(label, variables, i, limit, self.alpha) for i in range(len(nodes))]
        self.parents_: list[list[int]] = [[] for _ in data.states]
        for node, own, parents in zip(nodes, variables, structure, strict=True):
            counts = count_table([label, *(variables[p] for p in parents), own], weights)
            node["parents"], node["log_table"] = parents, log_shares(counts + self.alpha)
            self.parents_[node["column"]] = [nodes[p]["column"] for p in parents]
        return BayesNet(log_shares(count_table([label], weights) + self.alpha), nodes)


def count_table(variables: list[Variable], weights: np.ndarray | None = None) -> np.ndarray:
    """The rows, or their weight, in each combination of states: an axis for each variable."""
    (cells, _), *others = variables
    for codes, size in others:
        cells = cells * size + codes
    shape = [size for _, size in variables]
    return np.bincount(cells, weights, math.prod(shape)).reshape(shape)


def log_shares(counts: np.ndarray) -> np.ndarray:
    """Log probabilities along the last axis."""
    return np.log(counts / counts.sum(axis=-1, keepdims=True))


def k2_score(counts: np.ndarray, alpha: float) -> float:
    """Cooper & Herskovits (1992), for the variable on the last axis given the others."""
    prior = counts.shape[-1] * alpha
    groups = gammaln(prior) - gammaln(prior + counts.sum(axis=-1))
    return float(groups.sum() + (gammaln(alpha + counts) - gammaln(alpha)).sum())


def _k2_parents(label: Variable, variables: list[Variable], node: int, limit: int, alpha: float) -> list[int]:
    def score(parents: list[int]) -> float:
        family = [label, *(variables[p] for p in parents), variables[node]]
        too_large = math.prod(size for _, size in family) > LARGEST_TABLE
        return -np.inf if too_large else k2_score(count_table(family), alpha)

    parents: list[int] = []
    while len(parents) < min(limit - 1, node):
        scores = {other: score([*parents, other]) for other in range(node) if other not in parents}
        best = max(scores, key=scores.__getitem__)
        if scores[best] <= score(parents) + 1e-9:
            break
        parents.append(best)
    return parents


def _tree(label: Variable, variables: list[Variable]) -> list[list[int]]:
    """Each variable's parent in the maximum spanning tree of mutual information given the class."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    if not variables:
        return []
    costs = np.zeros((len(variables), len(variables)))
    for a, b in combinations(range(len(variables)), 2):
        joint = count_table([label, variables[a], variables[b]]) / len(label[0])
        margins = (joint, joint.sum(axis=(1, 2)), joint.sum(axis=1), joint.sum(axis=2))
        information = np.dot([xlogy(p, p).sum() for p in margins], [1, 1, -1, -1])
        costs[a, b] = -1 - information  # never 0, which would mean no edge
    _, above = breadth_first_order(minimum_spanning_tree(costs), 0, directed=False)
    return [[parent] if parent >= 0 else [] for parent in above.tolist()]
