"""The contract that every estimator exported by thyrokit.learn keeps."""

import doctest
import inspect
import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from thyrokit import learn
from thyrokit.errors import InputError
from thyrokit.models.file import read_model_file, write_model_file

SMALL = {
    "AutoClassifier": {"max_trees": 3, "cv": 2},
    "RpropClassifier": {"max_iter": 40},
    "RpropSearch": {"max_iter": 25, "hidden_sizes": (3, 5), "cv": 2},
    "NetworkSelector": {"max_iter": 25, "cv": 2},
    "NeuroFuzzyClassifier": {"max_iter": 15},
    "NeuroFuzzySearch": {"max_iter": 8, "rule_counts": (1,), "feature_counts": (2, 3), "cv": 2},
    "HedgeSelector": {"max_iter": 15},
    "ForestClassifier": {"n_estimators": 9},
    "AdaBoostM1Classifier": {"n_estimators": 3},
}
# Why a weight of 2 is not quite a repeated row.
NOT_REPEATS = {
    "AutoClassifier": "folds are drawn over rows",
    "RpropClassifier": "the decay is set against the number of rows, whatever their weights",
    "RpropSearch": "folds are drawn over rows",
    "NetworkSelector": "folds are drawn over rows",
    "NeuroFuzzyClassifier": "k-means draws rows, and a sample deviation counts them",
    "NeuroFuzzySearch": "folds are drawn over rows",
    "HedgeSelector": "a sample deviation counts rows",
    "BayesNetClassifier": "the cost of a cut counts rows, and its gain counts weight",
    "AdaBoostM1Classifier": "it wraps BayesNetClassifier",
    "MinimumRiskClassifier": "it wraps BayesNetClassifier",
    "NearestNeighbourClassifier": "the smoothing term is one over the number of rows",
    "ForestClassifier": "each tree draws as many rows as there are",
}


def small(name):
    return getattr(learn, name)(**SMALL.get(name, {}), random_state=0)


CLASSIFIERS = [name for name in learn.__all__ if is_classifier(small(name))]
SELECTORS = [name for name in learn.__all__ if name not in CLASSIFIERS]
every_estimator = pytest.mark.parametrize("name", learn.__all__)
every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)


@pytest.fixture(autouse=True)
def no_arithmetic_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield


def blobs(n=90):
    """Three classes far apart in the first column, and noise in the second."""
    rng, y = np.random.default_rng(0), np.arange(n) % 3
    return np.column_stack([10 * y + rng.normal(size=n), rng.normal(size=n)]), np.array(["c", "a", "b"])[y]


def table():
    """The label follows a text column alone; every kind of column has gaps."""
    rng, n = np.random.default_rng(1), 120
    ward = rng.choice(["east", "north", "west"], n).tolist()
    columns = {
        "ward": [None, *ward[1:]],
        "level": [*rng.normal(size=n - 1).tolist(), None],
        "treated": [True, None, *(rng.random(n - 2) < 0.5).tolist()],
        "count": [1, 2, None, *rng.integers(0, 5, n - 3).tolist()],
    }
    return columns, np.array(["ill" if w == "north" else "well" for w in ward])


def assert_probabilities(found):
    assert np.all(found >= 0)
    np.testing.assert_allclose(found.sum(axis=1), 1)


@every_estimator
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(name):
    reason = NOT_REPEATS.get(name)
    expected = {"check_sample_weight_equivalence_on_dense_data": reason} if reason else {}
    check_estimator(small(name), expected_failed_checks=expected)
    check_dataframe_column_names_consistency(name, small(name))


@every_estimator
def test_docstring_names_every_parameter_and_its_examples_run(name):
    cls = getattr(learn, name)
    assert [p for p in inspect.signature(cls).parameters if not re.search(rf"\b{p}\b", cls.__doc__)] == []
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {name: cls}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@every_classifier
def test_pandas_and_polars_text_columns_are_nominal(name):
    columns, y = table()
    frames = [
        pl.DataFrame(columns),
        pl.DataFrame(columns).cast({"ward": pl.Categorical}),
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes().astype({"ward": "category"}),
    ]
    models = [small(name).fit(frame, pl.Series(y)) for frame in frames]
    first, *others = (model.predict_proba(frame) for model, frame in zip(models, frames[::-1], strict=True))
    for other in others:
        np.testing.assert_array_equal(first, other)
    assert models[0].score(frames[0], y) > 0.95


