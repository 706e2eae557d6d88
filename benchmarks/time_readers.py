"""Reader studies of three sizes, and scoring a classifier beside scikit-learn's metrics."""

from functools import partial

import numpy as np
import polars as pl
from sklearn import metrics

from benchmarks.harness import THYROKIT, Timing, run_command, side_by_side
from thyrokit.evaluation.metrics import score
from thyrokit.evaluation.readers.analysis import analyse
from thyrokit.evaluation.readers.readings import read_readings


def reader_study(cases, rng):
    """Four readers, each with a rating, a probability and five findings."""
    truth = rng.random(cases) < 0.35
    signal = 1.5 * truth + rng.normal(size=cases)
    columns = {"id": np.arange(cases), "truth": np.where(truth, "malignant", "benign")}
    for reader in range(1, 5):
        seen = signal + rng.normal(size=(7, cases))
        columns[f"reader{reader}_rating"] = 1 + np.digitize(seen[0], [-0.5, 0.5, 1.2, 2])
        columns[f"reader{reader}_risk"] = np.round(1 / (1 + np.exp(1 - seen[1])), 4)
        for name, values in zip(("halo", "flecks", "solid", "dark", "tall"), seen[2:], strict=True):
            columns[f"reader{reader}_{name}"] = np.where(values > 1, "yes", "no")
    return pl.DataFrame(columns)


def in_python(path):
    analyse(read_readings(path, "truth"))


def with_scikit_learn(truth, probabilities):
    called = probabilities.argmax(axis=1)
    for measure in metrics.confusion_matrix, metrics.cohen_kappa_score, metrics.matthews_corrcoef:
        measure(truth, called)
    metrics.precision_recall_fscore_support(truth, called)
    metrics.log_loss(truth, probabilities)
    metrics.roc_auc_score(truth, probabilities, multi_class="ovr", average="weighted")


def run(folder):
    rng = np.random.default_rng(0)
    for cases in 100, 10_000, 100_000:
        path = folder / f"readers-{cases}.csv"
        reader_study(cases, rng).write_csv(path)
        command = partial(run_command, *THYROKIT, "readers", path, "--truth", "truth")
        python, shell = side_by_side(partial(in_python, path), command)
        yield Timing(f"Reader study, {cases:,} cases by 4 readers, Python", python)
        yield Timing(f"Reader study, {cases:,} cases by 4 readers, command line", shell)
    for rows in 3_000, 300_000:
        data = rng.integers(3, size=rows), rng.dirichlet([1, 1, 1], rows)
        ours, theirs = side_by_side(partial(score, *data), partial(with_scikit_learn, *data))
        yield Timing(f"Score {rows:,} predictions", ours, "scikit-learn", theirs)
