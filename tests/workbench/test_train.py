import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from thyrokit import InputError, load_model
from thyrokit.models.file import read_model_file, write_model_file
from thyrokit.workbench.catalogue import MODELS
from thyrokit.workbench.compare import compare
from thyrokit.workbench.train import train

NAMES = [*MODELS, "boosted-bayes-net"]
VERSION_1 = Path(__file__).with_name("version-1")  # written once from made-up rows; never write them again


def test_every_model_gives_the_same_probabilities_in_a_new_process_without_scikit_learn(table, tmp_path):
    table.write_csv(tmp_path / "rows.csv")
    models = {name: train(table[:150], "outcome", name, folds=0).model for name in NAMES}
    for name, model in models.items():
        model.save(tmp_path / name)
    script = (
        "import sys, numpy, thyrokit;"
        "numpy.save('found', [thyrokit.load_model(name).predict_proba('rows.csv') for name in sys.argv[1:]]);"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, *NAMES], cwd=tmp_path, check=True)
    expected = [model.predict_proba(table) for model in models.values()]
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), expected)


@pytest.mark.parametrize("name", NAMES)
def test_version_1_files_still_give_their_answers(name):
    expected = json.loads((VERSION_1 / "answers.json").read_text())[name]
    model = load_model(VERSION_1 / f"{name}.tkm")
    assert model.predict_proba(VERSION_1 / "rows.csv") == pytest.approx(
        np.array(expected["probabilities"]), abs=1e-6
    )
    records = model.predict(VERSION_1 / "rows.csv").to_dicts()
    assert [[record["label"], record.get("refer")] for record in records] == expected["decisions"]


def test_stored_figures_are_those_of_compare_and_training_repeats_to_the_byte(
    table, model, model_file, tmp_path
):
    assert model.validation["log_loss"] == compare(table, "outcome", "logistic").models[0].scores.log_loss
    train(table, "outcome", "logistic").model.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()
    assert b"S0001" not in zipfile.ZipFile(model_file).read("model.json")


def test_test_rows_are_scored_and_never_learned(table):
    tested = train(table[:300], "outcome", "logistic", test=table[300:]).model
    plain = train(table[:300], "outcome", "logistic").model
    np.testing.assert_array_equal(tested.predict_proba(table), plain.predict_proba(table))
    assert tested.columns == plain.columns
    assert tested.test["errors"] == (plain.predict(table[300:])["label"] != table[300:]["outcome"]).sum()


def test_a_selected_model_needs_only_its_columns(table):
    model = train(table, "outcome", "naive-bayes", select="network", features=1, folds=0).model
    assert model.predict({"tsh (mIU/L)": 14})["label"].item() == "progressed"


def test_costs_give_the_cheapest_decision(table, examples):
    model = train(table, "outcome", "logistic", costs=examples / "follow-up-costs.csv").model
    records = model.predict(table)
    p = records["probabilities"].struct.unnest()
    risks = {
        "resolved": 2 * p["persistent"] + 10 * p["progressed"],
        "persistent": p["resolved"] + 4 * p["progressed"],
        "progressed": 3 * p["resolved"] + p["persistent"],
    }
    risk = pl.DataFrame(risks).to_numpy()
    assert records["label"].to_list() == [list(risks)[at] for at in risk.argmin(axis=1)]
    assert records["refer"].to_list() == (risk.min(axis=1) > 0.8).tolist()


def overlapping(rows, seed):
    random = np.random.default_rng(seed)
    ill = random.random(rows) < 0.4
    return pl.DataFrame({"x": random.normal(2.0 * ill), "y": np.where(ill, "ill", "well")})


def test_released_rows_keep_the_stated_error_rate_on_new_rows():
    new = overlapping(20_000, 1)
    model = train(overlapping(2000, 0), "y", "logistic", release_error=0.05, test=new).model
    released = model.predict(new).filter(~pl.col("refer"))
    assert 0.02 < (released["label"] != released["y"]).mean() < 0.05
    assert released.height / new.height == pytest.approx(model.test["released"], abs=0.005)
    assert model.predict([{"x": 4}, {"x": 40}, {"x": "?!"}])["refer"].to_list() == [False, True, True]


def test_too_few_rows_for_the_error_rate_refer_everything(table):
    model = train(table[:100], "outcome", "logistic", release_error=0.01).model
    assert model.release.threshold is None
    assert model.predict(table)["refer"].all()


def test_the_command_says_when_a_model_keeps_training_rows(cli, examples, tmp_path):
    for name, keeps in (("boosted-knn", True), ("naive-bayes", False)):
        done = cli(
            "train", examples / "follow-up.csv", "--target", "outcome", "--model", name, "-o", tmp_path / name
        )
        assert ("keeps the training rows" in done.stdout) is keeps
        assert cli("predict", tmp_path / name).stdout == done.stdout


def test_training_never_writes_over_its_table(cli, table, tmp_path):
    table.write_csv(path := tmp_path / "rows.csv")
    assert cli("train", path, "--target", "outcome", "-o", path).exit_code == 2
    assert pl.read_csv(path).equals(table)


def test_truncated_foreign_and_newer_files_are_refused(model_file, tmp_path):
    (tmp_path / "cut").write_bytes(model_file.read_bytes()[:-40])
    (tmp_path / "foreign").write_text("a,b\n1,2\n")
    write_model_file(tmp_path / "other", "opinion", {})
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "thyrokit-model", "version": 99}))
    reasons = {
        "cut": "cut short",
        "foreign": "not a thyrokit",
        "other": "kind",
        "newer": "Upgrade",
        "none": "ann-rprop",
    }
    for name, words in reasons.items():
        with pytest.raises(InputError, match=words):
            load_model(tmp_path / name)


@pytest.mark.parametrize(
    "change",
    [{"labels": ["a", "b"]}, {"columns": []}, {"predictor": 3}, {"costs": {"loss": [[1]]}}, {"rows": "x"}],
)
def test_a_file_whose_parts_do_not_fit_is_refused(model_file, tmp_path, change):
    write_model_file(tmp_path / "odd", "classifier", read_model_file(model_file, "classifier") | change)
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "odd")
