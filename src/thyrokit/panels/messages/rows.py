"""Each row of the long table by itself: which test it is, whether it is wanted, and what its value is."""

from collections import Counter
from typing import Any

import polars as pl

from thyrokit.formats.cells import by_distinct
from thyrokit.formats.long import SCHEMA
from thyrokit.panels.messages.long_tables import without_blanks
from thyrokit.panels.messages.matching import Match, Matcher
from thyrokit.panels.messages.text import adding, is_used, label
from thyrokit.panels.shipped import shipped

SIGNATURE = "Interpretation by thyrokit"  # begins a reply, which is never read back as a comment

_MATCH = {name: pl.Boolean if name == "blood_spot" else pl.String for name in Match._fields}
_OPTIONAL: dict[str, Any] = {
    **SCHEMA,
    "analyte": pl.String,
    "context": pl.String,
    "day": pl.String,
    "row_fault": pl.String,
    "absent": pl.String,  # the word for why there is no value
}
_NOT_WANTED = r"(?i)not (?:indicated|required|needed|requested|added)|reflex|duplicate"
_IDENTIFIERS = ("patient", "sample", "order")  # "NULL" and "unknown" are nobody's number
_LIMIT = (
    r"(?i)^\s*((?:[<>]=?|[≤≥]|less than|greater than)\s*\d*\.?\d+\s*(?:[a-zµμ\[\]]+/[a-z]+)?)"
    r"\*?\.?\s*(?:$|\n|\.\s)"  # and then no more words: "<1 mL received" is no result
)


