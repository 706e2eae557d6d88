"""The neuro-fuzzy classifier with linguistic hedges, and feature selection by its hedges."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from thyrokit.errors import InputError
from thyrokit.learn.base import Classifier, Nominal, Seed, Selector, best_columns, check_amount, check_count
from thyrokit.learn.fuzzy_training import Training, column_hedges, train_rules
from thyrokit.learn.inputs import TrainingSet
from thyrokit.learn.validation import folds, held_out_scores
from thyrokit.models.encoding import decode
from thyrokit.models.predictors.neuro_fuzzy import NeuroFuzzy

ITERATIONS, SELECTION_ITERATIONS, DECAY, SCALING = 150, 100, 0.01, "asinh"


def _check_variation(data: TrainingSet) -> None:
    if all(len(values) < 2 for values in data.values):  # rules hold no prior, so every class would tie
        raise InputError("No column varies among the training rows, so no rule can tell the classes apart.")


class _RuleClassifier(Classifier):
    predictor_: NeuroFuzzy

    def rules(
        self,
        names: Sequence[str] | None = None,
        units: Sequence[str | None] | Mapping[str, str] | None = None,
    ) -> list[str]:
        """The IF-THEN rules in words. `names` default to the frame's; `units` go by position or by name."""
        check_is_fitted(self, "predictor_")
        if names is None:
            names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return self.predictor_.rules(names, self.classes_.tolist(), units, self.categories_)

    def fired_rules(self, X: Any, at_least: float = 0.05) -> list[list[tuple[int, float]]]:
        """For each row, (position in `rules()`, share of the decision), strongest first."""
        matrix = self.as_matrix(X)
        return self.predictor_.fired_rules(matrix, at_least)

    def _keep(self, rules: NeuroFuzzy, losses: list[float], undecayed: list[float]) -> NeuroFuzzy:
        self.loss_curve_, self.n_iter_ = losses, len(losses) - 1
        self.rmse_curve_ = np.sqrt(2 * np.array(undecayed) / len(self.classes_)).tolist()
        self.hedges_, self.centres_ = rules.hedges, decode(rules.encoding, rules.centres)
        return rules


