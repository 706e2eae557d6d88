import numpy as np
import polars as pl
import pytest

from thyrokit.datasets import public
from thyrokit.models.file import read_model_file
from thyrokit.models.predictors.piecewise_network import PiecewiseNetwork
from thyrokit.panels.opinion.inputs import RESULTS, input_columns
from thyrokit.panels.opinion.model import KIND, opinions
from thyrokit.studies import garvan
from thyrokit.studies.garvan_lessons import ROW, hidden, with_free_t3
from thyrokit.studies.garvan_network import Training, choose_knots, gradients
from thyrokit.studies.recipes import opinion as recipe

SMALL = recipe.Recipe(
    networks=1,
    teacher=Training((16,), 300, 0.03),
    trees=10,
    lesson_rows=8000,
    student=Training((24,), 700, 0.03),
)


@pytest.fixture(scope="module")
def archive():
    """A made-up laboratory that comments on a TSH over 6. Three patients in ten take levothyroxine."""
    random, rows = np.random.default_rng(0), 1500
    middles = {"tsh": 4, "tt3": 2, "tt4": 100, "t4u": 1, "fti": 100, "tbg": 20}
    results = {
        name: (middle * random.lognormal(0, 1 if name == "tsh" else 0.2, rows)).round(1)
        for name, middle in middles.items()
    }
    treated, only_tbg = random.random(rows) < 0.3, random.random(rows) < 0.05
    comment = np.where(treated, "replacement_under", "subclinical_hypothyroid")
    columns = {
        "id": np.sort(random.choice([8409, 8503, 8509, 8603], rows)) * 10**5 + 1000 + np.arange(rows),
        "age": random.uniform(20, 90, rows).round(),
        "sex": random.choice(["F", "M"], rows),
        **{flag: random.random(rows) < 0.05 for flag in public.FLAGS},
        "on_levothyroxine": treated,
        **{
            public.RESULTS[name]: np.where(only_tbg == (name == "tbg"), x, np.nan)
            for name, x in results.items()
        },
        "class": np.where((results["tsh"] > 6) & ~only_tbg, comment, "no_comment"),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def test_gradients_agree_with_central_differences():
    random = np.random.default_rng(0)
    weights, biases = (
        [random.normal(size=shape) for shape in shapes] for shapes in ([(4, 3), (3, 4)], [(4, 1), (3, 1)])
    )
    network = PiecewiseNetwork([[0.0, 1.0, 2.0]], weights, biases)
    ramps, targets = random.random((3, 7)), random.dirichlet(np.ones(3), 7).T

    def loss(part, place, step):
        part[place] += step
        probabilities = network.layers(ramps, weights)[-1]
        part[place] -= step
        return -(targets * np.log(probabilities)).sum() / 7

    for part, gradient in zip([*weights, *biases], gradients(network, ramps, targets), strict=True):
        for place in np.ndindex(part.shape):
            slope = (loss(part, place, 1e-6) - loss(part, place, -1e-6)) / 2e-6
            assert gradient[place] == pytest.approx(slope, abs=1e-6)


def test_knots_straddle_a_threshold():
    values = np.tile(np.arange(100, dtype=np.float32), 20)
    assert choose_knots(values[None], values > 36, cuts=1, quantiles=2, seed=0) == [[0, 36, 37, 99]]


def test_free_t3_is_t3_over_t4u(archive):
    rows = archive.drop_nulls("t4u")
    trained = with_free_t3(input_columns(recipe.as_panels(rows)))[ROW["ft3"]]
    ratio = (rows["tt3 (nmol/L)"] / rows["t4u"]).to_numpy()
    np.testing.assert_allclose(trained, np.log(ratio / 1.2) / np.log(3.1 / 1.2), atol=1e-5)


def test_a_hidden_test_says_nothing_of_whether_it_was_done(archive):
    columns = np.tile(input_columns(recipe.as_panels(archive.drop_nulls("t4u"))), 20)
    never_done = np.arange(columns.shape[1]) % 2 == 0
    columns[ROW["tt3"], never_done] = np.nan
    copies, of_use = hidden(columns, np.random.default_rng(0))
    shown = ~np.isnan(copies[: len(RESULTS)])
    tsh_and_ft4 = (shown == np.isin(RESULTS, ["tsh", "ft4"])[:, None]).all(axis=0)
    assert never_done[tsh_and_ft4 & of_use].mean() == pytest.approx(0.5, abs=0.03)


def test_rebuild_writes_a_student_that_averages_over_a_hidden_flag(archive, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(public, "load", lambda _: archive)
    monkeypatch.setattr(recipe.train, "__defaults__", (SMALL,))
    for name in ("a.tkm", "b.tkm"):
        assert cli("rebuild", "opinion", "-o", tmp_path / name).exit_code == 0
    assert (tmp_path / "a.tkm").read_bytes() == (tmp_path / "b.tkm").read_bytes()
    network = read_model_file(tmp_path / "a.tkm", KIND)["network"]
    panels = pl.DataFrame({"tsh": 12, "tsh_low": 0.2, "tsh_high": 6, "on_levothyroxine": [False, None, True]})
    under = network.predict_proba(input_columns(panels).T)[:, recipe.CLASSES.index("replacement_under")]
    assert under == pytest.approx([0, 0.3, 1], abs=0.12)


def test_rebuild_refuses_an_unknown_name_and_a_missing_folder(cli, tmp_path):
    assert "opinion" in cli("rebuild", "other").stderr
    assert "folder does not exist" in cli("rebuild", "opinion", "-o", tmp_path / "no" / "a.tkm").stderr


def test_the_study_never_learns_from_its_test_years(archive, monkeypatch):
    later = pl.col("id") > 860_000_000
    relabelled = archive.with_columns(
        pl.when(later).then(pl.lit("discordant")).otherwise("class").alias("class")
    )
    monkeypatch.setattr(garvan, "cpu_count", lambda: 1)
    studies = []
    for table in (archive, relabelled):
        monkeypatch.setattr(garvan, "load", lambda _, table=table: table)
        studies.append(garvan.run(recipe=SMALL))
    true, false = ({row.measure: row.obtained for row in study.rows} for study in studies)
    assert (true["Accuracy"] > 0.95, false["Accuracy"]) == (True, 0)
    assert true["Threshold set on 1985"] == false["Threshold set on 1985"]
    predictions = studies[0].files["predictions.csv"]
    assert predictions.equals(studies[1].files["predictions.csv"])
    assert predictions.columns == ["id", *public.GARVAN_CLASSES]
    assert predictions["id"].equals(archive.filter(later)["id"])


@pytest.mark.parametrize("mask", garvan.MASKS)
def test_the_shipped_model_is_as_sure_as_it_is_right(reference_data, mask):
    panels = garvan.masked(public.load("garvan"), *garvan.MASKS[mask])
    opinion = opinions(panels)
    right = np.array(opinion.classes)[opinion.probabilities.argmax(axis=1)] == panels["class"].to_numpy()
    assert opinion.probabilities.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.03)


@pytest.mark.acceptance
def test_the_recipe_beats_the_best_peer_on_1986(reference_data):
    figures = {row.measure: row.obtained for row in garvan.run().rows}
    assert figures["Test rows"] == 3592
    assert figures["Errors"] < 273
    assert figures["Log loss"] <= 0.205
    assert figures["Released at 1% errors"] >= 0.79