def completed(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with every column of the long table; empty ones are left out in storage."""
    present = dict(zip(rows.columns, rows.get_columns(), strict=True))
    empty = pl.Series(dtype=pl.String).clear(rows.height)
    for name, kind in _OPTIONAL.items():
        column = present[name] if name in present else present.setdefault(name, empty.alias(name))
        if kind == pl.UInt32 and (column.null_count() or column.is_empty()):
            present[name] = column.cast(kind).fill_null(0)
    return pl.DataFrame(list(present.values()))


def prepared(
    rows: pl.DataFrame, matcher: Matcher, tally: Counter[tuple[str, str]], has_patients: bool
) -> pl.DataFrame:
    """The rows that bear on a panel. `tally` counts the others, and withdrawn results, by (what, name)."""
    rows = completed(rows).drop("analyte", "context")
    test = (rows["code"].fill_null("") + "\r" + rows["name"].fill_null("")).alias("test")
    matches = by_distinct(test, lambda text: matcher.match(*(t or None for t in text.split("\r", 1))), _MATCH)
    written, cells = rows["value"], [without_blanks(rows[name]) for name in ("value", *_IDENTIFIERS)]
    rows = rows.with_columns(test, *matches, *cells, written.alias("absent"))

    value, withdrawn = pl.col("value"), pl.col("status").eq_missing("withdrawn")
    untested = pl.col("test") == "\r"
    unread = (
        pl.col("unread").is_not_null()
        & value.str.contains(r"^[^A-Za-z]{0,3}\d").fill_null(False)
        & ~withdrawn
    )
    nameless = pl.when(untested & value.is_not_null()).then(pl.lit("A result names no test."))
    rows = rows.with_columns(
        fault=pl.coalesce("fault", pl.when(value.is_not_null() & ~withdrawn).then("test_fault"), nameless),
        unread=pl.when(unread).then("unread"),
        cancels_order=untested & withdrawn & pl.col("order").is_not_null() & pl.col("fault").is_null(),
    )
    kept = rows.filter(
        pl.col("cancels_order")
        | pl.any_horizontal(pl.col("analyte", "context", "unread", "fault").is_not_null())
    )
    tally["other", ""] += rows.height - kept.height
    if (gone := kept["status"] == "withdrawn").any():
        tally["withdrawn", ""] += kept["analyte"].filter(gone).count()

    rows = kept.with_columns(
        fault=adding("fault", pl.col("row_fault").is_not_null(), pl.col("row_fault")),
        problem=adding(
            "problem", pl.col("test_problem").is_not_null() & value.is_not_null(), pl.col("test_problem")
        ),
        unit=pl.coalesce("unit", "named_unit"),
        day=pl.coalesce("day", pl.col("time").str.head(10)),
        # "To follow", in any language.
        value=pl.when(pl.col("status").ne_missing("pending") | value.str.contains("[0-9]")).then(value),
        # In a table that names its patients, a row that names nobody could be anybody's.
        alone=(pl.all_horizontal(pl.col(_IDENTIFIERS).is_null()) & has_patients)
        | (untested & (pl.col("message") > 0) & pl.col("fault").is_not_null()),
    )
    if is_used(rows, "unread"):
        tally.update({("unread", name): n for name, n in rows["unread"].drop_nulls().value_counts().rows()})
        sentence = pl.format(
            "'{}' looks like a thyroid test but is not known, so its result ({}) was not read.",
            "unread",
            value,
        )
        rows = rows.with_columns(problem=adding("problem", pl.col("unread").is_not_null(), sentence))
    rows = _with_absences(_with_specimen(_with_limits_in_comments(rows)))
    done = {
        "test",
        "code",
        "name",
        "specimen",
        "named_unit",
        "unread",
        "test_fault",
        "test_problem",
        "row_fault",
    }
    return pl.DataFrame(
        [c for c in rows.get_columns() if c.name not in done and (c.name not in _OPTIONAL or c.count())]
    )


def _with_absences(rows: pl.DataFrame) -> pl.DataFrame:
    """Say why a value is missing in the words of a wide table, which holds a report that awaits one."""
    if not rows["value"].has_nulls():
        return rows.with_columns(absent=pl.lit(None, pl.String))
    why = (
        pl.when(pl.col("value").is_not_null()).then(None)
        .when(pl.col("status").is_in(["pending", "preliminary"])).then(pl.lit("pending"))
        .when(pl.col("comment").str.contains(r"\w") & ~pl.col("comment").str.contains(_NOT_WANTED))
        .then(pl.lit("see comment"))
        .when(~pl.col("absent").str.contains(r"(?i)^(?:[\W_]*|nan|null|none)$")).then("absent")
    )  # fmt: skip
    return rows.with_columns(absent=why)


def _with_limits_in_comments(rows: pl.DataFrame) -> pl.DataFrame:
    """Some systems leave a censored value empty and write "<0.01" or "LESS THAN 15." in its comment."""
    if not is_used(rows, "comment"):
        return rows
    comment = pl.col("comment").str.replace(f"(?s){SIGNATURE}.*", "")
    limit = (
        comment.str.extract(_LIMIT)
        .str.replace(r"(?i)less than\s*", "<")
        .str.replace(r"(?i)greater than\s*", ">")
    )
    rows = rows.with_columns(
        comment=comment, value=pl.coalesce("value", pl.when(pl.col("fault").is_null()).then(limit))
    )
    unread = (
        pl.col("value").is_null()
        & pl.col("comment").str.contains("[0-9]")
        & pl.col("status").ne_missing("withdrawn")
    )
    sentence = pl.format(
        "{} has no value, and its comment was not read as one: '{}'.",
        label(),
        pl.col("comment").str.head(200).str.replace_all("\n", " "),
    )
    return rows.with_columns(problem=adding("problem", unread & pl.col("analyte").is_not_null(), sentence))


def _with_specimen(rows: pl.DataFrame) -> pl.DataFrame:
    kinds = shipped("long")["specimens"]
    # A column headed "specimen" holds the kind in some exports and the number in others.
    kind = pl.coalesce(
        "specimen", pl.when(pl.col("message") == 0, ~pl.col("sample").str.contains("[0-9]")).then("sample")
    )
    if not (is_used(rows, "specimen") or is_used(rows, "sample")) or rows.select(kind.is_null().all()).item():
        return rows
    other = (
        kind.str.to_lowercase().str.contains(kinds["not_serum"]).fill_null(False)
        & pl.col("analyte").is_not_null()
    )
    sentence = pl.format(
        "{} was measured in '{}', where serum rules do not apply, so it was not read.",
        label(),
        kind.str.replace_all("\n", " "),
    )
    return rows.with_columns(
        blood_spot=pl.col("blood_spot")
        | kind.str.to_lowercase().str.contains(kinds["blood_spot"]).fill_null(False),
        problem=adding("problem", other, sentence),
        analyte=pl.when(~other).then("analyte"),
    )
