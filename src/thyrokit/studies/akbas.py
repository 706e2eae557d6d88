"""Akbaş, Turhal, Babur and Avci (2013): five Weka classifiers, alone and inside AdaBoostM1."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from thyrokit import learn
from thyrokit.evaluation.plots import bar_plot, confusion_plot, roc_plot
from thyrokit.evaluation.report import Block, Table
from thyrokit.studies.ann import CLASSES, SHORT_CLASSES, class_names_note, load_ann, median
from thyrokit.studies.study import Progress, Study, over_seeds, quiet
from thyrokit.studies.trials import SEEDS, Outcomes, Trial, run_trials

MEASURES = {"accuracy": "accuracy", "kappa": "kappa", "mcc": "MCC", "roc_area": "ROC area"}
# The paper's figures, in the order of MEASURES.
PUBLISHED = {
    "bayes-net": (0.976, 0.829, 0.827, 0.994),
    "naive-bayes": (0.949, 0.566, 0.594, 0.917),
    "svm": (0.938, 0.282, 0.365, 0.589),
    "knn": (0.912, 0.284, 0.315, 0.642),
    "random-forest": (0.990, 0.937, 0.941, 0.998),
    "boosted-bayes-net": (0.987, 0.910, 0.910, 0.995),
    "boosted-naive-bayes": (0.949, 0.566, 0.594, 0.865),
    "boosted-svm": (0.942, 0.430, 0.479, 0.880),
    "boosted-knn": (0.912, 0.284, 0.315, 0.642),
    "boosted-random-forest": (0.991, 0.939, 0.940, 0.998),
}
_LARGE_FOREST = "random-forest (100 trees)"
_MODELS: dict[str, Callable[..., Any]] = {
    "svm": learn.SupportVectorClassifier,
    "bayes-net": learn.BayesNetClassifier,
    "naive-bayes": learn.NaiveBayesClassifier,
    "knn": learn.NearestNeighbourClassifier,
    "random-forest": lambda **seed: learn.ForestClassifier(10, n_jobs=1, **seed),
    _LARGE_FOREST: lambda **seed: learn.ForestClassifier(100, n_jobs=1, **seed),
}
_ALONE = [name for name in PUBLISHED if name in _MODELS]


def run(progress: Progress = quiet) -> Study:
    """Train on the 1985 file and test on the 1986 file."""
    ann = load_ann()
    models = {}
    for name, make in _MODELS.items():
        seeds = SEEDS if "forest" in name else [0]  # the others draw nothing
        models[f"boosted-{name}"] = [learn.AdaBoostM1Classifier(make(), random_state=seed) for seed in seeds]
        models[name] = [make(random_state=seed) for seed in seeds]
    trials = {
        name: [Trial(m, ann.published, ann.y, ann.split) for m in group] for name, group in models.items()
    }
    outcomes = run_trials(trials, progress)

    rows = []
    for name in [*PUBLISHED, _LARGE_FOREST, f"boosted-{_LARGE_FOREST}"]:
        scores = [outcome.test for outcome in outcomes[name]]
        for (key, measure), published in zip(MEASURES.items(), PUBLISHED.get(name, ()), strict=False):
            rows.append(over_seeds(f"{name} {measure}", published, [getattr(s, key) for s in scores]))
        rows.append(over_seeds(f"{name} errors", None, [s.errors for s in scores], ".0f"))
    notes = [
        f"Trained on {len(ann.split.train):,} panels of 1985 and tested on {len(ann.split.test):,} of 1986. "
        "In Weka's names, svm is SMO and knn is IBk. Forests have the paper's 10 trees unless marked, and "
        f"their figures are medians over {len(SEEDS)} seeds. The paper seems to cut its figures short where "
        "ours are rounded, so a last digit may differ.",
        "Weka's IBk widens its column ranges as it predicts, so one patient's result depends on who came "
        "before. Ours fixes them in training, which changes a few predictions.",
        "Boosted svm depends on where the solver stops, since each round builds on the last one's mistakes.",
        class_names_note("normal, hyperthyroid and hypothyroid"),
    ]
    title = "Akbaş et al. 2013: five classifiers, alone and boosted"
    return Study("akbas", title, rows, notes, _blocks(outcomes))


def _blocks(outcomes: Outcomes) -> list[Block]:
    recalls = [
        (name, *np.median([100 * outcome.test.recalls for outcome in outcomes[name]], axis=0).tolist())
        for name in PUBLISHED
    ]
    areas = {}
    for prefix, series in ("", "alone"), ("boosted-", "boosted"):
        areas[f"{series}, paper"] = [PUBLISHED[prefix + name][-1] for name in _ALONE]
        areas[f"{series}, ours"] = [median(outcomes[prefix + n], lambda o: o.test.roc_area) for n in _ALONE]
    blocks: list[Block] = [
        Table(
            "Percent of each class found",
            pl.DataFrame(recalls, schema=["Model", *SHORT_CLASSES], orient="row"),
            "Not in the paper. Accuracy hides these, because most panels are not hypothyroid.",
            dict.fromkeys(SHORT_CLASSES, ".1f"),
        ),
        bar_plot("ROC area, alone and boosted", _ALONE, areas, "ROC area, weighted by class", format=".3f"),
    ]
    first = {name: outcomes[name][0] for name in PUBLISHED}
    for code, class_name in enumerate(CLASSES):
        for prefix, series in ("", "alone"), ("boosted-", "boosted"):
            curves = {n: first[prefix + n].ranking(code, first[n].split.test) for n in _ALONE}
            blocks.append(roc_plot(f"ROC curves, {series}: {class_name}", curves))
    return blocks + [
        confusion_plot(name, found.test.confusion, SHORT_CLASSES) for name, found in first.items()
    ]
