"""The one pivot: rows of the long table to a row for each panel, under the names of a wide table."""

import polars as pl

from thyrokit.formats.table import FAULT
from thyrokit.panels.analytes import analytes
from thyrokit.panels.messages.grouping import grouped
from thyrokit.panels.messages.long_tables import CARRIED
from thyrokit.panels.messages.text import adding, is_used, joined
from thyrokit.panels.messages.versions import settled
from thyrokit.panels.reading.columns import all_fields, yes_no_fields
from thyrokit.panels.reading.notes import read_notes

PLACE, PROBLEM, WORDS = "__place", "__problem", "__words"
# What a reply needs to know of each panel. `anchors` are the OBX segments that its comment goes under.
ORIGINS = ("identifier", "authority", "subject", "zone", "anchors")

_FIRST = ("patient", "sex", "dob", "age", "gestation_weeks", "identifier", "authority", "subject", "zone")
_LASTING = (
    "pregnant",
    "thyroid_cancer",
    "pituitary_disease",
    "thyroid_surgery",
    "goitre",
)  # from a problem list
_SHOWN = ["preliminary", "corrected", "unknown"]
_MOST_PLACES = 12


def pivot(rows: pl.DataFrame) -> pl.DataFrame:
    """Some patients' panels, each with `panel`, the number of its first row. Empty columns are left out."""
    rows = settled(grouped(rows))
    firsts = {name: pl.col(name).drop_nulls().first() for name in _FIRST if is_used(rows, name)}
    panels = rows.group_by("panel").agg(
        id=pl.coalesce("sample", "order").drop_nulls().first(),
        collected=pl.col("time").min(),
        specimen=pl.when(pl.col("blood_spot").first()).then(pl.lit("blood_spot")),
        **firsts,
    )
    parts = [*_results(rows), _places(rows), _anchors(rows)]
    parts += [
        joined(rows, name, "\n")
        for name in ("notes", "fault", "medicines", "undated_medicines", "conditions", "comment")
        if is_used(rows, name)
    ]
    # Where a panel's rows disagree, as in "yes;no", reading the cell will say so.
    fields = set(all_fields())
    others = [name for name in rows.columns if name.startswith(CARRIED) or name in fields]
    parts += [
        joined(rows, name, ";") for name in others if name not in (*_FIRST, "notes") and is_used(rows, name)
    ]
    if is_used(rows := _with_unsure_owner(rows), "problem"):
        parts.append(joined(rows, "problem", "\n"))
    for part in parts:
        if part.height == panels.height == 1:
            panels = panels.hstack([column for column in part.get_columns() if column.name != "panel"])
        elif part.height:
            panels = panels.join(part, on="panel", how="left")
    panels = _with_context(panels)
    names = {"fault": FAULT, "problem": PROBLEM}
    return pl.DataFrame(
        [
            column.str.replace_all("\n", " ").alias(names[column.name]) if column.name in names else column
            for column in panels.get_columns()
            if column.count()
        ]
    )


def _results(rows: pl.DataFrame) -> list[pl.DataFrame]:
    status, value = pl.col("status").replace("pending", "preliminary"), pl.col("value")
    chosen = rows.lazy().filter("chosen").select(
        "panel",
        "analyte",
        value=pl.coalesce("value", "absent"),
        unit=pl.when(value.is_not_null()).then("unit"),
        range=pl.when(value.is_not_null()).then("interval"),
        flag=pl.when(value.is_not_null()).then("flag"),
        status=pl.when(value.is_not_null() & status.is_in(_SHOWN)).then(status),
    ).collect()  # fmt: skip
    return [
        pl.DataFrame(
            [
                column.alias({"panel": "panel", "value": test}.get(column.name, f"{test}_{column.name}"))
                for column in part.get_columns()
                if column.count()
            ]
        )
        for (test,), part in chosen.partition_by("analyte", as_dict=True, include_key=False).items()
        if test in analytes()
    ]


