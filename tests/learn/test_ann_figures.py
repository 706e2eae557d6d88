"""The figures of docs/estimators.md, on the ann files. Exact counts are Weka's, or the papers'."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split

from thyrokit import learn
from thyrokit.learn import AdaBoostM1Classifier


@pytest.fixture(scope="module")
def ann(reference_data):
    train, test = (np.loadtxt(reference_data / "uci" / f"ann-{part}.data") for part in ("train", "test"))
    return train[:, :-1], test[:, :-1], train[:, -1], test[:, -1]


@pytest.fixture(scope="module")
def pooled(ann):
    return np.vstack(ann[:2]), np.concatenate(ann[2:])


def errors(model, split):
    X, test, y, truth = split
    return int((model.fit(X, y).predict(test) != truth).sum())


@pytest.mark.parametrize(
    ("model", "alone", "boosted", "rounds"),
    [
        (learn.BayesNetClassifier(), 81, [42], 10),
        (learn.NaiveBayesClassifier(), 173, [173], 6),
        (learn.SupportVectorClassifier(), 212, range(176, 201), 10),
        (
            learn.NearestNeighbourClassifier(),
            300,
            [300],
            1,
        ),  # Weka's 299 needs ranges that drift with the test rows
    ],
)
def test_wekas_error_counts(ann, model, alone, boosted, rounds):
    assert errors(model, ann) == alone
    booster = AdaBoostM1Classifier(model)
    assert errors(booster, ann) in boosted
    assert len(booster.estimators_) == rounds


def test_wekas_bins_and_boosting_errors(ann):
    cuts = learn.BayesNetClassifier().fit(ann[0], ann[2]).cuts_
    assert {j + 1: len(c) + 1 for j, c in enumerate(cuts) if len(c)} == {
        3: 2,
        17: 4,
        18: 4,
        19: 6,
        20: 3,
        21: 5,
    }
    np.testing.assert_allclose(cuts[16], [0.00605, 0.0195, 0.0415])
    booster = AdaBoostM1Classifier(learn.NaiveBayesClassifier()).fit(ann[0], ann[2])
    np.testing.assert_allclose(booster.estimator_errors_[:3], [0.0437, 0.3833, 0.4619], atol=5e-5)


@pytest.mark.parametrize("scaling", ["standard", "asinh"])
def test_hedges_keep_the_hormones_and_thyroxine_treatment(ann, scaling):
    kept = learn.HedgeSelector(scaling=scaling).fit(ann[0], ann[2]).get_support(indices=True)
    assert {2, 16, 17, 18, 20} <= set(kept)
    assert len(kept) <= 13


@pytest.mark.acceptance
@pytest.mark.parametrize("boost", [False, True])
def test_forests(ann, boost):
    forests = [learn.ForestClassifier(random_state=seed) for seed in range(5)]
    counts = [errors(AdaBoostM1Classifier(forest) if boost else forest, ann) for forest in forests]
    assert np.median(counts) <= 28


@pytest.mark.acceptance
def test_the_network_beats_the_papers(ann, pooled):
    split, folds = [], []
    for seed in range(5):
        model = learn.RpropClassifier(random_state=seed)
        split.append(1 - errors(model, ann) / len(ann[1]))
        cv = StratifiedKFold(4, shuffle=True, random_state=seed)
        folds.append(np.mean(cross_val_predict(model, *pooled, cv=cv) == pooled[1]))
    assert np.median(split) > 0.9816
    assert np.median(folds) > 0.9855


@pytest.mark.acceptance
@pytest.mark.parametrize("estimator", [learn.NeuroFuzzyClassifier, learn.NeuroFuzzySearch])
def test_neuro_fuzzy_hold_outs(pooled, estimator):
    splits = [
        train_test_split(*pooled, test_size=0.3, stratify=pooled[1], random_state=seed) for seed in range(5)
    ]
    scores = [1 - errors(estimator(random_state=seed), split) / 2160 for seed, split in enumerate(splits)]
    assert np.median(scores) >= 0.985
