"""Assemble the output records from the measurements and the decisions.

A record's parts are named by their path, such as `results.tsh.flag`. Flat formats write those columns as they
are, and `nested` turns them into structs and lists.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
import polars as pl

from thyrokit.panels.decide import Decision
from thyrokit.panels.intervals import FLAGS, SOURCES, Judged
from thyrokit.panels.opinion import Opinions
from thyrokit.panels.results import COMPARATORS

_LISTS = (
    "context", "alternatives", "review_reasons", "next_steps", "assumptions", "rules", "sources", "opinion.reasons",
)  # fmt: skip


def coded(name: str, texts: Sequence[str | None], places: np.ndarray) -> pl.Series:
    """`texts[place]` for each place."""
    if len(places) <= 8:  # quicker than a gather
        return pl.Series(name, [texts[place] for place in places.tolist()], pl.String)
    return pl.Series(name, texts, pl.String).gather(places.astype(np.uint32, copy=False))


def number(name: str, values: np.ndarray, decimals: int) -> pl.Series:
    return pl.Series(name, values.round(decimals), nan_to_null=True)


def result_columns(judged: Judged, with_status: bool) -> list[pl.Series]:
    result, path = judged.result, f"results.{judged.result.test.name}."
    columns = [
        number(path + "value", result.value, 6),
        coded(path + "comparator", COMPARATORS, result.comparator * ~np.isnan(result.value)),
        coded(path + "unit", (result.test.unit, None), np.isnan(result.factor + result.value)),
        number(path + "low", np.where(judged.flags, judged.low, np.nan), 4),
        number(path + "high", np.where(judged.flags, judged.high, np.nan), 4),
        coded(path + "flag", FLAGS, judged.flags),
        coded(path + "interval_source", SOURCES, judged.source),
    ]
    if with_status:
        status = np.where(judged.flags, np.where(result.not_final, 3, 1 + result.corrected), 0)
        columns.append(coded(path + "status", (None, "final", "corrected", "preliminary"), status))
    return columns


def decision_columns(decisions: list[Decision], places: np.ndarray) -> dict[str, pl.Series]:
    columns = zip(*decisions, strict=True) if decisions else [()] * len(Decision._fields)
    found = {name: coded(name, texts, places) for name, texts in zip(Decision._fields, columns, strict=True)}
    return found | {"review": found["review_reasons"].is_not_null().alias("review")}


def comment_column(before: pl.Series, after: pl.Series, history: pl.DataFrame | None) -> pl.Series:
    """The comment, with the earlier TSH and its date in their place."""
    if history is None or not after.count():
        return before
    rows = after.is_not_null().arg_true()
    sign = pl.lit(pl.Series([sign or "" for sign in COMPARATORS])).gather(pl.col("earlier_comparator"))
    value = pl.col("earlier_tsh").round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
    day = pl.col("earlier_collected").dt.to_string("%-d %b %Y")
    text = pl.concat_str(before.gather(rows), sign, value, pl.lit(" mIU/L on "), day, after.gather(rows))
    used = history.select("earlier_comparator", "earlier_tsh", "earlier_collected")[rows]
    return before.scatter(rows, used.select(text).to_series())


def history_columns(history: pl.DataFrame, real_tsh_change: float, real_ft4_change: float) -> list[pl.Series]:
    def trend(test: str, real: float) -> pl.Series:
        change = history[f"{test}_change"].to_numpy()
        places = np.where(np.isnan(change), 3, (change >= real) * 1 + (change * real > 1))
        return coded(f"history.{test}_trend", ("falling", "steady", "rising", None), places)

    return [
        history["earlier_collected"].alias("history.earlier_collected"),
        *(number(f"history.{name}", history[name].to_numpy(), 6) for name in ("earlier_tsh", "earlier_ft4")),
        trend("tsh", real_tsh_change),
        trend("ft4", real_ft4_change),
    ]


def opinion_columns(opinions: Opinions, likeliest: np.ndarray, withheld: pl.Series) -> Iterator[pl.Series]:
    given = withheld.is_null().to_numpy()
    yield coded("opinion.label", (*opinions.classes, None), np.where(given, likeliest, len(opinions.classes)))
    shown = np.where(given, 1.0, np.nan)
    for name, probability in zip(opinions.classes, opinions.probabilities.T, strict=True):
        yield number(f"opinion.probabilities.{name}", probability * shown, 4)
    yield withheld.alias("opinion.withheld")
    if opinions.reasons is not None:
        reasons = zip(opinions.reasons, given, strict=True)
        yield pl.Series(
            "opinion.reasons", [";".join(r) if r and ok else None for r, ok in reasons], pl.String
        )


def nested(flat: pl.DataFrame) -> pl.DataFrame:
    return flat.select(_nesting(tuple(flat.columns)))


@lru_cache(maxsize=64)
def _nesting(paths: tuple[str, ...], depth: int = 0) -> list[pl.Expr]:
    parts = []
    for name, group in groupby(paths, key=lambda path: path.split(".")[depth]):
        inner = tuple(group)
        if inner[0] in _LISTS and inner[0].count(".") == depth:
            part = pl.col(inner[0]).str.split(";").fill_null(pl.lit([], pl.List(pl.String)))
        elif inner[0].count(".") == depth:
            part = pl.col(inner[0])
        else:
            part = pl.struct(_nesting(inner, depth + 1))
            if depth:  # a result that was not measured, or probabilities that were withheld
                telling = [path for path in inner if path.endswith((".value", ".flag"))] or inner[:1]
                part = pl.when(pl.any_horizontal(pl.col(telling).is_not_null())).then(part)
        parts.append(part.alias(name))
    return parts
