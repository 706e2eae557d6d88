import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import ndtr
from statsmodels.stats import inter_rater
from statsmodels.stats.weightstats import ztost

from thyrokit.evaluation import agreement, roc
from thyrokit.evaluation.binormal import NoBinormalFit, binormal_difference, fit_binormal
from thyrokit.evaluation.equivalence import equivalence

seeds = st.integers(0, 10_000)
HANLEY_AND_MCNEIL = [33, 6, 6, 11, 2], [3, 2, 2, 11, 33]


def cases(negatives, positives):
    ratings = np.arange(len(negatives))
    truth = np.repeat([False, True], [sum(negatives), sum(positives)])
    return truth, np.r_[np.repeat(ratings, negatives), np.repeat(ratings, positives)]


def two_readers(seed, n=120):
    """Correlated binormal scores with a = 1.2 and b = 0.8."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % 3 == 0
    noise = 0.8 * rng.normal(size=n) + 0.6 * rng.normal(size=(2, n))
    return truth, *np.where(truth, (1.2 + noise) / 0.8, noise)


def test_binormal_fit_of_hanley_and_mcneils_ratings():
    fit = fit_binormal(*cases(*HANLEY_AND_MCNEIL))

    found = [fit.a, fit.b, *vars(fit.area).values(), fit.log_likelihood]
    assert found == pytest.approx([1.6568, 0.7130, 0.9113, 0.0296, 0.8384, 0.9564, -123.6486], abs=5e-5)
    assert np.trapezoid(*fit.curve()[::-1]) == pytest.approx(0.9113, abs=5e-4)


@given(st.lists(st.integers(1, 40), min_size=8, max_size=8))
def test_binormal_fit_is_the_maximum_that_a_general_optimiser_finds(counts):
    negatives, positives = counts[:4], counts[4:]

    def loss(theta):
        cuts = np.r_[-np.inf, np.cumsum([theta[2], *np.exp(theta[3:])]), np.inf]
        shares = np.diff(ndtr(cuts)), np.diff(ndtr(np.exp(theta[1]) * cuts - theta[0]))
        return -(counts @ np.log(np.concatenate(shares) + 1e-300))

    best = minimize(loss, [0, 0, -1, 0, 0])
    fit = fit_binormal(*cases(negatives, positives))

    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    assert (fit.a, math.log(fit.b)) == pytest.approx(best.x[:2], abs=1e-3)


@given(seeds)
def test_only_the_order_of_scores_matters(seed):
    truth, scores, _ = two_readers(seed)
    area = fit_binormal(truth, scores).area.value

    assert fit_binormal(truth, np.exp(scores)).area.value == area
    assert fit_binormal(truth, -scores).area.value == pytest.approx(1 - area, abs=1e-5)


def test_a_large_sample_recovers_its_curve():
    truth, scores, _ = two_readers(0, n=60_000)
    fit = fit_binormal(truth, scores)

    assert (fit.a, fit.b) == pytest.approx((1.2, 0.8), abs=0.025)


@pytest.mark.parametrize(
    ("negatives", "positives", "reason"),
    [
        ([5, 5, 0, 0], [0, 0, 5, 5], "perfectly"),
        ([8, 2], [3, 7], "three different"),
        ([5, 5, 5], [0, 0, 0], "both"),
        ([10, 5, 0], [0, 5, 10], "overlap"),
        ([10, 5, 3], [0, 0, 10], "overlap"),
        ([10, 10, 0, 0], [3, 4, 5, 6], "overlap"),
        ([0, 10, 0], [3, 4, 5], "overlap"),
    ],
)
def test_degenerate_ratings_have_no_fit(negatives, positives, reason):
    with pytest.raises(NoBinormalFit, match=reason):
        fit_binormal(*cases(negatives, positives))


def test_paired_binormal_error_agrees_with_a_bootstrap_of_the_cases():
    truth, first, second = two_readers(1, n=300)
    second = np.digitize(second, [-0.5, 0.3, 1, 2])
    rng = np.random.default_rng(0)
    resampled = []
    for _ in range(300):
        rows = np.concatenate([rng.choice(g := np.flatnonzero(truth == k), len(g)) for k in (0, 1)])
        resampled.append(
            np.subtract(*(fit_binormal(truth[rows], s[rows]).area.value for s in (first, second)))
        )
    fits = fit_binormal(truth, first), fit_binormal(truth, second)

    error = binormal_difference(*fits).standard_error

    assert error == pytest.approx(np.std(resampled), rel=0.12)
    assert error < 0.75 * math.hypot(*(fit.area.standard_error for fit in fits))  # as if independent
    assert binormal_difference(fits[0], fits[0]).p_value == 1


def test_delong_on_hanley_and_mcneils_ratings():
    area = roc.delong(*cases(*HANLEY_AND_MCNEIL))

    assert (area.value, area.standard_error) == pytest.approx((0.8932, 0.0307), abs=5e-5)


@given(seeds)
def test_delong_difference_matches_the_definition_by_pairs(seed):
    truth, *scores = (np.round(x) for x in two_readers(seed, n=30))
    truth = truth == 1
    wins = np.array([(np.sign(np.subtract.outer(s[truth], s[~truth])) + 1) / 2 for s in scores])
    covariance = np.cov(wins.mean(axis=2)) / 10 + np.cov(wins.mean(axis=1)) / 20

    difference = roc.delong_difference(truth, *scores)

    assert difference.value == pytest.approx(wins[0].mean() - wins[1].mean())
    assert difference.standard_error**2 == pytest.approx([1, -1] @ covariance @ [1, -1])
    assert roc.delong_difference(truth, scores[0], scores[0]).p_value == 1


def test_equivalence_of_lius_first_reader():
    result = equivalence(-0.027, 0.036, margin=0.1)

    assert (result.westlake, result.tost_p_value) == pytest.approx((0.0865, 0.0213), abs=5e-5)
    assert result.equivalent
    assert not equivalence(-0.027, 0.036, margin=0.08).equivalent


def test_westlake_about_zero_is_the_usual_interval():
    assert equivalence(0, 1, margin=1).westlake == pytest.approx(1.959964)


def test_tost_matches_statsmodels():
    x = np.random.default_rng(0).normal(0.05, 0.3, 50)

    result = equivalence(x.mean(), x.std(ddof=1) / math.sqrt(50), margin=0.15)

    assert result.tost_p_value == pytest.approx(ztost(x, -0.15, 0.15)[0])


def test_a_sample_without_spread_does_not_prove_equivalence():
    assert not equivalence(0, 0, margin=0.1).equivalent


def test_kappas_by_hand():
    cohen = agreement.cohen_kappa([[20, 5], [10, 15]])

    assert (cohen.value, cohen.standard_error) == pytest.approx((0.4, 0.1270), abs=5e-5)
    assert agreement.fleiss_kappa([[3, 0], [2, 1], [0, 3], [0, 3]]).value == pytest.approx(0.6571, abs=5e-5)
    assert math.isnan(agreement.cohen_kappa([[9, 0], [0, 0]]).value)
    assert math.isnan(agreement.fleiss_kappa([[3, 0], [3, 0]]).value)
    assert [agreement.strength(k) for k in (cohen.value, 0.75, 0.76)] == ["poor", "good", "excellent"]


@given(st.lists(st.integers(1, 30), min_size=16, max_size=16), st.booleans())
def test_cohens_kappa_matches_statsmodels(counts, weighted):
    table = np.reshape(counts, (4, 4))
    expected = inter_rater.cohens_kappa(table, wt="quadratic" if weighted else None)

    found = agreement.cohen_kappa(table, agreement.quadratic_weights(range(4)) if weighted else None)

    assert (found.value, found.standard_error**2) == pytest.approx((expected.kappa, expected.var_kappa))


@given(seeds)
def test_fleiss_kappa_matches_statsmodels_and_its_error_the_jackknife(seed):
    rng = np.random.default_rng(seed)
    votes = np.array([rng.multinomial(4, p) for p in rng.dirichlet([1, 0.6, 0.4], 80)])
    assume(votes.sum(axis=0).all())
    left_out = [inter_rater.fleiss_kappa(np.delete(votes, i, axis=0)) for i in range(80)]

    found = agreement.fleiss_kappa(votes)

    assert found.value == pytest.approx(inter_rater.fleiss_kappa(votes))
    assert found.standard_error == pytest.approx(math.sqrt(79 * np.var(left_out)), rel=0.05)
