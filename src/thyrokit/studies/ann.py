"""The ann-thyroid data that three of the papers share, and the experiments that their studies share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from thyrokit.datasets.public import ANN_CLASSES, ann_as_published, load
from thyrokit.evaluation.metrics import encode
from thyrokit.evaluation.plots import Plot, line_plot
from thyrokit.evaluation.report import Block, Table
from thyrokit.evaluation.resampling import Split, fixed_split, stratified_holdout
from thyrokit.studies.trials import Outcome, Outcomes, Trial, Trials

CLASSES = tuple(name.replace("_", " ") for name in ANN_CLASSES)
SHORT_CLASSES = ("Primary", "Subclinical", "Not hypothyroid")
_OPTIMISERS = {
    "rprop": "Rprop",
    "scg": "Scaled conjugate gradient",
    "lbfgs": "L-BFGS",
    "gd": "Gradient descent",
}
_SHARES = (0.04, 0.1, 0.25, 0.5)


@dataclass(frozen=True)
class Ann:
    """Both files end to end. `X` is in ordinary units; `published` and `split` are the papers'."""

    X: np.ndarray
    published: np.ndarray
    y: np.ndarray
    names: list[str]
    split: Split


def load_ann() -> Ann:
    """Classes are coded in the files' own order, which decides ties as it did for the papers."""
    train, test = load("ann-train"), load("ann-test")
    table = pl.concat([train, test])
    inputs = table.drop("class").with_columns(pl.col("sex") == "M").rename({"sex": "male"})
    X, y = inputs.cast(pl.Float64).to_numpy(order="c"), encode(table["class"], ANN_CLASSES)
    return Ann(X, ann_as_published(table), y, inputs.columns, fixed_split(len(train), len(test))[0])


def class_names_note(theirs: str) -> str:
    """What the classes are, beside what a paper calls them."""
    return (
        f"The paper calls the three classes {theirs}. They are primary hypothyroid, subclinical hypothyroid "
        "and not hypothyroid, and the last includes the hyperthyroid."
    )


def percents(outcomes: Sequence[Outcome]) -> list[float]:
    """Each outcome's percentage of test rows right."""
    return [100 * outcome.test.accuracy for outcome in outcomes]


def median(outcomes: Sequence[Outcome], figure: Callable[[Outcome], Any]) -> float:
    """The median of one figure over seeds."""
    return float(np.median([figure(outcome) for outcome in outcomes]))


def optimiser_trials(usual: Sequence[Trial]) -> Trials:
    """The usual trials again with each other optimiser."""
    return {
        name: [replace(trial, model=clone(trial.model).set_params(optimiser=key)) for trial in usual]
        for key, name in _OPTIMISERS.items()
        if key != usual[0].model.optimiser
    }


def optimiser_blocks(outcomes: Outcomes, usual: Sequence[Outcome]) -> list[Block]:
    """The results of `optimiser_trials`."""
    runs = {name: outcomes.get(name, usual) for name in _OPTIMISERS.values()}
    rows = [
        {
            "Optimiser": name,
            "Test % right": float(np.median(percents(group))),
            "Lowest": min(percents(group)),
            "Highest": max(percents(group)),
            "Training loss": median(group, lambda outcome: outcome.model.loss_curve_[-1]),
            "CPU seconds": median(group, lambda outcome: outcome.seconds),
        }
        for name, group in runs.items()
    ]
    formats = dict.fromkeys(rows[0], ".2f") | {"Training loss": ".4f"}
    caption = f"Medians over the seeds, after {usual[0].model.max_iter} iterations from the same start."
    curves = {name: group[0].model.loss_curve_ for name, group in runs.items()}
    lines = {name: (np.arange(len(curve)), curve) for name, curve in curves.items()}
    return [
        Table("Optimisers compared", pl.DataFrame(rows), caption, formats),
        line_plot("Loss by optimiser", lines, "Iteration", "Training loss", log_y=True, caption="Seed 0."),
    ]


def learning_trials(name: str, usual: Sequence[Trial]) -> Trials:
    """The usual trials again on stratified parts of their training rows."""

    def fewer(trial: Trial, share: float, seed: int) -> Trial:
        train, test = trial.split
        kept = stratified_holdout(trial.y[train], share, seed)[0].test
        return replace(trial, model=clone(trial.model), split=Split(train[kept], test))

    return {
        f"{name} on {share:.0%} of the rows": [fewer(trial, share, seed) for seed, trial in enumerate(usual)]
        for share in _SHARES
    }


def learning_curve(outcomes: Outcomes, names: Sequence[str]) -> Plot:
    """The results of `learning_trials`, ending in each name's usual trials."""
    lines = {}
    for name in names:
        groups = [*(outcomes[f"{name} on {share:.0%} of the rows"] for share in _SHARES), outcomes[name]]
        lines[name] = [len(g[0].split.train) for g in groups], [np.median(percents(g)) for g in groups]
    caption = "Medians over the seeds, on the same test rows throughout."
    return line_plot("Learning curve", lines, "Training rows", "Test % right", log_x=True, caption=caption)
