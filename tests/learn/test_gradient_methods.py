"""The optimisers, the network and the neuro-fuzzy classifier, against their plain definitions."""

import re
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy.optimize import rosen, rosen_der
from scipy.special import expit
from threadpoolctl import threadpool_limits

from thyrokit import learn
from thyrokit.learn.fuzzy_training import hedge_objective, rule_objective
from thyrokit.learn.network import network_objective
from thyrokit.learn.optimisers import OPTIMISERS, rprop, scaled_conjugate_gradient
from thyrokit.models.file import read_model_file, write_model_file

RNG = np.random.default_rng(0)
X, Y, WEIGHTS = RNG.normal(size=(25, 4)), np.arange(25) % 3, RNG.uniform(0.2, 3, 25)
RULE_WEIGHTS = np.array([[0.3, 0, 0], [0.7, 0, 0], [0, 1, 0], [0, 0, 1]])
CENTRES, WIDTHS, HEDGES = RNG.normal(size=(4, 4)), RNG.uniform(0.7, 2, (4, 4)), RNG.uniform(0.2, 1.5, (4, 4))


def assert_objective_is(objective, plain, theta):
    loss, gradient = objective(theta)
    differences = [(plain(theta + step) - plain(theta - step)) / 2e-5 for step in 1e-5 * np.eye(len(theta))]
    assert loss == pytest.approx(plain(theta), abs=1e-12)
    np.testing.assert_allclose(gradient, differences, atol=1e-9)


def plain_fuzzy_loss(centres, widths, hedges):
    memberships = np.exp(-(((X[:, None] - centres) / widths) ** 2) / 2)
    outputs = (memberships**hedges).prod(axis=2) @ RULE_WEIGHTS
    errors = outputs / outputs.sum(axis=1, keepdims=True) - np.eye(3)[Y]
    return np.average((errors**2).sum(axis=1), weights=WEIGHTS) / 2


def test_network_gradient():
    def plain(theta):
        first, second = theta[:25].reshape(5, 5), theta[25:].reshape(3, 6)
        outputs = expit(expit(X @ first[:, :4].T + first[:, 4]) @ second[:, :5].T + second[:, 5])
        penalty = 0.3 / 2 * ((first[:, :4] ** 2).sum() + (second[:, :5] ** 2).sum()) / (25 + 100) / 3
        return np.average(((outputs - np.eye(3)[Y]) ** 2).mean(axis=1), weights=WEIGHTS) + penalty

    assert_objective_is(network_objective(X.T, Y, 3, WEIGHTS, 5, 0.3), plain, np.sin(np.arange(43.0)))


def test_fuzzy_rule_gradient():
    def plain(theta):
        centres, widths, hedges = theta.reshape(3, 4, 4)
        widths, hedges = np.exp(widths), np.exp(hedges)
        return plain_fuzzy_loss(centres, widths, hedges) + 0.1 * (hedges**0.5 / widths).sum() / 25**0.5

    objective, _ = rule_objective(X.T, Y, WEIGHTS, RULE_WEIGHTS, 0.1)
    assert_objective_is(objective, plain, np.ravel([CENTRES, np.log(WIDTHS), np.log(HEDGES)]))


def test_hedge_gradient():
    objective = hedge_objective(X.T, Y, WEIGHTS, RULE_WEIGHTS, CENTRES, WIDTHS)
    assert_objective_is(
        objective, lambda p: plain_fuzzy_loss(CENTRES, WIDTHS, p.reshape(4, 4)), HEDGES.ravel()
    )


def test_scg_solves_rosenbrock_and_never_climbs():
    theta, losses = scaled_conjugate_gradient(lambda t: (rosen(t), rosen_der(t)), np.array([-1.2, 1]), 99)
    assert np.abs(rosen_der(theta)).max() < 1e-8
    np.testing.assert_allclose(theta, 1)
    assert all(after <= before for before, after in pairwise(losses))


def test_scg_backs_away_from_an_undefined_loss():
    def objective(t):
        return (float(t[0] - np.log(t[0])) if t[0] > 0 else np.nan), 1 - 1 / t

    assert scaled_conjugate_gradient(objective, np.array([30.0]), 100)[0] == pytest.approx(1)


def test_rprop_steps_by_hand():
    # From 0.3: down 0.1, 0.12 and 0.144; the sign turns, so a pause; then up by half of 0.144.
    _, losses = rprop(lambda t: (float(t[0] ** 2), 2 * t), np.array([0.3]), 5)
    np.testing.assert_allclose(losses, np.array([0.3, 0.2, 0.08, -0.064, -0.064, 0.008]) ** 2)


def panels(n=400):
    """Raised when TSH is over 6 and the patient is untreated. Age is noise."""
    rng = np.random.default_rng(2)
    tsh, treated = np.exp(rng.normal(1, 1, n)), rng.random(n) < 0.3
    frame = pl.DataFrame({"age": rng.uniform(20, 80, n), "TSH": tsh, "drug": np.where(treated, "T4", "none")})
    return frame, np.where((tsh > 6) & ~treated, "raised", "normal")


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("estimator", [learn.RpropClassifier, learn.NeuroFuzzyClassifier])
def test_every_optimiser_trains_both_methods(estimator, optimiser):
    model = estimator(optimiser=optimiser, max_iter=200, random_state=0).fit(*panels())
    assert len(model.loss_curve_) == model.n_iter_ + 1 <= 201
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2
    assert model.score(*panels()) > 0.95


