"""Assemble the output records from the measurements and the decisions."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from thyrokit.panels.columns import yes_no_fields
from thyrokit.panels.facts import Facts
from thyrokit.panels.intervals import FLAGS, SOURCES, Judged
from thyrokit.panels.opinion import Opinions
from thyrokit.panels.results import COMPARATORS


def coded(name: str, texts: Sequence[str | None], places: np.ndarray) -> pl.Series:
    return pl.Series(name, texts, pl.String).gather(places)


def number(name: str, values: np.ndarray, decimals: int) -> pl.Series:
    return pl.Series(name, np.round(values, decimals), nan_to_null=True)


def struct(name: str, fields: Sequence[pl.Series], present: np.ndarray | None = None) -> pl.Series:
    whole = pl.DataFrame(fields).to_struct(name)
    if present is None or present.all():
        return whole
    return whole.gather(
        pl.Series(np.where(present, np.arange(len(whole)), np.nan), nan_to_null=True).cast(pl.UInt32)
    )


def as_list(joined: pl.Series, flat: bool) -> pl.Series:
    """Items joined by ";" as a list; they stay joined for a flat format."""
    if flat:
        return joined
    return pl.Series(joined.name, [text.split(";") if text else [] for text in joined], pl.List(pl.String))


def result_column(judged: Judged) -> pl.Series:
    result = judged.result
    fields = [
        number("value", result.value, 6),
        coded("comparator", COMPARATORS, result.comparator),
        coded("unit", (result.test.unit, None), np.isnan(result.factor + result.value).view(np.uint8)),
        number("low", judged.low, 6),
        number("high", judged.high, 6),
        coded("flag", FLAGS, judged.flags),
        coded("interval_source", SOURCES, judged.source),
    ]
    return struct(result.test.name, fields, ~np.isnan(result.value) | (judged.flags > 0))


def context_column(facts: Facts) -> pl.Series:
    """The yes-or-no fields that are yes, joined by ";"."""
    names = [name for name in yes_no_fields() if facts[name].any()]
    rows = (
        zip(*(facts[name].tolist() for name in names), strict=True)
        if names
        else [()] * len(facts["readings"])
    )
    joined = [";".join(name for name, yes in zip(names, row, strict=True) if yes) or None for row in rows]
    return pl.Series("context", joined, pl.String)


def comment_column(before: pl.Series, after: pl.Series, history: pl.DataFrame | None) -> pl.Series:
    """The comment, with the earlier TSH and its date in their place."""
    if history is None or not after.count():
        return before
    rows = after.is_not_null().arg_true()
    sign = pl.col("earlier_comparator").replace_strict(
        range(len(COMPARATORS)), [c or "" for c in COMPARATORS]
    )
    value = pl.col("earlier_tsh").round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
    day = pl.col("earlier_collected").dt.to_string("%-d %b %Y")
    text = pl.concat_str(before.gather(rows), sign, value, pl.lit(" mIU/L on "), day, after.gather(rows))
    used = history.select("earlier_comparator", "earlier_tsh", "earlier_collected")[rows]
    return before.scatter(rows, used.select(text).to_series())


def history_column(history: pl.DataFrame, real_change: float) -> pl.Series:
    def trend(change: str, real: float) -> pl.Expr:
        places = (pl.col(change) >= real).cast(pl.Int8) + (pl.col(change) * real > 1).cast(pl.Int8)
        return pl.lit(pl.Series(["falling", "steady", "rising"])).gather(places)

    return history.select(
        "earlier_collected",
        pl.col("earlier_tsh", "earlier_ft4").round(6),
        tsh_trend=trend("tsh_change", real_change),
        ft4_trend=trend("ft4_change", real_change**0.5),
    ).to_struct("history")


def opinion_column(opinions: Opinions, likeliest: np.ndarray, withheld: pl.Series, flat: bool) -> pl.Series:
    given = withheld.is_null().to_numpy()
    probabilities = np.ascontiguousarray(opinions.probabilities.T, dtype=np.float64)
    fields = [
        coded("label", (*opinions.classes, None), np.where(given, likeliest, len(opinions.classes))),
        struct(
            "probabilities",
            list(map(number, opinions.classes, probabilities, [4] * len(probabilities))),
            given,
        ),
        withheld,
    ]
    if opinions.reasons is not None:
        joined = [
            ";".join(reasons) or None if shown else None
            for reasons, shown in zip(opinions.reasons, given, strict=True)
        ]
        fields.append(as_list(pl.Series("reasons", joined, pl.String), flat))
    return struct("opinion", fields)
