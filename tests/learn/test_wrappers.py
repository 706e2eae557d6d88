"""Boosting and minimum-risk decisions, around our classifiers and other people's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from thyrokit import learn
from thyrokit.errors import InputError
from thyrokit.learn import AdaBoostM1Classifier, MinimumRiskClassifier

X = np.random.default_rng(0).normal(size=(200, 2))
Y = np.where(X.sum(axis=1) + np.random.default_rng(1).normal(size=200) / 2 > 0, "yes", "no")


def test_boosting_two_classes_is_scikit_learns_samme():
    stump = DecisionTreeClassifier(max_depth=1)
    ours, theirs = (
        cls(stump, n_estimators=8).fit(X, Y) for cls in (AdaBoostM1Classifier, AdaBoostClassifier)
    )
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert not hasattr(ours, "predictor_")


def test_our_own_classifier_boosts_the_same_inside_a_pipeline():
    bare = AdaBoostM1Classifier(learn.BayesNetClassifier()).fit(X, Y)
    piped = AdaBoostM1Classifier(make_pipeline(learn.BayesNetClassifier())).fit(X, Y)
    assert len(bare.estimators_) > 1
    np.testing.assert_allclose(bare.predict_proba(X), piped.predict_proba(X))
    odds = np.exp(
        sum(
            v * np.where(m.predict(X) == "yes", 1, -1)
            for m, v in zip(bare.estimators_, bare.estimator_weights_, strict=True)
        )
    )
    np.testing.assert_allclose(bare.predict_proba(X)[:, 1], odds / (1 + odds))


@pytest.mark.parametrize("learner", [learn.NearestNeighbourClassifier(), DummyClassifier()])
def test_a_perfect_or_useless_first_model_stands_alone(learner):
    y = np.arange(200) % 3
    model = AdaBoostM1Classifier(learner).fit(X, y)
    assert len(model.estimators_) == 1
    np.testing.assert_allclose(model.predict_proba(X), learner.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("learner", [KNeighborsClassifier(15), LinearSVC()])
def test_boosting_needs_neither_weights_nor_probabilities(learner):
    first, again = (AdaBoostM1Classifier(learner, random_state=0).fit(X, Y) for _ in range(2))
    assert len(first.estimators_) > 1
    assert first.score(X, Y) > 0.85
    np.testing.assert_array_equal(first.predict_proba(X), again.predict_proba(X))


@pytest.mark.parametrize("wrapper", [AdaBoostM1Classifier, MinimumRiskClassifier])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_wrapped_pipeline_still_sees_column_names(wrapper, frame):
    table = frame({"noise": X[:, 0], "answer": Y.tolist()})
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["answer"])), LogisticRegression())
    assert wrapper(pipeline).fit(table, Y, np.arange(200)).score(table, Y) == 1


def test_a_model_that_refers_cannot_be_boosted():
    with pytest.raises(InputError, match="cannot vote"):
        AdaBoostM1Classifier(MinimumRiskClassifier(refer_cost=0.01)).fit(X, Y)


def prior_of(ill, **options):
    return MinimumRiskClassifier(DummyClassifier(), **options).fit(
        [[0], [0]], ["ill", "well"], [ill, 1 - ill]
    )


@pytest.mark.parametrize(
    "loss",
    [
        [[0, 1], [9, 0]],
        {"well": {"ill": 9}},
        pd.DataFrame([[0, 9], [1, 0]], index=["well", "ill"], columns=["well", "ill"]),
    ],
)
def test_a_miss_nine_times_as_costly_moves_the_threshold_to_a_tenth(loss):
    assert [prior_of(p, loss=loss).predict([[0]])[0] for p in (0.09, 0.11)] == ["well", "ill"]
    np.testing.assert_allclose(prior_of(0.2, loss=loss).risk([[0]]), [[0.8, 1.8]])


def test_only_doubtful_rows_are_referred_and_numbers_stay_numbers():
    y = (Y == "yes").astype(int)
    model = MinimumRiskClassifier(learn.LogisticClassifier(), refer_cost=0.1).fit(X, y)
    p = model.predict_proba(X)[:, 1]
    assert model.predict(X).tolist() == [0 if v <= 0.1 else 1 if v >= 0.9 else "refer" for v in p]
    assert model.predictor_.decide(model.predict_proba(X)).tolist() == [
        0 if v <= 0.1 else 1 if v >= 0.9 else -1 for v in p
    ]
    assert model.score(X, y) == np.mean(np.where(y, p >= 0.9, p <= 0.1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": np.ones((3, 3))}, "2 rows of 2"),
        ({"loss": [[0, np.nan], [1, 0]]}, "finite"),
        ({"loss": {"maybe": {"no": 1}}}, "'maybe'"),
        ({"loss": {"no": 3}}, "cannot be read"),
        ({"refer_cost": -1}, "refer_cost is -1"),
        ({"refer_cost": 0.1, "refer_label": "no"}, "also a class"),
        ({"estimator": LinearSVC()}, "no probabilities"),
    ],
)
def test_unusable_costs_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        MinimumRiskClassifier(**options).fit(X, Y)