def _places(rows: pl.DataFrame) -> pl.DataFrame:
    """Such as "a.hl7, message 3" or "b.csv, rows 4, 5"."""
    row = pl.when(pl.col("message") == 0, pl.col("position") > 0).then(pl.col("position").cast(pl.String))
    places = rows.lazy().select("panel", "place", row=row).group_by("panel", "place", maintain_order=True)
    numbers, count = pl.col("row").list.join(", "), pl.col("count")
    word = pl.when(count == 1).then(pl.lit(", row ")).when(count > 1).then(pl.lit(", rows "))
    more = pl.when(count > _MOST_PLACES).then(pl.lit(" and others"))
    found = places.agg(pl.col("row").head(_MOST_PLACES), count=pl.col("row").count()).collect()
    found = found.select("panel", pl.concat_str("place", word, numbers, more, ignore_nulls=True).alias(PLACE))
    if found.height == 1 or found["panel"].n_unique() == found.height:
        return found
    # "a.json, entry 3; entry 4": what two places have in common is said once.
    found = found.sort("panel", maintain_order=True).with_columns(
        pl.col(PLACE).str.extract_groups(r"(?s)^(?<whole>.*), (?<part>[a-z ]+ \d+)$").struct.unnest()
    )
    again = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in ("panel", "whole"))
    found = found.select("panel", pl.when(again).then("part").otherwise(PLACE).alias(PLACE))
    return (
        found.group_by("panel")
        .agg(pl.col(PLACE).head(_MOST_PLACES))
        .with_columns(pl.col(PLACE).list.join("; "))
    )


def _anchors(rows: pl.DataFrame) -> pl.DataFrame:
    """The panel's last OBX in each HL7 message, unless that message shows a value that is out of date."""
    sent = rows.lazy().filter(pl.col("message") > 0, pl.col("position") > 0)
    last = sent.group_by("panel", "source", "message").agg(pl.col("position").max(), pl.col("replaced").any())
    return (
        last.filter(~pl.col("replaced"))
        .group_by("panel")
        .agg(anchors=pl.struct("source", "message", "position"))
        .collect()
    )


def _with_unsure_owner(rows: pl.DataFrame) -> pl.DataFrame:
    if not rows["patient"].has_nulls():
        return rows
    nameless = pl.all_horizontal(pl.col("patient", "sample", "order").is_null()) & (pl.col("message") == 0)
    sentence = pl.lit(
        "No column names a patient or a sample, so these results were taken to be one person's."
    )
    return rows.with_columns(problem=adding("problem", nameless & (pl.len().over("panel") > 1), sentence))


def _with_context(panels: pl.DataFrame) -> pl.DataFrame:
    """Turn medicines and conditions into yes-or-no columns, and remark on what is only hinted at."""
    if not {"medicines", "conditions", "undated_medicines", "comment"} & set(panels.columns):
        return panels
    fields = [name for name in yes_no_fields() if name.startswith("on_") or name == "recombinant_tsh"]
    panels = panels.with_columns(
        pl.lit(None, pl.String).alias(name)
        for name in ("problem", WORDS, "notes", "weeks_on_dose", *fields, *_LASTING)
        if name not in panels.columns
    )
    for column, names in (("medicines", fields), ("conditions", _LASTING)):
        if column in panels.columns:
            said = _said(panels, column, names)
            panels = panels.with_columns(
                *(pl.col(name).fill_null(pl.when(said[name]).then(pl.lit("yes"))) for name in names),
                pl.col("weeks_on_dose").fill_null(said["weeks_on_dose"].round(1).cast(pl.String)),
                adding(WORDS, pl.lit(said["words"]).is_not_null(), pl.lit(said["words"]))
                .str.replace_all("\n", "; ")
                .alias(WORDS),
            )
    hints = {
        "undated_medicines": "Not used, since it may not have been in force on the day of the sample: ",
        "comment": "Context is not taken from a comment on a result, which reads: ",
    }
    for column, opening in hints.items():
        if column in panels.columns:
            names = [*fields, "pregnant"]
            said, noted = _said(panels, column, names), read_notes(panels["notes"])
            news = pl.any_horizontal(
                pl.lit(said[name] & noted[name].is_null()) & pl.col(name).is_null() for name in names
            )
            panels = panels.with_columns(
                problem=adding("problem", news, pl.lit(opening + said["words"] + "."))
            )
    return panels.drop("medicines", "conditions", *hints, strict=False)


def _said(panels: pl.DataFrame, column: str, names: list[str] | tuple[str, ...]) -> pl.DataFrame:
    """What the lines of a list affirm. Each is read alone, so that none can qualify another."""
    lines = panels.select(pl.col(column).str.split("\n")).with_row_index().explode(column)
    found = read_notes(lines[column]).with_columns(lines["index"])
    words = pl.col("words").filter(pl.any_horizontal(names)).str.join("; ")
    said = (
        found.group_by("index").agg(pl.col(names).any(), pl.col("weeks_on_dose").min(), words).sort("index")
    )
    return said.with_columns(words=pl.when(pl.col("words") != "").then("words"))