@every_classifier
def test_an_unseen_state_counts_as_missing(name):
    columns, y = table()
    frame = pl.DataFrame(columns)
    model = small(name).fit(frame, y)
    unseen, missing = (frame.with_columns(ward=pl.lit(value)) for value in ("south", None))
    np.testing.assert_array_equal(model.predict_proba(unseen), model.predict_proba(missing))


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if "nominal" in small(name).get_params()])
def test_declared_codes_act_as_text_does(name):
    columns, y = table()
    text = pl.DataFrame(columns)
    coded = text.with_columns(pl.col("ward").replace_strict({"east": -4, "north": 7, "west": 100}))
    expected = small(name).fit(text, y).predict_proba(text)
    for X, nominal in ((coded, ["ward"]), (coded.cast(pl.Float64).to_numpy(), [0])):
        np.testing.assert_allclose(
            small(name).set_params(nominal=nominal).fit(X, y).predict_proba(X), expected
        )


@every_classifier
@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e90])
def test_any_unit_with_constant_and_empty_columns(name, unit):
    X, y = blobs()
    X = np.column_stack([X * unit, np.full(len(X), 0.1), np.full(len(X), np.nan)])
    model = small(name).fit(X, y)
    assert model.score(X, y) > 0.95
    changed = np.column_stack([X[:, :2], np.full((len(X), 2), 1e6)])
    np.testing.assert_allclose(model.predict_proba(changed), model.predict_proba(X), atol=1e-12)
    assert_probabilities(model.predict_proba([[1e100, -1e100, 0, 0], [np.nan] * 4, [-1e100, 0, 0, np.nan]]))


@every_classifier
def test_nothing_but_constant_columns(name):
    X, y = np.ones((30, 2)), np.array(["rare"] * 5 + ["usual"] * 25)
    if name.startswith("NeuroFuzzy"):
        with pytest.raises(InputError, match="No column varies"):
            small(name).fit(X, y)
    else:
        assert small(name).fit(X, y).predict(X[:1]) == ["usual"]


@every_estimator
def test_a_class_of_one_row(name):
    X, y = blobs()
    X[0], y[0] = [100, 0], "z"
    model = small(name).fit(X, y)
    if name in SELECTORS:
        assert model.get_support()[0]
    else:
        assert model.classes_.tolist() == ["a", "b", "c", "z"]
        assert_probabilities(model.predict_proba(X))
        assert model.score(X, y) > 0.6


@every_classifier
def test_weights_count_and_zero_weight_rows_do_not(name):
    X, y = blobs()
    model = small(name).fit(np.vstack([X, [[1e9, 0]]]), [*y, "z"], [*np.ones(len(y)), 0])
    np.testing.assert_array_equal(model.predict_proba(X), small(name).fit(X, y).predict_proba(X))
    twice, labels = np.vstack([X, X]), np.array([*y, *np.roll(y, 1)])
    heavy = small(name).fit(twice, labels, np.repeat([0.05, 2], len(y)))
    assert heavy.score(X, np.roll(y, 1)) > 0.9


@every_estimator
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.with_columns(level=np.inf), y), "'level', row 0.*infinite"),
        (lambda X, y: (X.with_columns(level=-1e300), y), "'level', row 0.*beyond"),
        (lambda X, y: (X.with_columns(level=pl.date(2020, 1, 1)), y), "'level' has the type"),
        (lambda X, y: (X, [*y[:-1], None]), "no label in row 119"),
        (lambda X, y: (X, ["well"] * len(y)), "only one class"),
        (lambda X, y: (X, y[1:]), "120 rows and y has 119"),
        (lambda X, y: (X, y, -np.ones(len(y))), "none negative"),
        (lambda X, y: (X.clear(), y[:0]), "0 rows"),
    ],
)
def test_unusable_training_input_is_named(name, spoil, message):
    columns, y = table()
    with pytest.raises(InputError, match=message):
        small(name).fit(*spoil(pl.DataFrame(columns), y))


