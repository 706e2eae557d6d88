import json

import numpy as np
import polars as pl
import pytest
from joblib import parallel_config
from scipy.stats import ttest_rel
from sklearn import metrics

from thyrokit import InputError
from thyrokit.learn import LogisticClassifier
from thyrokit.workbench import catalogue
from thyrokit.workbench.compare import compare


def test_figures_are_those_of_scikit_learn_on_the_pooled_folds(table):
    comparison = compare(table, "outcome", "bayes-net,logistic")
    truth, (leader, other) = comparison.truth, comparison.ranked
    record = comparison.as_dict()["models"][1]
    assert sorted(comparison.validation.rows) == list(range(400))
    assert record["log_loss"] == pytest.approx(metrics.log_loss(truth, leader.probabilities))
    assert record["confusion"] == metrics.confusion_matrix(truth, leader.decided).tolist()
    assert comparison.baseline.scores.errors == (table["outcome"] != "resolved").sum()
    losses = [-np.log(result.probabilities[np.arange(400), truth]) for result in (other, leader)]
    gap = other.against_leader
    assert gap["log_loss_difference"] / gap["standard_error"] == pytest.approx(ttest_rel(*losses).statistic)


def noise(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(random.normal(size=(rows, columns)).round(3), orient="row")
    return frame.with_columns(y=pl.Series(random.choice(["a", "b"], rows)))


def test_selection_inside_the_folds_finds_nothing_in_noise():
    (result,) = compare(noise(60, 300), "y", "logistic", features=10).models
    assert result.scores.accuracy < 0.68


def test_duplicates_stay_in_one_fold():
    comparison = compare(pl.concat([noise(100, 3)] * 5), "y", "knn")
    assert comparison.models[0].scores.accuracy < 0.65  # split at random, it would be near 1
    assert "400" in comparison.data.notes[0]


@pytest.mark.parametrize(("header", "group"), [("family", "family"), ("Patient ID", None)])
def test_a_patients_rows_stay_in_one_fold(header, group):
    people = noise(100, 3).with_row_index(header)
    visits = pl.concat([people.with_columns(pl.col("column_0") + 0.001 * visit) for visit in range(3)])
    assert compare(visits, "y", "knn", group=group).models[0].scores.accuracy < 0.65


def test_by_time_every_test_row_is_later_than_its_training_rows(table):
    days = np.random.default_rng(0).integers(0, 900, 400)
    dated = table.with_columns(
        seen=pl.Series(np.datetime64("2020-01-01") + days.astype("m8[D]")).dt.to_string("%d/%m/%Y")
    )
    splits = compare(dated, "outcome", "naive-bayes", time="seen", folds=3).validation.splits
    assert [days[train].max() < days[test].min() for train, test in splits] == [True] * 3


def test_rows_shared_with_the_test_table_are_counted():
    rows = noise(100, 3)
    comparison = compare(rows[:60], "y", "knn", test=rows[40:])
    (result,) = comparison.models
    assert "20 of the 60 test rows" in comparison.data.notes[0]
    assert result.errors_unshared == result.scores.errors > 0


def test_patients_in_both_tables_are_named_and_can_be_kept_out_of_training():
    early, late = (noise(60, 3, seed).with_row_index("patient", 40 * seed) for seed in (0, 1))
    assert "20 test rows have the 'patient'" in compare(early, "y", "knn", test=late).data.notes[-1]
    (split,) = compare(early, "y", "knn", test=late, group="patient").validation.splits
    assert split.train.tolist() == list(range(40))


def test_a_class_of_one_row_is_named_and_breaks_nothing(table):
    rare = table.with_columns(outcome=table["outcome"].clone().scatter(5, "odd"))
    comparison = compare(rare, "outcome", "logistic,rprop")
    assert "'odd' (1)" in comparison.data.notes[-1]
    assert [result.scores.recalls[0] for result in comparison.models] == [0, 0]


def test_one_failing_model_does_not_lose_the_others(cli, examples, monkeypatch):
    class Broken(LogisticClassifier):
        def fit(self, X, y):
            raise FloatingPointError("overflow")

    monkeypatch.setitem(catalogue.MODELS, "svm", Broken)
    done = cli(
        "compare",
        examples / "follow-up.csv",
        "--target",
        "outcome",
        "--models",
        "svm,knn",
        "--format",
        "json",
    )
    failed, ran = json.loads(done.stdout)["models"]
    assert done.exit_code == 1
    assert (failed["errors"], failed["failure"]) == (None, "FloatingPointError: overflow")
    assert 0 < ran["errors"] < 138


def test_the_report_has_every_kind_of_plot(cli, table, tmp_path):
    table.with_columns(pl.col("outcome").replace("progressed", "<b>").replace("persistent", "<b>")).write_csv(
        tmp_path / "two.csv"
    )
    done = cli(
        "compare", tmp_path / "two.csv", "--target", "outcome", "--models", "logistic", "--out", tmp_path
    )
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "majority" in done.stdout
    assert all(f"{kind}: &lt;b&gt;" in page for kind in ("ROC curves", "Precision and recall", "Calibration"))
    assert "Confusion: logistic" in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"models": "xgboost"}, "no model named"),
        ({"folds": 1}, "at least 2"),
        ({"test": "x.csv", "folds": 3}, "fixes the split"),
        ({"group": "ward"}, "--group"),
        ({"select": "best"}, "--select"),
        ({"time": "ultrasound"}, "--time needs"),
    ],
)
def test_bad_options_are_refused(table, options, words):
    with pytest.raises(InputError, match=words):
        compare(table, "outcome", **options)


def test_the_public_split_gives_wekas_counts(reference_data):
    results = compare("ann", models="bayes-net,naive-bayes,boosted-bayes-net").models
    assert [result.scores.errors for result in results] == [81, 173, 42]


@pytest.mark.acceptance
def test_processes_and_a_dask_cluster_give_the_same_probabilities(table):
    from distributed import Client, LocalCluster

    def run(**options):
        return np.array(
            [r.probabilities for r in compare(table, "outcome", "auto,rprop", folds=2, **options).models]
        )

    alone = run(jobs=1)
    np.testing.assert_array_equal(run(jobs=2), alone)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        with parallel_config(backend="dask"):
            np.testing.assert_array_equal(run(), alone)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
