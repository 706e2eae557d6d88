"""What each patient's earlier panels add to a later one, whatever the order of the rows."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from thyrokit.formats.cells import NO_RESULT
from thyrokit.panels.context import ANY_ASSAY
from thyrokit.panels.intervals import HIGH, SOURCES
from thyrokit.panels.lab import ASSAYS, Lab
from thyrokit.panels.measure import Measured

TESTS = ("tsh", "ft4", "tpo")  # all that history needs of a panel
_DAY = 86_400e6
_LEAST_TSH = 0.1  # below this, a several-fold change is measurement noise


def summary(panels: Measured, lab: Lab) -> pl.DataFrame:
    """The little that must be remembered of each panel."""
    who, tsh, ft4 = panels.who, panels.tests["tsh"], panels.tests["ft4"]
    serum = ~who.blood_spot
    treated = (who["on_levothyroxine"] == 1) | (who["on_liothyronine"] == 1) | (who["on_antithyroid"] == 1)
    stimulated = who["recombinant_tsh"] == 1
    passing = (who["acutely_ill"] == 1) | (who["pregnant"] == 1) | stimulated
    value = np.where(serum & (tsh.flags > 0), tsh.result.value, np.nan)
    marked = (value >= lab.limit("marked_tsh")) & ~tsh.result.below
    suppressed = (value < lab.limit("suppressed_tsh")) | (
        (value == lab.limit("suppressed_tsh")) & tsh.result.below
    )
    by_assay = np.broadcast_to(tsh.by_assay, (len(ASSAYS), len(value)))
    named = panels.sheet.cells("assay")
    return pl.DataFrame(
        {
            "patient": who.column("patient"),
            "time": who.column("collected"),
            "dob": who.column("dob"),
            "tsh": value,
            "comparator": tsh.result.comparator,
            "flags": tsh.flags,
            "by_assay": np.ascontiguousarray(by_assay.T).view(np.uint32).ravel(),
            "side": (tsh.flags + 8 * treated + 16 * passing).astype(np.uint8),
            "marked": marked | suppressed,
            "stimulated": stimulated,
            "tpo": ~np.isnan(panels.value("tpo")) | ~np.isnan(who["tpo_positive"]),
            "ft4": np.where(serum & (ft4.flags > 0), ft4.result.value, np.nan),
            "ft4_exact": ft4.result.comparator == 0,
            "ft4_high": ft4.flags == HIGH,
            "assay": who.assay.astype(np.int8),
            "named": who.column("assay") if named is None else named,
            # The upper limit tells assays apart where nothing else does, and a unitless value from one in SI.
            "limit": np.where(ft4.source > SOURCES.index("default"), ft4.high, np.nan),
            "sent": ft4.source == SOURCES.index("report"),
        },
        nan_to_null=True,
    )


def earlier_panels(summaries: Iterable[pl.DataFrame], lab: Lab) -> pl.DataFrame:
    """A row for each row of the summaries, holding only what came before it."""
    panels = pl.concat(summaries).with_row_index("row")
    anonymous = pl.col("patient").str.contains(f"(?i)^(?:{NO_RESULT.pattern}|anon(?:ymous)?|0+)$")
    known = (
        panels.filter(pl.col("time").is_not_null() & ~anonymous)
        .with_columns(pl.col("patient").rank("dense"))
        .filter(pl.col("patient").is_duplicated())
        .sort("patient", "time", "tsh", "by_assay", "side", "ft4", "limit")
    )
    longest = lab.limit("history_days")
    with_tsh = known.filter(pl.col("tsh").is_not_null())
    gap = _days(pl.col("time").diff()) > longest

    def days_in_run(*same: str) -> pl.Expr:
        changed = [pl.col(name).ne_missing(pl.col(name).shift()) for name in ("patient", *same)]
        begins = pl.any_horizontal(*changed, gap, pl.col("dob") != pl.col("dob").shift())
        return _days(pl.col("time") - pl.when(begins).then("time").forward_fill())

    runs = with_tsh.select(
        "row", days_on_same_side=days_in_run("side"), days_in_same_band=days_in_run("side", "marked")
    )
    tsh = _latest(
        known, with_tsh, "tsh", ["comparator", "flags", "by_assay", "marked", "stimulated"], longest
    )
    with_ft4 = known.filter(pl.col("ft4").is_not_null())
    ft4 = _latest(
        with_ft4, with_ft4, "ft4", ["ft4_exact", "ft4_high", "assay", "named", "limit", "sent"], longest
    )
    with_tpo = known.filter("tpo")
    tpo = _latest(known.with_columns(tpo=True), with_tpo, "tpo", [], float("inf"))

    def same(name: str) -> pl.Expr:
        return pl.col(name) == pl.col(f"earlier_{name}")

    same_limit = (pl.col("limit") / pl.col("earlier_limit") - 1).abs() < 0.01
    one_assay = (
        pl.when((pl.col("assay") != ANY_ASSAY) | (pl.col("earlier_assay") != ANY_ASSAY))
        .then(same("assay") & ~(pl.col("sent") & pl.col("earlier_sent") & ~same_limit))
        .otherwise(same("named").fill_null(True) & pl.coalesce(same_limit, same("named")))
        .fill_null(False)
    )
    exact = pl.col("ft4_exact") & pl.col("earlier_ft4_exact")
    now, before = pl.col("tsh"), pl.col("earlier_tsh")
    change = now.clip(_LEAST_TSH) / before.clip(_LEAST_TSH)
    off_scale = (pl.col("comparator") >= 3) & (change < 1) | (pl.col("earlier_comparator") >= 3) & (
        change > 1
    )
    parts = [
        runs,
        tsh.select(
            "row",
            "days_since_tsh",
            *(
                f"earlier_{name}"
                for name in ("tsh", "comparator", "flags", "by_assay", "marked", "stimulated")
            ),
            earlier_collected="earlier_time",
            tsh_change=pl.when(~off_scale).then(change),
        ),
        ft4.select(
            "row",
            "days_since_ft4",
            earlier_t4_high="earlier_ft4_high",
            earlier_ft4=pl.when(one_assay).then("earlier_ft4"),
            ft4_change=pl.when(one_assay & exact).then(pl.col("ft4") / pl.col("earlier_ft4")),
            ft4_not_comparable=~one_assay,
        ),
        tpo.select("row", "earlier_tpo"),
    ]
    found = panels.select("row")
    for part in parts:
        found = found.join(part, on="row", how="left", maintain_order="left")
    return found.drop("row")


def _days(span: pl.Expr) -> pl.Expr:
    return span.cast(pl.Int64) / _DAY


def _latest(
    panels: pl.DataFrame, having: pl.DataFrame, test: str, others: list[str], longest: float
) -> pl.DataFrame:
    """The panels that follow one `having` this test, with its columns named earlier_*."""
    taken = having.select("patient", pl.col("time", "dob", test, *others).name.prefix("earlier_"))
    # A panel that lacks the test may take it from another of the same moment; no panel is its own past.
    latest = pl.col("time") - pl.duration(microseconds=pl.col(test).is_not_null().cast(pl.Int64))
    days = _days(pl.col("time") - pl.col("earlier_time")).alias(f"days_since_{test}")
    return (
        panels.with_columns(latest=latest)
        .sort("patient", "latest")
        .join_asof(taken, left_on="latest", right_on="earlier_time", by="patient", check_sortedness=False)
        .with_columns(days)
        .filter(days <= longest, (pl.col("dob").dt.date() == pl.col("earlier_dob").dt.date()).fill_null(True))
    )