class NeuroFuzzyClassifier(_RuleClassifier):
    """Fuzzy rules from k-means in each class, with centres, widths and hedges trained on the squared error.

    Parameters
    ----------
    rules_per_class : int, default=2
        A class with fewer distinct rows gets fewer.
    max_iter : int, default=150
        0 gives the rules as k-means found them.
    decay : float, default=0.01
        This times the sum of sqrt(hedge) / width, over the root of the number of rows, is added to the loss.
        It flattens conditions that do not help, which shortens the rules. The paper has none.
    optimiser : {"scg", "rprop", "lbfgs", "gd"}, default="scg"
    scaling : {"asinh", "standard", "range"}, default="asinh"
        "asinh" pulls in long tails before z-scoring; "standard" only z-scores, as the paper does.
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : int, RandomState or None, default=None
        Seeds k-means.

    Attributes
    ----------
    centres_ : ndarray of shape (n_rules, n_encoded_columns)
        In the columns' own units. A nominal column of three or more states has a 0/1 column for each.
    hedges_ : ndarray of shape (n_rules, n_encoded_columns)
        Only hedge / width² affects a prediction, so take importance from `HedgeSelector`.
    loss_curve_ : list of float
        Half the rows' mean summed squared error, plus the decay, at the start and after each iteration.
    rmse_curve_ : list of float
        The root mean squared error of the outputs at the same times.
    n_iter_ : int

    Notes
    -----
    The method of Cetişli (2010), on which Parodkar & Dessai rest.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [2], [1], [3], [2], [2], [40], [50]], ["normal"] * 8 + ["raised"] * 2
    >>> model = NeuroFuzzyClassifier(1, max_iter=0, scaling="standard").fit(X, y)
    >>> model.rules(["TSH"], ["mIU/L"])[1]
    'IF TSH is high (over 36.7 mIU/L) THEN raised'
    """

    def __init__(
        self,
        rules_per_class: int = 2,
        *,
        max_iter: int = ITERATIONS,
        decay: float = DECAY,
        optimiser: str = "scg",
        scaling: str = SCALING,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.rules_per_class = rules_per_class
        self.max_iter = max_iter
        self.decay = decay
        self.optimiser = optimiser
        self.scaling = scaling
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> NeuroFuzzy:
        _check_variation(data)
        training = Training(self.max_iter, self.optimiser, self.scaling, self.decay)
        return self._keep(*train_rules(data, weights, self.rules_per_class, training, self.random_state))


class HedgeSelector(Selector):
    """Keeps the columns whose linguistic hedges grow when only the hedges of one rule a class are trained.

    Parameters
    ----------
    threshold : float, default=0.5
        A column is kept if its score is above this.
    n_features : int or None, default=None
        If given, this many of the best columns are kept instead.
    max_iter : int, default=100
    optimiser, scaling, nominal
        As for `NeuroFuzzyClassifier`.
    random_state : default=None
        Unused: the method draws nothing.

    Attributes
    ----------
    hedges_ : ndarray of shape (n_classes, n_features_in_)
        Each from 0 (ignored) to 1. A nominal column has the largest hedge among its states.
    scores_ : ndarray of shape (n_features_in_,)
        The hedges summed over the classes.
    support_ : ndarray of bool
    loss_curve_ : list of float
    n_iter_ : int
    """

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        n_features: int | None = None,
        max_iter: int = SELECTION_ITERATIONS,
        optimiser: str = "scg",
        scaling: str = SCALING,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.threshold = threshold
        self.n_features = n_features
        self.max_iter = max_iter
        self.optimiser = optimiser
        self.scaling = scaling
        self.nominal = nominal
        self.random_state = random_state

    def _score(self, data: TrainingSet, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        check_amount("threshold", self.threshold, zero=True)
        training = Training(self.max_iter, self.optimiser, self.scaling)
        self.hedges_, self.loss_curve_ = column_hedges(data, weights, training)
        self.n_iter_ = len(self.loss_curve_) - 1
        scores = self.hedges_.sum(axis=0)
        return scores, scores > self.threshold


class NeuroFuzzySearch(_RuleClassifier):
    """Hedge selection, then rules, with both numbers chosen by Brier score in folds of the training rows.

    Parameters
    ----------
    rule_counts : sequence of int, default=(1, 2, 3)
        Rules a class.
    feature_counts : sequence of int, default=(4, 6, 8, 10)
        How many of the best-hedged columns the rules may read. Each fold ranks the columns afresh.
    cv : int, default=3
        Stratified folds.
    max_iter, decay, optimiser, scaling, nominal, random_state
        As for `NeuroFuzzyClassifier`.

    Attributes
    ----------
    rules_per_class_ : int
    support_ : ndarray of bool
        The columns chosen. The model still takes all columns, and ignores the others.
    scores_ : ndarray of shape (n_features_in_,)
        As for `HedgeSelector`.
    validation_ : list of dict
        `rules_per_class`, `n_features`, `error` and `brier` of each candidate, on held-out rows.
    centres_, hedges_, loss_curve_, rmse_curve_, n_iter_
        As for `NeuroFuzzyClassifier`, over the chosen columns.
    """

    def __init__(
        self,
        rule_counts: Sequence[int] = (1, 2, 3),
        feature_counts: Sequence[int] = (4, 6, 8, 10),
        *,
        cv: int = 3,
        max_iter: int = ITERATIONS,
        decay: float = DECAY,
        optimiser: str = "scg",
        scaling: str = SCALING,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.rule_counts = rule_counts
        self.feature_counts = feature_counts
        self.cv = cv
        self.max_iter = max_iter
        self.decay = decay
        self.optimiser = optimiser
        self.scaling = scaling
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> NeuroFuzzy:
        for name, counts in (("rule_counts", self.rule_counts), ("feature_counts", self.feature_counts)):
            if np.ndim(counts) != 1 or not len(counts):
                raise InputError(f"{name} is {counts!r}. Give a list, such as [2, 4].")
            for count in counts:
                check_count(f"An entry of {name}", count)
        _check_variation(data)
        training = Training(self.max_iter, self.optimiser, self.scaling, self.decay)
        selection = Training(SELECTION_ITERATIONS, self.optimiser, self.scaling)
        sizes = sorted({min(count, data.X.shape[1]) for count in self.feature_counts})
        candidates = list(product(self.rule_counts, sizes))
        held_out = np.empty((len(candidates), len(data.y), data.n_classes))
        for train, test in folds(data, self.cv, self.random_state):
            part = data.rows(train)
            scores = column_hedges(part, weights[train], selection)[0].sum(axis=0)
            for i, (count, size) in enumerate(candidates):
                columns = np.flatnonzero(best_columns(scores, size))
                rules, *_ = train_rules(part, weights[train], count, training, self.random_state, columns)
                held_out[i, test] = rules.predict_proba(data.X[test])
        self.validation_: list[dict[str, Any]] = [
            {
                "rules_per_class": int(count),
                "n_features": int(size),
                **held_out_scores(found, data.y, weights),
            }
            for (count, size), found in zip(candidates, held_out, strict=True)
        ]
        best = min(self.validation_, key=lambda row: row["brier"])
        self.scores_ = column_hedges(data, weights, selection)[0].sum(axis=0)
        self.rules_per_class_ = best["rules_per_class"]
        self.support_ = best_columns(self.scores_, best["n_features"])
        columns = np.flatnonzero(self.support_)
        return self._keep(
            *train_rules(data, weights, self.rules_per_class_, training, self.random_state, columns)
        )