def test_training_does_not_depend_on_the_threads_allowed():
    frame, y = panels(4000)
    wide = frame.with_columns(pl.col("age").mod(k).alias(f"age {k}") for k in range(2, 20))
    curves = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            curves.append(learn.NeuroFuzzyClassifier(max_iter=5, random_state=0).fit(wide, y).loss_curve_)
    assert curves[0] == curves[1]


def test_rmse_curve_ends_at_the_models_own_error():
    frame, y = panels()
    model = learn.NeuroFuzzyClassifier(random_state=0).fit(frame, y)
    errors = model.predict_proba(frame) - (y[:, None] == model.classes_)
    assert model.rmse_curve_[-1] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("selector", [learn.NetworkSelector, learn.HedgeSelector])
def test_selectors_drop_the_noise(selector):
    assert selector(random_state=0).fit(*panels()).get_feature_names_out().tolist() == ["TSH", "drug"]


def test_size_search_finds_that_one_node_cannot_draw_a_ring():
    points = np.random.default_rng(0).normal(size=(300, 2))
    search = learn.RpropSearch([1, 6], max_iter=100, random_state=0).fit(points, np.hypot(*points.T) > 1.2)
    assert search.hidden_ == len(search.predictor_.hidden_weights) == 6
    assert search.validation_[1]["error"] < 0.1 < search.validation_[0]["error"]


def test_fuzzy_search_ignores_the_columns_that_it_dropped():
    frame, y = panels()
    search = learn.NeuroFuzzySearch([1, 2], [1, 2], max_iter=40, random_state=0).fit(frame, y)
    assert search.support_.tolist() == [False, True, True]
    np.testing.assert_array_equal(
        search.predict_proba(frame.with_columns(age=0)), search.predict_proba(frame)
    )


def test_untrained_rules_are_the_class_means_and_deviations():
    model = learn.NeuroFuzzyClassifier(1, max_iter=0, scaling="standard").fit(X, Y)
    np.testing.assert_allclose(model.centres_, [X[k == Y].mean(axis=0) for k in range(3)])
    one_deviation_up = X[Y == 1, 2].mean() + X[Y == 1, 2].std(ddof=1)
    assert model.predictor_.memberships(2, [one_deviation_up])[0, 1] == pytest.approx(np.exp(-0.5))


def test_a_loaded_model_states_its_rules_and_which_fired(tmp_path):
    frame, y = panels()
    model = learn.NeuroFuzzyClassifier(1, random_state=0).fit(frame, y)
    write_model_file(tmp_path / "rules.tkm", "test", {"rules": model.predictor_})
    loaded = read_model_file(tmp_path / "rules.tkm", "test")["rules"]
    rules = loaded.rules(frame.columns, ["normal", "raised"], {"TSH": "mIU/L"}, {2: ["T4", "none"]})
    assert rules == model.rules(units=[None, "mIU/L", None])
    found = re.fullmatch(
        r"IF TSH is (very )?high \((over )?([\d.]+).* mIU/L\) AND drug is none THEN raised", rules[1]
    )
    at_the_bound = loaded.memberships(1, [float(found[3])])[0, 1]
    assert at_the_bound / loaded.memberships(1, frame["TSH"])[:, 1].max() == pytest.approx(0.5, abs=0.01)
    patient = pl.DataFrame({"age": [50], "TSH": [20], "drug": ["none"]})
    assert model.fired_rules(patient) == [[(1, pytest.approx(model.predict_proba(patient)[0, 1]))]]


def test_a_column_of_zeros_and_ones_reads_as_no_and_yes_or_as_named():
    model = learn.NeuroFuzzyClassifier(1).fit([[0], [1]] * 10, ["a", "b"] * 10)
    assert model.rules(["male"]) == ["IF male is no THEN a", "IF male is yes THEN b"]
    assert model.predictor_.rules(["sex"], "ab", states={0: ["F", "M"]})[1] == "IF sex is M THEN b"


def test_a_value_beyond_the_training_range_does_not_fall_to_the_widest_rule():
    X, y = [[0], [20], [40], [59], [60], [61]], ["broad"] * 3 + ["top"] * 3
    model = learn.NeuroFuzzyClassifier(1, max_iter=0, scaling="standard").fit(X, y)
    assert model.predict([[61], [5000]]).tolist() == ["top", "top"]


def test_a_row_far_from_every_rule_goes_to_the_nearest_not_the_first():
    X, y = (
        [[0], [1], [1000], [1001]],
        [0, 0, 1, 1],
    )  # at 600 both memberships are far below the smallest float
    model = learn.NeuroFuzzyClassifier(1, max_iter=0, scaling="standard").fit(X, y)
    assert model.predict([[600], [400]]).tolist() == [1, 0]
