import math
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thyrokit.models.file import read_model_file
from thyrokit.panels.opinion.inputs import FLAGS, INPUTS, input_columns, position
from thyrokit.panels.opinion.model import KIND, SHIPPED, opinions

LIMITS = {"tsh": (0.4, 4.0), "ft4": (12, 22), "ft3": (3.1, 6.8), "tt4": (58, 151), "fti": (62, 163)}
SCHEMA = {**dict.fromkeys([*LIMITS, "age"], pl.Float64), "sex": pl.String, **dict.fromkeys(FLAGS, pl.Boolean)}
ANY_PANEL = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(LIMITS, st.floats(0, 1e300)),
        **dict.fromkeys(FLAGS, st.booleans()),
        "age": st.floats(0, 120),
        "sex": st.sampled_from("FM"),
    },
)


def panels(*rows):
    limits = {
        f"{name}_{end}": float(x)
        for name in LIMITS
        for end, x in zip(("low", "high"), LIMITS[name], strict=True)
    }
    return pl.DataFrame([{"age": None, **row} for row in rows], schema=SCHEMA).with_columns(**limits)


def chances(**panel):
    opinion = opinions(panels(panel))
    return dict(zip(opinion.classes, opinion.probabilities[0], strict=True))


@pytest.mark.parametrize(
    ("value", "low", "high", "expected"),
    [
        (12, 12, 22, 0),
        (22, 12, 22, 1),
        (6, 4, 9, 0.5),  # the geometric middle
        (44, 12, 22, 1 + math.log(2) / math.log(155 / 65)),  # twice the limit, however wide the interval
        (44, 20, 22, 1 + math.log(2) / math.log(155 / 65)),
        (22 * 65 / 155, None, 22, 0),
        (22, 0, 22, 1),
        (12, 12, None, 0),
        (15, None, None, math.nan),
        (15, 22, 12, math.nan),
        (None, 12, 22, math.nan),
    ],
)
def test_position(value, low, high, expected):
    panel = pl.DataFrame({"ft4": [value], "ft4_low": [low], "ft4_high": [high]}, strict=False)
    assert position(panel, "ft4", "ft4")[0] == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_free_hormones_come_first_and_unknown_is_not_no():
    rows = panels({"ft4": 22, "fti": 62, "sex": "M", "goitre": False}, {"fti": 62, "goitre": True})
    columns = dict(zip(INPUTS, input_columns(rows), strict=True))
    np.testing.assert_array_equal(columns["ft4"], [1, 0])
    np.testing.assert_array_equal(columns["sex"], [1, np.nan])
    np.testing.assert_array_equal(columns["goitre"], [0, 1])
    np.testing.assert_array_equal(columns["pregnant"], [np.nan, np.nan])


@pytest.mark.parametrize(
    ("panel", "expected", "least"),
    [
        ({"tsh": 1.5}, "no_comment", 0.75),
        ({"tsh": 1.5, "ft4": 16, "ft3": 4.5}, "no_comment", 0.95),
        ({"tsh": 8, "ft4": 15, "on_levothyroxine": False}, "subclinical_hypothyroid", 0.85),
        ({"tsh": 8, "ft4": 15, "on_levothyroxine": True}, "replacement_under", 0.85),
        ({"tsh": 300}, "primary_hypothyroid", 0.7),
        ({"tsh": 3000, "ft4": 0}, "primary_hypothyroid", 0.9),
        ({"tsh": 0.005, "ft4": 100}, "hyperthyroid", 0.6),
        ({"tsh": 0, "ft4": 100, "ft3": 40, "on_levothyroxine": False}, "hyperthyroid", 0.85),
        ({"tsh": 0.005, "ft4": 40, "on_levothyroxine": True}, "replacement_over", 0.6),
        ({"tsh": 2, "ft4": 40, "on_levothyroxine": False}, "discordant", 0.5),
        ({"tsh": 1, "ft4": 14, "ft3": 2, "acutely_ill": True}, "non_thyroidal_illness", 0.5),
        ({"tsh": 1.5, "ft4": 16, "tt4": 200}, "binding_protein", 0.6),
    ],
)
def test_textbook_and_extreme_panels(panel, expected, least):
    assert chances(**panel)[expected] >= least


def test_treatment_not_stated_lies_between_yes_and_no():
    no, unknown, yes = (
        chances(tsh=8, ft4=15, on_levothyroxine=x)["replacement_under"] for x in (False, None, True)
    )
    assert no + 0.05 < unknown < yes - 0.5


def test_units_change_nothing():
    si = panels({"tsh": 7, "ft4": 11}, {"tsh": 0.1, "ft4": 19})
    conventional = si.with_columns(pl.col("ft4", "ft4_low", "ft4_high") / 12.87)
    np.testing.assert_allclose(opinions(conventional).probabilities, opinions(si).probabilities, atol=1e-4)


@pytest.mark.filterwarnings("error")
@given(st.lists(ANY_PANEL, min_size=1, max_size=5))
def test_any_panel_gets_probabilities_whatever_the_other_rows(rows):
    together, alone = opinions(panels(*rows), explain=True), opinions(panels(rows[-1]))
    assert (together.probabilities > 0).all()
    np.testing.assert_allclose(together.probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(together.probabilities[-1], alone.probabilities[0], atol=1e-5)
    assert len(together.reasons) == len(rows)


def test_no_rows():
    opinion = opinions(panels(), explain=True)
    assert (opinion.probabilities.shape, opinion.reasons) == ((0, 11), [])


def test_a_reason_gives_the_probability_without_that_input():
    panel = {"tsh": 8, "ft4": 15, "on_levothyroxine": True}
    without, given = (chances(**p)["replacement_under"] for p in ({**panel, "tsh": None}, panel))
    reasons = opinions(panels({"tsh": 1.5}, panel), explain=True).reasons[1]
    assert f"A high TSH raised it from {without:.0%} to {given:.0%}" in reasons
    assert any(reason.startswith("Taking levothyroxine raised") for reason in reasons)
    starts = [int(re.search(r"from \D*(\d+)", reason)[1]) for reason in reasons]
    assert starts == sorted(starts)


def test_reasons_name_the_test_that_was_given_and_the_direction():
    rows = panels({"tsh": 20, "fti": 40, "tt4": 40}, {"tsh": 1.5, "ft4": 16, "acutely_ill": True})
    first, second = opinions(rows, explain=True).reasons
    assert any(reason.startswith("A low FTI with a low total T4 raised") for reason in first)
    assert any(reason.startswith("Acute illness lowered") for reason in second)


def test_the_shipped_file_is_small_and_made_for_these_inputs():
    assert SHIPPED.stat().st_size < 2_000_000
    assert tuple(read_model_file(SHIPPED, KIND)["inputs"]) == INPUTS


def test_an_opinion_imports_no_training_library():
    code = (
        "import sys, polars; from thyrokit.panels.opinion.model import opinions; "
        "opinions(polars.DataFrame({'age': [50]}), True); print({'sklearn', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
