"""Zhang and Berardi (1998): an Rprop network beside logistic regression, and what the paper left open."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import make_pipeline

from thyrokit.evaluation.metrics import accuracy, confusion, recalls
from thyrokit.evaluation.plots import bar_plot, confusion_plot, line_plot, roc_plot
from thyrokit.evaluation.report import Block, Table
from thyrokit.evaluation.resampling import stratified_folds
from thyrokit.learn import LogisticClassifier, NetworkSelector, RpropClassifier, RpropSearch
from thyrokit.models.predictors.minimum_risk import least_risk
from thyrokit.studies import ann as shared
from thyrokit.studies.ann import CLASSES, SHORT_CLASSES, Ann, median, percents
from thyrokit.studies.study import Progress, Row, Study, over_seeds, quiet
from thyrokit.studies.trials import SEEDS, Outcome, Outcomes, Trial, Trials, run_trials

FOLDS = 4
# Percent right in each class and in all, as the paper gives them.
PUBLISHED = {
    "Network, training": (95.70, 96.86, 99.66, 99.42),
    "Network, test": (82.19, 94.92, 98.71, 98.16),
    "Network, 4-fold small test": (81.36, 93.48, 99.25, 98.55),
    "Logistic regression, test": (0, 0, 100, 92.71),
}
_NETWORK, _LOGISTIC = "Network", "Logistic regression"
_SEARCH, _SELECTED = "Network of the size chosen", "Network on the columns it chose"
_STACK, _AS_PUBLISHED = "Network stacked with logistic regression", "Network without scaling or decay"
_COSTS = (1, 2, 5, 10, 20, 50)


def run(progress: Progress = quiet) -> Study:
    """The 1985/1986 split and four-fold cross-validation, then the further experiments."""
    ann = shared.load_ann()
    outcomes = run_trials(_trials(ann), progress)
    network = outcomes[_NETWORK][0]
    test = ann.split.test
    notes = [
        f"A {ann.X.shape[1]}-{network.model.hidden}-3 network at our defaults, which scale the inputs "
        f"and add a little weight decay. Figures are medians over {len(SEEDS)} seeds. Training is the "
        f"{len(ann.split.train):,} panels of 1985 and test the {len(test):,} of 1986. In cross-validation "
        f"the small test is the held-out quarter; the large test is all {len(ann.y):,} rows, so it includes "
        "the training rows and flatters every model.",
        "The paper's logistic regression put every panel in the largest class. Ours is run to convergence, "
        "and is the fairer baseline.",
        shared.class_names_note("hyperthyroid, hypothyroid and euthyroid"),
    ]
    blocks = [
        *(_fold_table(name, outcomes[f"{name} in folds"][:FOLDS]) for name in (_NETWORK, _LOGISTIC)),
        *(
            confusion_plot(f"{name}, test rows", outcomes[name][0].test.confusion, SHORT_CLASSES)
            for name in (_NETWORK, _LOGISTIC)
        ),
        roc_plot("ROC curves of the network", {c: network.ranking(k, test) for k, c in enumerate(CLASSES)}),
        *_variants(outcomes, ann.names),
        *shared.optimiser_blocks(outcomes, outcomes[_NETWORK]),
        shared.learning_curve(outcomes, [_NETWORK, _LOGISTIC]),
        *_costs(outcomes[_NETWORK]),
    ]
    return Study("zhang-berardi", "Zhang & Berardi 1998: an Rprop network", _rows(outcomes), notes, blocks)


def _trials(ann: Ann) -> Trials:
    def on_split(
        make: Callable[..., Any], seeds: Sequence[int] = SEEDS, X: Any = ann.X, **settings: Any
    ) -> list[Trial]:
        return [Trial(make(random_state=seed, **settings), X, ann.y, ann.split) for seed in seeds]

    def in_folds(make: Callable[..., Any], seeds: Sequence[int]) -> list[Trial]:
        folds = [(seed, split) for seed in seeds for split in stratified_folds(ann.y, FOLDS, seed)]
        return [Trial(make(random_state=seed), ann.X, ann.y, split) for seed, split in folds]

    def stack(**seed: Any) -> Any:
        parts = [("network", RpropClassifier(**seed)), ("logistic", LogisticClassifier())]
        return StackingClassifier(parts, cv=3)

    def selected(**seed: Any) -> Any:
        return make_pipeline(NetworkSelector(**seed), RpropClassifier(**seed))

    network, logistic = on_split(RpropClassifier), on_split(LogisticClassifier)
    return {
        _SEARCH: on_split(RpropSearch, [0]),
        _STACK: on_split(stack),
        _SELECTED: on_split(selected),
        **shared.optimiser_trials(network),
        f"{_NETWORK} in folds": in_folds(RpropClassifier, SEEDS),
        f"{_LOGISTIC} in folds": in_folds(LogisticClassifier, [0]),
        _AS_PUBLISHED: on_split(RpropClassifier, X=ann.published, scaling="none", decay=0, max_iter=500),
        _NETWORK: network,
        _LOGISTIC: logistic[:1],
        **shared.learning_trials(_NETWORK, network),
        **shared.learning_trials(_LOGISTIC, logistic),
    }


def _right(outcomes: Sequence[Outcome], part: str) -> np.ndarray:
    """For each outcome, percent right in each class and in all, on its "train" or "test" rows or on "all"."""
    matrices = [o.confusion(slice(None) if part == "all" else getattr(o.split, part)) for o in outcomes]
    return 100 * np.array([[*recalls(matrix), accuracy(matrix)] for matrix in matrices])


def _rows(outcomes: Outcomes) -> list[Row]:
    folds = outcomes[f"{_NETWORK} in folds"]
    small, large = (_right(folds, part).reshape(len(SEEDS), FOLDS, -1) for part in ("test", "all"))
    obtained = (
        _right(outcomes[_NETWORK], "train"),
        _right(outcomes[_NETWORK], "test"),
        small.mean(axis=1),
        _right(outcomes[_LOGISTIC], "test"),
    )
    figures: list[tuple[str, float | None, Any]] = [
        (f"{name}, % right: {part}", published[k], values[:, k])
        for (name, published), values in zip(PUBLISHED.items(), obtained, strict=True)
        for k, part in enumerate([*CLASSES, "all"])
    ]
    figures += [
        (f"{_AS_PUBLISHED}, test, % right: all", 98.16, percents(outcomes[_AS_PUBLISHED])),
        ("Network, best less worst fold, small test", 0.22, np.ptp(small[..., -1], axis=1)),
        ("Network, best less worst fold, large test", 0.09, np.ptp(large[..., -1], axis=1)),
        (f"Network, worst fold, % right: {CLASSES[0]}", 73.81, small[..., 0].min(axis=1)),
        (f"Network, best fold, % right: {CLASSES[0]}", 92.68, small[..., 0].max(axis=1)),
    ]
    return [over_seeds(*figure, ".2f") for figure in figures]


def _fold_table(name: str, folds: Sequence[Outcome]) -> Table:
    rows = []
    for part, title in ("train", "Training"), ("test", "Small test"), ("all", "Large test"):
        right = _right(folds, part)
        lines = {str(fold): line for fold, line in enumerate(right, start=1)} | {"mean": right.mean(axis=0)}
        rows += [(title, fold, *line.tolist()) for fold, line in lines.items()]
    data = pl.DataFrame(rows, schema=["Rows", "Fold", *SHORT_CLASSES, "All"], orient="row")
    return Table(f"{name} by fold, percent right", data, "Seed 0.", dict.fromkeys(data.columns, ".2f"))


def _variants(outcomes: Outcomes, names: list[str]) -> list[Block]:
    """The search for a size, variable selection and stacking."""
    rows = [
        {
            "Model": name,
            "Seeds": len(outcomes[name]),
            "Test % right": float(np.median(percents(outcomes[name]))),
            "Errors": median(outcomes[name], lambda outcome: outcome.test.errors),
            "Log loss": median(outcomes[name], lambda outcome: outcome.test.log_loss),
        }
        for name in (_LOGISTIC, _NETWORK, _SEARCH, _SELECTED, _STACK)
    ]
    search = outcomes[_SEARCH][0].model
    selectors = [outcome.model[0] for outcome in outcomes[_SELECTED]]
    rises = np.array([selector.scores_ for selector in selectors])
    order = np.argsort(-np.median(rises, axis=0))
    usually = np.mean([selector.get_support() for selector in selectors], axis=0) > 0.5
    kept = ", ".join(names[j] for j in order if usually[j])
    caption = (
        "Sizes, columns and the stack's weights are all chosen by folds of the training rows. The size "
        f"chosen is {search.hidden_} hidden nodes. Most seeds keep {kept}."
    )
    validation = pl.DataFrame(search.validation_)
    return [
        Table(
            "Size, selection and stacking",
            pl.DataFrame(rows),
            caption,
            {"Test % right": ".2f", "Errors": ".0f"},
        ),
        bar_plot(
            "Variable selection by the network",
            [names[j] for j in order],
            {"median": np.median(rises, axis=0)[order]},
            "Rise in held-out Brier score without the column",
            {"median": (rises.min(axis=0)[order], rises.max(axis=0)[order])},
            "Median and range over the seeds.",
            "z.4f",
        ),
        line_plot(
            "Choosing the number of hidden nodes",
            {"validation": (validation["hidden"], validation["brier"])},
            "Hidden nodes",
            "Held-out Brier score",
            caption="Inside the training rows. The paper chose on its test rows.",
        ),
    ]


def _costs(networks: Sequence[Outcome]) -> list[Block]:
    """Bayes decisions when calling a hypothyroid panel not hypothyroid costs more than other mistakes."""
    rows = []
    for cost in _COSTS:
        loss = 1 - np.eye(len(CLASSES))
        loss[-1, :-1] = cost
        figures = []
        for network in networks:
            test = network.split.test
            matrix = confusion(
                network.y[test], least_risk(network.probabilities[test], loss, None), len(loss)
            )
            totals = [(counts * loss.T).sum() for counts in (matrix, network.test.confusion)]
            figures.append([matrix[:-1, -1].sum(), matrix[-1, :-1].sum(), *totals])
        rows.append([cost, *np.median(figures, axis=0).astype(int).tolist()])
    names = ["Cost of a miss", "Missed", "False alarms", "Total cost", "Total cost of the likeliest class"]
    data = pl.DataFrame(rows, schema=names, orient="row")
    caption = (
        "A miss calls a hypothyroid panel not hypothyroid; any other mistake costs 1. Medians over the seeds."
    )
    lines = {name: (data[names[0]], data[name]) for name in names[1:3]}
    return [
        Table("Unequal costs", data, caption),
        line_plot("Misses against false alarms", lines, names[0], "Test panels", log_x=True),
    ]
