"""A trained model, and its predictions, in words. It needs no scikit-learn."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from thyrokit.evaluation.report import Block, Listing, Section, Table, shown
from thyrokit.evaluation.text import as_text
from thyrokit.models.trained import Release, TrainedModel

_SHOWN, _ERRORS_SHOWN = 100, 20  # rows, and further rows with errors


def span(ends: Sequence[float | None], spec: str) -> str:
    return " to ".join(filter(None, (shown(end, spec) for end in ends)))


def model_section(model: TrainedModel) -> Section:
    """What a model is, what it reads and how it did."""
    blocks: list[Block] = [f"It learned {model.target!r} from {model.rows:,} rows. {model.description}"]
    if model.keeps_rows:
        blocks.append(
            f"{model.name} keeps the training rows in the model file. Guard it as you guard the table."
        )
    inputs = [
        {
            "Column": column.name,
            "Holds": f"{column.low:.7g} to {column.show(column.high)}"
            if column.low is not None
            else ", ".join(column.categories[:6] or ["yes", "no"]) + (", ..." * (len(column.categories) > 6)),
        }
        for column in model.columns
    ]
    blocks.append(Table("Inputs", pl.DataFrame(inputs)))
    for title, figures in (("Validation", model.validation), ("Test", model.test)):
        if figures:
            blocks += _figures(title, figures)
    if model.release:
        blocks.append(_release(model.release))
    if model.test and model.test.get("released"):
        share, rate = model.test["released"], model.test["released_error_rate"]
        blocks.append(f"Of the test rows it releases {share:.1%}, with {rate:.2%} errors among them.")
    if rules := model.rules():
        blocks.append(Listing("Rules", "\n".join(f"{at}. {rule}" for at, rule in enumerate(rules, start=1))))
    return Section(f"Model: {model.name}", blocks)


def _figures(title: str, figures: dict[str, Any]) -> list[Block]:
    from thyrokit.evaluation.uncertainty import proportion_interval  # SciPy, which predicting does not need

    cost = "" if figures["mean_cost"] is None else f", mean cost {figures['mean_cost']:.4g}"
    summary = (
        f"{title}, by {figures['method']}: {figures['errors']:,} errors in {figures['rows']:,} rows, accuracy "
        f"{figures['accuracy']:.2%} (95% interval {span(figures['accuracy_interval'], '.1%')}), "
        f"log loss {figures['log_loss']:.4f}{cost}."
    )
    rows = [
        {
            "Label": label,
            "Rows": sum(row),
            "Found": row[at],
            "Recall": figures["recalls"][at],
            "Recall, 95%": span(proportion_interval(row[at], sum(row)), ".1%"),
        }
        for at, (label, row) in enumerate(zip(figures["labels"], figures["confusion"], strict=True))
    ]
    return [summary, Table(f"{title} by label", pl.DataFrame(rows), formats={"Recall": ".1%"})]


def _release(release: Release) -> str:
    asked = f"{release.error_rate * 100:g}%"
    if release.threshold is None:
        return (
            f"No threshold can assure at most {asked} errors on the held-out rows, so every row is referred. "
            "That takes more rows, a better model or a higher --release-error."
        )
    return (
        f"For at most {asked} errors, a row is released if its label's probability is {release.threshold:.4g} or "
        f"more. That releases {release.share:.1%} of the held-out rows, with {release.observed:.2%} errors among "
        "them. The rest are referred."
    )


def predictions_text(model: TrainedModel, batches: Iterable[pl.DataFrame]) -> tuple[str, int]:
    """Counts by label, then the first rows; and the number of rows with errors."""
    counts: Counter[str] = Counter()
    labels: Counter[str] = Counter()
    first: list[dict[str, Any]] = []
    later_errors: list[dict[str, Any]] = []
    for batch in batches:
        room = _SHOWN - len(first)
        first += batch.head(room).to_dicts()
        later_errors += (
            batch.slice(room).filter(status="error").head(_ERRORS_SHOWN - len(later_errors)).to_dicts()
        )
        labels.update(dict(batch["label"].value_counts().rows()))
        counts.update(dict(batch["status"].value_counts().rows()), rows=batch.height)
        counts["warned"] += int((batch["warnings"].list.len() > 0).sum())
        counts["referred"] += int(batch["refer"].sum()) if model.refers else 0
    tally = [(label, labels[label]) for label in model.labels]
    others = {"no_results": "no inputs", "error": "error", "warned": "with a warning", "referred": "referred"}
    tally += [(f"({words})", counts[key]) for key, words in others.items() if counts[key]]
    blocks: list[Block] = []
    if counts["rows"] != 1:
        blocks.append(Table(f"{counts['rows']:,} rows", pl.DataFrame(tally, ["Label", "Rows"], orient="row")))
    width = min(24, max((len(record["id"] or "") for record in first), default=0))
    lines = [line for record in first + later_errors for line in _lines(record, width, model.refers)]
    blocks.append(Listing("", "\n".join(lines)))
    if counts["rows"] > _SHOWN:
        blocks.append(f"Only the first {_SHOWN} rows and some errors are shown. For all, give -o FILE.csv.")
    return as_text([Section(f"Predictions of {model.target} by {model.name}", blocks)]), counts["error"]


def _percent(probability: float) -> str:
    return ">99.9%" if probability > 0.999 else "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def _lines(record: dict[str, Any], width: int, refers: bool) -> list[str]:
    outcome = "error" if record["status"] == "error" else "no inputs"
    if label := record["label"]:
        chances = record["probabilities"]
        rivals = sorted(
            (name for name in chances if name != label and chances[name] >= 0.05), key=chances.get
        )
        outcome = ", ".join(f"{name} {_percent(chances[name])}" for name in [label, *reversed(rivals)])
        outcome += "  REFER" if refers and record["refer"] else ""
    details = [*record["problems"], *record["warnings"]]
    for key, words in (("explanation", _reason), ("rules", _rule)):
        details += map(words, record[key]) if isinstance(record.get(key), list) else ()
    return [f"{record['id'] or '':<{width}}  {outcome}", *(f"{'':<{width}}    {text}" for text in details)]


def _reason(reason: dict[str, Any]) -> str:
    side = "For" if reason["effect"] > 0 else "Against"
    return (
        f"{side}: {reason['column']} is {reason['value']}. "
        f"Were it {reason['typical']}, as is typical: {_percent(reason['if_typical'])}."
    )


def _rule(rule: dict[str, Any]) -> str:
    return f"Rule {rule['number']} ({rule['share']:.0%}): {rule['rule']}"
