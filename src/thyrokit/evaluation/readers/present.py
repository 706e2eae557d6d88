"""A reader study's analysis as the sections of a report."""

from collections import Counter
from typing import Any

import polars as pl

from thyrokit.evaluation.plots import Plot, bar_plot, roc_plot
from thyrokit.evaluation.readers.analysis import Analysis, Record
from thyrokit.evaluation.report import Block, Listing, Section, Table, shown

_MOST_PROBLEMS = 20


def sections(analysis: Analysis) -> list[Section]:
    """What was read, then each kind of result that the table allows."""
    result = analysis.result
    parts = {
        "Cases": _cases(result),
        "Accuracy": [*_areas(result), *_roc_plots(analysis)],
        "Paired comparisons": _comparisons(result),
        "Findings": _findings(result["findings"]),
        "Agreement": _agreement(result["agreement"]),
    }
    return [Section(title, blocks) for title, blocks in parts.items() if blocks]


def _interval(estimate: Record | None, spec: str = ".3f") -> str:
    if not estimate or estimate["value"] is None:
        return ""
    ends = "" if estimate["low"] is None else f" ({estimate['low']:{spec}} to {estimate['high']:{spec}})"
    return f"{estimate['value']:{spec}}{ends}"


def _p(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else shown(value)


def _table(title: str, rows: list[dict[str, Any]], caption: str) -> Table:
    data = pl.DataFrame(rows, infer_schema_length=None)
    filled = [column.name for column in data if column.cast(pl.String).fill_null("").ne("").any()]
    return Table(title, data[filled], caption)


def _cases(result: Record) -> list[Block]:
    values = " or ".join(result["positive_values"])
    blocks: list[Block] = [
        f"{result['cases']:,} cases: {result['positives']:,} positive ({result['truth']} is {values}) and "
        f"{result['negatives']:,} negative. Intervals are 95% ones.",
        *result["notes"],
    ]
    if result["unused_columns"]:
        blocks.append(f"Columns not used: {', '.join(result['unused_columns'])}.")
    if problems := result["problems"]:
        more = [f"... and {len(problems) - _MOST_PROBLEMS:,} more"] if len(problems) > _MOST_PROBLEMS else []
        blocks.append(Listing("Left out", "\n".join(problems[:_MOST_PROBLEMS] + more)))
    return blocks


def _areas(result: Record) -> list[Block]:
    scores = result["scores"]
    rows = [
        {
            "Score": score["name"],
            "Cases": score["cases"],
            "Binormal area": _interval(score["binormal"]),
            "Empirical area": _interval(score["empirical"]),
        }
        for score in scores
    ]
    remarks = [
        f"{score['name']} has no binormal curve: {score['no_binormal_fit']}. Use its empirical area."
        for score in scores
        if score["no_binormal_fit"]
    ]
    caption = (
        "A higher score is taken as more suspicious. An area well under 0.5 means that it runs the other way."
    )
    return [_table("Area under the ROC curve", rows, caption), *remarks] if rows else []


def _roc_plots(analysis: Analysis) -> list[Plot]:
    """All scores together, then each reader's scores with that reader's findings as points."""
    readings = analysis.readings
    points: dict[str | None, dict[str, tuple[float, float]]] = {}
    for row in analysis.result["findings"]:
        found, cleared = row["sensitivity"]["value"], row["specificity"]["value"]
        if None not in (found, cleared) and (row["state"] == "yes" or found + cleared > 1):
            points.setdefault(row["reader"], {})[_finding(row)] = (1 - cleared, found)

    def plot(title: str, reader: str | None, marks: dict[str, tuple[float, float]]) -> Plot:
        chosen = [score for score in readings.scores if reader is None or score.reader in (reader, None)]
        scores = {score.name: (readings.truth[score.given], score.values[score.given]) for score in chosen}
        fitted = {name: curve.curve() for name, curve in analysis.curves.items() if name in scores}
        caption = "Binormal curves, with the empirical ones faint behind them. " * bool(fitted)
        caption += "Points are single findings; of several states, those commoner in positives." * bool(marks)
        return roc_plot(title, scores, marks, caption.strip(), fitted)

    plots = [plot("ROC curves", None, points.get(None, {}))] if readings.scores or None in points else []
    return plots + [
        plot(f"ROC curves and findings: {who}", who, marks) for who, marks in points.items() if who
    ]


def _comparisons(result: Record) -> list[Block]:
    several = len(result["comparisons"]) > 1
    equivalent = (
        f"Equivalent: Westlake's bound on the size of the difference is under {result['margin']:g}. "
        "TOST tests the same margin by two one-sided tests."
    ) + " Holm's p allows for the number of pairs." * several
    tables: list[Block] = []
    for method, title in ("binormal", "Binormal areas"), ("empirical", "Empirical areas (DeLong)"):
        rows = [
            {
                "Pair": f"{pair['first']} − {pair['second']}",
                "Cases": pair["cases"] if pair["cases"] < result["cases"] else None,
                "Difference": _interval(test),
                "p": _p(test["p_value"]),
                "Holm p": _p(test["holm_p_value"]) if several else "",
                "Westlake": test["westlake"],
                "TOST p": _p(test["tost_p_value"]),
                "Equivalent": "yes" if test["equivalent"] else "not shown",
            }
            for pair in result["comparisons"]
            if (test := pair[method])
        ]
        if rows:
            if any(row["Cases"] for row in rows):
                rows = [row | {"Cases": row["Cases"] or result["cases"]} for row in rows]
            tables.append(_table(title, rows, equivalent if method == "empirical" else ""))
    return tables


def _finding(row: Record) -> str:
    return row["finding"] if row["state"] == "yes" else f"{row['finding']}: {row['state']}"


def _findings(findings: list[Record]) -> list[Block]:
    rows = [
        {
            "Finding": _finding(row),
            "Reader": row["reader"],
            "Cases": row["cases"],
            "Sensitivity": _interval(row["sensitivity"], ".1%"),
            "Specificity": _interval(row["specificity"], ".1%"),
        }
        for row in findings
    ]
    order = {name: place for place, name in enumerate(dict.fromkeys(row["Finding"] for row in rows))}
    rows.sort(key=lambda row: order[row["Finding"]])
    return (
        [_table("Each finding as a test", rows, "Among the cases in which it was recorded.")] if rows else []
    )


def _agreement(kappas: list[Record]) -> list[Block]:
    if not kappas:
        return []
    rows = [
        {
            "Measure": row["measure"],
            "Readers": ", ".join(row["readers"]),
            "Cases": row["cases"],
            "Agreed": f"{row['agreed']:.0%}",
            "Kappa": _interval(row["kappa"], ".2f"),
            "Strength": row["strength"] or "undefined",
            "Method": row["method"],
        }
        for row in kappas
    ]
    caption = (
        "Poor is up to 0.40 and good up to 0.75. Kappa is undefined when all say the same of every case."
    )
    counts = Counter(row["measure"] for row in kappas)
    whole = [row for row in kappas if row["method"] == "Fleiss" or counts[row["measure"]] == 1]
    value, low, high = ([row["kappa"][part] for row in whole] for part in ("value", "low", "high"))
    names = [row["measure"] for row in whole]
    bars = bar_plot("Kappa", names, {"kappa": value}, "Kappa", {"kappa": (low, high)}, format=".2f")
    return [_table("Agreement between readers", rows, caption), *([bars] if whole else [])]
