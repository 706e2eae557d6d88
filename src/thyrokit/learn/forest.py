"""Weka's RandomForest, on scikit-learn's trees."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state

from thyrokit.learn.base import Classifier, Nominal, Seed, check_count
from thyrokit.learn.discretise import midpoints
from thyrokit.learn.inputs import TrainingSet
from thyrokit.learn.scaling import one_hot
from thyrokit.models.encoding import expand
from thyrokit.models.predictors.trees import Trees


class ForestClassifier(Classifier):
    """Unpruned trees that split on information gain, each grown on rows drawn in proportion to their weights.

    Parameters
    ----------
    n_estimators : int, default=100
        Trees. Akbaş et al. (2013) used 10.
    max_features : int or None, default=None
        Columns tried at each node. None is Weka's rule, one more than log2 of their number, rounded down.
    n_jobs : int or None, default=-1
        Threads that grow trees; -1 is one for each core. The result does not depend on it.
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : int, RandomState or None, default=None

    Notes
    -----
    Weka's RandomForest, with two differences that come with scikit-learn's trees: a nominal column is split
    one state against the rest, and a missing value takes the one branch that served best in training. Trees
    are grown on ranks, so no unit is too small and no outlier too large.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [7], [8], [9]], list("aaabbb")
    >>> ForestClassifier(random_state=0).fit(X, y).predict([[2.5], [7.5]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: int | None = None,
        n_jobs: int | None = -1,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> Trees:
        check_count("n_estimators", self.n_estimators)
        encoding = None
        if any(states is not None for states in data.states):
            encoding = one_hot(data)
            data = TrainingSet(expand(encoding, data.X).T, data.y, data.n_classes, [])
        tried = data.X.shape[1].bit_length() if self.max_features is None else self.max_features
        check_count("max_features", tried)
        ranks = np.array([codes for _, codes in data.distinct], dtype=np.float32).T
        missing = np.isnan(data.X)
        ranks[missing] = np.nan
        incomplete, n, labels = (
            bool(missing.any()),
            len(ranks),
            data.y.astype(np.min_scalar_type(data.n_classes)),
        )
        ladder = None if np.ptp(weights) == 0 else weights.cumsum()[:-1] / weights.sum()

        def grow(seeds: np.ndarray) -> list[Any]:
            trees = []
            with config_context(assume_finite=not incomplete, skip_parameter_validation=True):
                for seed in seeds:
                    rng = np.random.default_rng(seed)
                    drawn = (
                        rng.integers(n, size=n)
                        if ladder is None
                        else ladder.searchsorted(np.sort(rng.random(n)))
                    )
                    stream = np.random.RandomState(rng.bit_generator)
                    tree = DecisionTreeClassifier(
                        criterion="entropy", max_features=min(tried, ranks.shape[1]), random_state=stream
                    )
                    counts = np.bincount(drawn, minlength=n).astype(np.float64)
                    trees.append(tree.fit(ranks, labels, counts, check_input=incomplete).tree_)
            return trees

        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        threads = min(effective_n_jobs(self.n_jobs), self.n_estimators)
        with ThreadPoolExecutor(threads) as pool:
            trees = [tree for batch in pool.map(grow, np.array_split(seeds, threads)) for tree in batch]
        forest = _join(trees, data.values)
        forest.encoding = encoding
        return forest


def _join(trees: list[Any], values: list[np.ndarray]) -> Trees:
    """scikit-learn's trees end to end, with thresholds turned from ranks into the columns' own units."""

    def gather(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    feature = np.maximum(gather("feature"), -1)
    split = feature >= 0
    left, right = (
        np.where(split, gather(f"children_{side}") + roots.repeat(sizes), -1) for side in ("left", "right")
    )
    # A split of present from missing values has an infinite rank, which the entries after each column keep.
    line = np.concatenate([np.append(column, [np.inf, np.inf]) for column in values])
    counts = np.array([len(column) for column in values])
    starts = (counts + 2).cumsum() - (counts + 2)
    rank = np.minimum(gather("threshold")[split], counts[feature[split]])
    below = starts[feature[split]] + rank.astype(np.intp)
    threshold = np.zeros(len(feature))
    threshold[split] = midpoints(line[below], line[below + 1])
    value = np.where(split[:, None], 0, gather("value")[:, 0])
    feature, left, right = (a.astype(np.int32) for a in (feature, left, right))
    return Trees(roots, feature, threshold, left, right, gather("missing_go_to_left") > 0, value)
