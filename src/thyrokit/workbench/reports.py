"""A comparison as report sections for people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from thyrokit.evaluation import plots
from thyrokit.evaluation.report import Section, Table, shown
from thyrokit.workbench.compare import Comparison, Result
from thyrokit.workbench.describe import span

_PLOTTED_MODELS, _PLOTTED_LABELS = 6, 12


def _p(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else shown(value)


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """The rows, without the columns that none of them fills."""
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return pl.DataFrame([column for column in frame if column.count()])


def comparison_sections(comparison: Comparison, pictures: bool = False) -> list[Section]:
    data, results = comparison.data, [*comparison.ranked, comparison.baseline]
    opening = (
        f"{len(comparison.truth):,} rows scored by {comparison.validation.method}. The target {data.target!r} "
        f"has {len(data.labels)} labels, and there are {len(data.columns)} inputs."
    )
    failures = [f"{result.name} failed: {result.failure}" for result in comparison.models if result.failure]
    # A terminal has had the notes on standard error. On a page, the warnings come first.
    notes = sorted(data.notes, key=lambda note: not note.startswith("Warning")) if pictures else []
    tables = [_overview(results), _against_leader(results), _recalls(results, data.labels)]
    sections = [Section(f"Models on {data.name}", [opening, *notes, *failures, *tables])]
    return [*sections, *_pictures(comparison)] if pictures and comparison.ranked else sections


def _overview(results: Sequence[Result]) -> Table:
    rows = [
        {
            "Model": result.name,
            "Errors": scores.errors,
            "Unshared": result.errors_unshared,
            "Accuracy": scores.accuracy,
            "Accuracy, 95%": span(scores.accuracy_interval, ".1%"),
            "Log loss": scores.log_loss,
            "Log loss, 95%": span(scores.log_loss_interval, ".3f"),
            "Kappa": scores.kappa,
            "MCC": scores.mcc,
            "ROC area": scores.roc_area,
            "Mean cost": result.mean_cost,
        }
        for result in results
        if (scores := result.scores)
    ]
    caption = "Lowest log loss first. 'majority' always gives the commonest training label."
    if results[0].errors_unshared is not None:
        caption += " 'Unshared' counts the errors on rows that duplicate no training row."
    return Table("Scores", _frame(rows), caption, {"Accuracy": ".2%", "Log loss": ".4f"})


def _against_leader(results: Sequence[Result]) -> Table:
    rows = [
        {
            "Model": result.name,
            "Extra log loss": test.get("log_loss_difference"),
            "Standard error": test.get("standard_error"),
            "p, log loss": _p(test.get("p_log_loss")),
            "p, errors": _p(test.get("p_errors")),
            "Fit, s": result.fit_seconds,
            "Predict, s": result.predict_seconds,
        }
        for result in results
        for test in [result.against_leader or {}]
    ]
    caption = (
        "Paired by row: a z-test of log loss and McNemar's exact test of errors, each with Holm's adjustment. "
        "A large p means that these rows cannot tell the two apart. Times are summed over the splits."
    )
    formats = {"Extra log loss": "+.4f", "Standard error": ".4f", "Fit, s": ".2f"}
    return Table(f"Against the leader, {results[0].name}", _frame(rows), caption, formats)


def _recalls(results: Sequence[Result], labels: Sequence[str]) -> Table:
    scored = {result.name: result.scores for result in results[:-1] or results if result.scores}
    sizes = next(iter(scored.values())).confusion.sum(axis=1)
    recalls = {name: scores.recalls for name, scores in scored.items()}
    frame = pl.DataFrame({"Label": labels, "Rows": sizes, **recalls})
    return Table(
        "Recall: the share of each label that was found", frame, formats=dict.fromkeys(recalls, ".1%")
    )


def _pictures(comparison: Comparison) -> list[Section]:
    labels, truth, best = comparison.data.labels, comparison.truth, comparison.ranked[:_PLOTTED_MODELS]
    sizes = np.bincount(truth, minlength=len(labels))
    # With two labels the second's curves mirror the first's, so the rarer stands for both.
    chosen = [sizes.argmin()] if len(labels) == 2 else np.argsort(-sizes, kind="stable")[:_PLOTTED_LABELS]
    sections = []
    for at in (at for at in chosen if 0 < sizes[at] < len(truth)):
        pairs = {result.name: (truth == at, result.probabilities[:, at]) for result in best}
        curves = [
            plots.roc_plot(f"ROC curves: {labels[at]}", pairs),
            plots.precision_recall_plot(f"Precision and recall: {labels[at]}", pairs),
            plots.calibration_plot(
                f"Calibration: {labels[at]}", dict(list(pairs.items())[:3]), bins=5, equal_width=True
            ),
        ]
        sections.append(Section(f"{labels[at]} against the rest", curves))
    matrices = [
        plots.confusion_plot(f"Confusion: {result.name}", result.scores.confusion, labels)
        for result in comparison.ranked
        if result.scores
    ]
    return [*sections, Section("Confusion matrices", matrices)]
