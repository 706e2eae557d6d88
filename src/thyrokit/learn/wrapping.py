"""What the estimators that wrap another classifier share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from thyrokit.learn.base import Seed
from thyrokit.learn.bayes_net import BayesNetClassifier


class Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Hands `X` to the wrapped classifier as it came, so that a pipeline can still pick columns by name."""

    estimator: Any
    random_state: Seed

    def _wrapped(self) -> Any:
        return BayesNetClassifier() if self.estimator is None else self.estimator

    def _fresh(self, seeds: np.random.RandomState) -> Any:
        """An unfitted copy of the wrapped classifier, which keeps its own seeds only if we have none."""
        copy = clone(self._wrapped())
        for name, value in sorted(copy.get_params().items()):
            if name.rpartition("__")[2] == "random_state" and (
                value is None or self.random_state is not None
            ):
                copy.set_params(**{name: seeds.randint(2**31 - 1)})
        return copy

    def _describe_input(self, fitted: Any) -> None:
        """Take over what the fitted copy knows of its input, and forget what an earlier fit left."""
        self.__dict__.pop("predictor_", None)
        for name in ("n_features_in_", "feature_names_in_", "categories_"):
            self.__dict__.pop(name, None)
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._wrapped()).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags


def weight_parameter(estimator: Any) -> str | None:
    """The argument of `fit` that takes row weights, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
