import math

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import ztest

from thyrokit.evaluation import uncertainty

counts = st.integers(0, 60)


@given(counts, counts.filter(bool))
def test_wilson_interval_matches_statsmodels(count, rest):
    for successes in (count, count + rest):
        expected = proportion_confint(successes, count + rest, method="wilson")
        assert uncertainty.proportion_interval(successes, count + rest) == pytest.approx(expected, abs=1e-12)


@given(counts, counts)
def test_mcnemar_matches_statsmodels(only_a, only_b):
    a, b = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [only_a, only_b, 3, 9], axis=0).T

    assert uncertainty.mcnemar(a, b) == pytest.approx(mcnemar([[9, only_b], [only_a, 3]]).pvalue)


def test_holm_matches_statsmodels_and_passes_over_nan():
    p_values = [0.04, 0.001, 0.6, 0.03, 0.03, 0.55]

    adjusted = uncertainty.holm([math.nan, *p_values])

    assert math.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_paired_difference_is_a_z_test():
    a, b = np.random.default_rng(0).normal([[0.2], [0]], size=(2, 80))

    assert uncertainty.paired_difference(a, b).p_value == pytest.approx(ztest(a - b)[1])
    assert uncertainty.paired_difference(a, a).p_value == 1


def test_rows_of_one_group_are_not_independent():
    rng = np.random.default_rng(0)
    groups = rng.integers(15, size=90)
    values = rng.normal(size=15)[groups] + rng.normal(size=90)

    fit = sm.OLS(values, np.ones(90)).fit(cov_type="cluster", cov_kwds={"groups": groups})

    assert uncertainty.mean_estimate(values, groups).standard_error == pytest.approx(fit.bse[0])