@every_classifier
def test_a_column_that_changes_kind_is_refused(name):
    columns, y = table()
    frame = pl.DataFrame(columns)
    model = small(name).fit(frame, y)
    with pytest.raises(InputError, match="'level' held numbers"):
        model.predict(frame.with_columns(level=pl.lit("<0.1")))
    with pytest.raises(InputError, match="'ward' held text"):
        model.predict(frame.with_columns(ward=1))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (learn.RpropClassifier(hidden=0), "hidden is 0"),
        (learn.RpropClassifier(optimiser="adam"), "Choose from 'rprop'"),
        (learn.RpropClassifier(decay=np.nan), "decay is nan"),
        (learn.RpropSearch(hidden_sizes=5), "Give a list"),
        (learn.RpropSearch(cv=50), "largest class has 30"),
        (learn.NeuroFuzzySearch(feature_counts=[0]), "feature_counts is 0"),
        (learn.HedgeSelector(n_features=0), "n_features is 0"),
        (learn.SupportVectorClassifier(C=0), "C is 0"),
        (learn.BayesNetClassifier(nominal=[2]), "nominal holds 2"),
        (learn.BayesNetClassifier(nominal=[True, False]), "nominal holds True"),
    ],
)
def test_unusable_parameters_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*blobs())


def test_an_identifier_is_refused():
    with pytest.raises(InputError, match="'id' is nominal and has 1001"):
        learn.LogisticClassifier().fit(
            pl.DataFrame({"id": [f"p{i}" for i in range(1001)]}), np.arange(1001) % 2
        )


@pytest.mark.parametrize("name", SELECTORS)
def test_selectors_pass_text_and_gaps_down_a_searched_pipeline(name):
    columns, y = table()
    pipeline = make_pipeline(small(name), learn.NaiveBayesClassifier())
    grid = {f"{name.lower()}__n_features": [1, 3]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(pd.DataFrame(columns), y)
    assert search.best_score_ > 0.95
    assert "ward" in search.best_estimator_[0].get_feature_names_out()


def test_predictors_run_from_a_file_without_scikit_learn(tmp_path):
    columns, y = table()
    frame = pl.DataFrame(columns)
    models = {name: small(name).fit(frame, y) for name in CLASSIFIERS}
    models["tan"] = learn.BayesNetClassifier("tan", nominal=["count", "treated"]).fit(frame, y)
    X = models["tan"].as_matrix(frame)
    write_model_file(tmp_path / "all.tkm", "test", {"X": X} | {n: m.predictor_ for n, m in models.items()})
    script = (
        "import pickle, sys; from thyrokit.models.file import read_model_file;"
        "found = read_model_file(sys.argv[1], 'test'); X = found.pop('X');"
        "pickle.dump({n: p.predict_proba(X) for n, p in found.items()}, sys.stdout.buffer);"
        "assert 'sklearn' not in sys.modules"
    )
    output = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "all.tkm"], capture_output=True, check=True
    )
    loaded = read_model_file(tmp_path / "all.tkm", "test")
    for name, found in pickle.loads(output.stdout).items():
        np.testing.assert_array_equal(found, models[name].predict_proba(frame), err_msg=name)
        assert loaded[name].predict_proba(X[:0]).shape == (0, 2)


@every_classifier
def test_many_rows_go_in_blocks_with_the_same_result(name, monkeypatch):
    X, y = blobs()
    model = small(name).fit(X, y)
    whole = model.predict_proba(X + 0.3)
    monkeypatch.setattr("thyrokit.models.probability.BLOCK_CELLS", 100)
    np.testing.assert_allclose(model.predict_proba(X + 0.3), whole)
    np.testing.assert_array_equal(clone(model).fit(X, y).predict(X + 0.3), model.predict(X + 0.3))
