"""What the estimators share: scikit-learn's contract around a `Predictor`, and checks of parameters."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from thyrokit.errors import InputError
from thyrokit.learn.inputs import TrainingSet, read_matrix, read_training_set
from thyrokit.models.predictors import Predictor

Nominal = Sequence[int | str] | None
Seed = int | np.random.RandomState | None


class Classifier(ClassifierMixin, BaseEstimator):
    """A subclass stores its parameters, `nominal` and `random_state` among them, and implements `_learn`."""

    classes_: np.ndarray
    categories_: dict[int, list[Any]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows of `X` and their labels. A row of weight 0 is left out."""
        with one_thread():
            self.predictor_ = self._learn(*read_training_set(self, X, y, sample_weight))
        return self

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> Predictor:
        raise NotImplementedError

    def as_matrix(self, X: Any) -> np.ndarray:
        """`X` as the matrix of numbers that `predictor_` takes."""
        check_is_fitted(self, "predictor_")
        return read_matrix(self, X, fitting=False)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of `classes_`."""
        matrix = self.as_matrix(X)
        return self.predictor_.predict_proba(matrix)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class."""
        decided = self.predict_proba(X).argmax(axis=1)
        return self.classes_[decided]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Selector(SelectorMixin, BaseEstimator):
    """A subclass stores `n_features` and `nominal`, and implements `_score`."""

    n_features: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score the columns of `X` and choose among them. The best column is always kept."""
        with one_thread():
            self.scores_, passed = self._score(*read_training_set(self, X, y, sample_weight))
        if self.n_features is not None:
            check_count("n_features", self.n_features)
        self.support_ = best_columns(self.scores_, self.n_features or 1)
        if self.n_features is None:
            self.support_ |= passed
        return self

    def _score(self, data: TrainingSet, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each column's score, and whether that earns it a place."""
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


def one_thread() -> AbstractContextManager[Any]:
    """For training: threads slow many small matrix products down, and make results depend on their number."""
    return _thread_pools().limit(limits=1)


_thread_pools = cache(ThreadpoolController)


def best_columns(scores: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` highest scores."""
    return np.isin(np.arange(len(scores)), np.argsort(-scores, kind="stable")[:count])


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")


def check_amount(name: str, value: Any, *, zero: bool = False) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf or (value == 0 and not zero):
        raise InputError(
            f"{name} is {value!r}. Give a finite number {'of 0 or more' if zero else 'above 0'}."
        )


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}. Choose from {', '.join(map(repr, choices))}.")
