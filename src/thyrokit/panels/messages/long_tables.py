"""A laboratory's export with one result to a row, read into the long table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from thyrokit.formats.cells import FEW, by_distinct, is_blank
from thyrokit.formats.dates import Order
from thyrokit.formats.table import FAULT, ROW, Table
from thyrokit.panels.analytes import IGNORE, analytes, local_meaning, squashed
from thyrokit.panels.messages.text import adding
from thyrokit.panels.reading.columns import Layout, field_by_name, recognise
from thyrokit.panels.reading.status import read_status
from thyrokit.panels.shipped import shipped

LONG_FIELDS = tuple(shipped("long")["columns"])
CARRIED = "carried:"  # before the heading of a column that goes into the panel as it is
_DOUBTFUL_MARK = r"[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,250: only the whole column can say what it is
_NOT_UNDERSTOOD = 'looks clinical but was not understood: use --map "{0}=FIELD" or "{0}=ignore".'


@cache
def _headings() -> dict[str, tuple[str, int]]:
    """Each spelling's field, and its rank among that field's spellings."""
    parts = shipped("columns")["parts"]
    return {
        squashed(spelling): (field, rank)
        for field, spellings in shipped("long")["columns"].items()
        for rank, spelling in enumerate(
            [*spellings, *parts.get(field, ()), field]
            if field in ("test", "time")
            else [field, *spellings, *parts.get(field, ())]
        )
    }


def long_header(header: str) -> bool:
    return squashed(header) in _headings()


@dataclass
class LongLayout:
    fields: dict[str, str]  # a field of LONG_FIELDS -> its heading
    codes: list[str]
    about: Layout  # the columns that a wide table may have too

    def describe(self, name: str) -> list[str]:
        meanings = {header: field for field, header in self.fields.items()} | dict.fromkeys(
            self.codes, "code"
        )
        meanings |= self.about.meanings()
        listed = ", ".join(h if h == field else f"{h} as {field}" for h, field in meanings.items())
        carried = f" Only carried through: {', '.join(self.about.carried)}." if self.about.carried else ""
        return [
            f"{name} has one result to a row. Columns read: {listed}.{carried}",
            *(f"Warning: column {h!r} {_NOT_UNDERSTOOD.format(h)}" for h in self.about.doubtful),
        ]


def _long_fields(headers: Sequence[str], local: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    best: dict[str, tuple[int, str]] = {}
    codes = []
    for header in headers:
        meaning = local_meaning(header, local)
        field, rank = (meaning, -1) if meaning else _headings().get(squashed(header), ("", 0))
        if field == "code":
            codes.append(header)
        elif field in LONG_FIELDS and rank < best.get(field, (999, ""))[0]:
            best[field] = (rank, header)
    return {field: header for field, (_, header) in best.items()}, codes


def is_long(table: Table, columns: Mapping[str, str] | None = None) -> bool:
    """Whether the table names its tests in a column, instead of having a column for each."""
    local = columns or {}
    fields, codes = _long_fields(table.columns, local)
    if not (("test" in fields or codes) and {"value", "number"} & fields.keys()):
        return False
    others = [header for header in table.columns if local_meaning(header, local) not in LONG_FIELDS]
    return not any(field_by_name(header, local) in analytes() for header in others)


def long_layout(headers: Sequence[str], local: Mapping[str, str]) -> LongLayout:
    fields, codes = _long_fields(headers, local)
    rest = [header for header in headers if header not in (*fields.values(), *codes)]
    spare = [header for header in rest if local_meaning(header, local) in LONG_FIELDS]
    about = recognise([header for header in rest if header not in spare], local)
    about.carried += spare
    if "id" in about.fields:
        # Beside a patient, a bare "id" may number the rows; as an order it cannot split a sample.
        header = about.fields.pop("id").header
        field = (
            "order"
            if "patient" in about.fields and squashed(header) in ("id", "recordid", "caseid")
            else "sample"
        )
        if fields.setdefault(field, header) != header:
            about.carried.append(header)
    if "collected" in about.fields:
        fields["collected"] = about.fields.pop("collected").header
    else:  # any date is better than none, which would put different days together
        dated = [
            h
            for h in about.carried
            if re.search("date|time|effective", h.lower()) and not re.search("birth|updated", h.lower())
        ]
        dated = [header for header in dated if local_meaning(header, local) != IGNORE]
        if header := fields.pop("time", "") or fields.pop("issued", "") or next(iter(dated), ""):
            fields["collected"] = header
            about.carried = [other for other in about.carried if other != header]
    about.doubtful = [
        header for header in about.doubtful if header in about.carried and not long_header(header)
    ]
    return LongLayout(fields, codes, about)


def long_rows(table: Table, layout: LongLayout, source: int, order: Order) -> Iterator[pl.DataFrame]:
    """Batches with the columns of the long table that this one fills, and its other columns."""
    fields, about = layout.fields, layout.about
    for batch in table.batches():
        sound = pl.col(FAULT).is_null()
        cells: dict[str, pl.Expr] = {
            name: pl.col(fields[name])
            for name in ("sample", "order", "authority", "unit", "flag", "comment")
            if name in fields
        }
        for field, column in about.fields.items():
            cell = pl.col(column.header)
            if column.unit and field == "age":
                cell = pl.when(cell.str.contains(r"^[\d.,]+$")).then(cell + f" {column.unit}").otherwise(cell)
            name = CARRIED + column.header if column.unit and field != "age" else field
            cells[name] = cell if field == "patient" else pl.when(sound).then(cell)
        cells |= {CARRIED + header: pl.col(header) for header in about.carried}
        for name, headers in (
            ("notes", about.notes),
            ("code", layout.codes),
            ("name", [fields["test"]] if "test" in fields else []),
        ):
            if headers:
                text = pl.concat_str(
                    [pl.col(header) for header in headers], separator="\n", ignore_nulls=True
                )
                cells[name] = pl.when(text != "").then(text)
        rows = batch.select(
            source=pl.lit(source, pl.UInt32),
            position=pl.col(ROW).cast(pl.UInt32),
            place=pl.lit(table.name),
            fault=pl.format("Row {} {}.", ROW, pl.col(FAULT).str.strip_suffix(".")),
            row_fault=pl.lit(None, pl.String),
            problem=pl.lit(None, pl.String),
            **cells,
        )
        rows = _with_times(_with_values(rows, batch, table, fields), batch, table, layout, order)
        if "status" in fields:
            written = batch[fields["status"]]
            if "flag" not in fields:  # some exports call the flag a status
                flags = written.str.extract(r"(?i)^(abnormal|high|low|critical|hh?|ll?)$")
                rows = rows.with_columns(flag=flags)
            rows = rows.with_columns(
                by_distinct(written, read_status, {"status": pl.String, "problem": pl.String})
            )
        for header in about.doubtful:
            sentence = pl.lit(f"Column {header!r} {_NOT_UNDERSTOOD.format(header)}")
            rows = rows.with_columns(
                problem=adding("problem", pl.col(CARRIED + header).is_not_null(), sentence)
            )
        yield rows.with_columns(value=pl.when(pl.col("fault").is_null()).then("value"))


def _with_values(
    rows: pl.DataFrame, batch: pl.DataFrame, table: Table, fields: dict[str, str]
) -> pl.DataFrame:
    """Values and intervals as text that reads the same whatever the file's decimal mark."""
    rows = rows.with_columns(value=pl.lit(None, pl.String))
    for field in ("value", "number"):
        if field in fields:
            cells = without_blanks(batch[fields[field]])
            text, problem = _plain_numbers(cells, table)
            rows = rows.with_columns(text=text, why=problem, cell=cells)
            sentence = pl.format("'{}' {}.", "cell", "why")
            rows = rows.with_columns(
                row_fault=adding(
                    "row_fault", pl.col("value").is_null() & pl.col("why").is_not_null(), sentence
                ),
                value=pl.coalesce("value", "text"),
            ).drop("text", "why", "cell")
    if "value" in fields:  # "pending" and the like, where no number stands in for it
        word = pl.when(pl.col("row_fault").is_null()).then(pl.lit(batch[fields["value"]]))
        rows = rows.with_columns(value=pl.coalesce("value", word))
    if "comparator" in fields:
        sign, value = pl.lit(batch[fields["comparator"]]), pl.col("value")
        signed = sign.str.contains("^[<>≤≥]") & value.str.contains(r"^[\d.,+-]")
        rows = rows.with_columns(value=pl.when(signed).then(sign + value).otherwise(value))

    intervals: list[pl.Expr] = []
    if "range" in fields:
        cells = without_blanks(batch[fields["range"]])
        if (doubtful := cells.str.contains(_DOUBTFUL_MARK)).any():
            read = table.intervals(cells).select(
                text=pl.concat_str(
                    _interval(pl.col("low"), pl.col("high")), "unit", separator=" ", ignore_nulls=True
                ),
                sound=pl.col("problem").is_null(),
            )
            cells = read["text"].zip_with(doubtful.fill_null(False) & read["sound"], cells)
        intervals.append(pl.lit(cells))
    if {"low", "high"} & fields.keys():
        limits = {}
        for side in ("low", "high"):
            cells = (
                without_blanks(batch[fields[side]])
                if side in fields
                else pl.repeat(None, batch.height, dtype=pl.String, eager=True)
            )
            limits[side] = _plain_numbers(cells, table)[0].fill_null(cells).str.strip_chars_start("<>= ")
        intervals.append(
            pl.lit(pl.DataFrame(limits).select(_interval(pl.col("low"), pl.col("high"))).to_series())
        )
    return rows.with_columns(interval=pl.coalesce(intervals)) if intervals else rows


def _interval(low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return pl.coalesce(pl.format("{} - {}", low, high), pl.format("<={}", high), pl.format(">={}", low))


def without_blanks(cells: pl.Series) -> pl.Series:
    """The cells, with null for "pending", "___" and the like."""
    words = cells if len(cells) <= FEW else cells.filter(~cells.str.contains("[0-9]")).unique()
    blanks = [cell for cell in set(words.to_list()) if cell is not None and is_blank(cell)]
    return cells.replace(blanks, [None] * len(blanks)) if blanks else cells


def _plain_numbers(cells: pl.Series, table: Table) -> tuple[pl.Series, pl.Series]:
    """The cells, with any whose value depends on the decimal mark written again; and why one cannot be."""
    doubtful = cells.str.contains(_DOUBTFUL_MARK).fill_null(False)
    if not doubtful.any():
        return cells, cells.clear(len(cells))
    read = table.numbers(cells).with_columns(cell=cells, doubtful=doubtful)
    number = pl.when(pl.col("decimals") == 0).then(pl.col("value").cast(pl.String).str.strip_suffix(".0"))
    rewritten = pl.concat_str("comparator", number, "unit", ignore_nulls=True)
    digits = pl.col("cell").str.replace(r"^([^.,]*),([^.,]*)$", "${1}.${2}")
    text = pl.when(~pl.col("doubtful")).then("cell").when(pl.col("problem").is_null()).then(
        pl.when(pl.col("decimals") == 0).then(rewritten).otherwise(digits)
    )  # fmt: skip
    read = read.select(text=text, problem=pl.when("doubtful").then("problem"))
    return read["text"], read["problem"]


def _with_times(
    rows: pl.DataFrame, batch: pl.DataFrame, table: Table, layout: LongLayout, order: Order
) -> pl.DataFrame:
    fields = layout.fields
    if "collected" in fields:
        cells = batch[fields["collected"]]
        if "time" in fields:  # the date in one column and the time of day in another
            clock = batch[fields["time"]].str.extract(r"(?i)(?:^|[ T])(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)$")
            day = cells.str.replace(r"[ T]00:00(:00)?$", "")
            cells = (
                (day + " " + clock)
                .zip_with(~day.str.contains(":").fill_null(True), cells)
                .fill_null(cells)
                .rename(cells.name)
            )
        read = table.dates(cells, order)
        rows = rows.with_columns(time=_iso(read["value"]), why=read["problem"], cell=cells)
        bad = pl.col("why").is_not_null()
        sentence = pl.concat_str(
            pl.lit(f"Column {cells.name!r}: "), pl.format("'{}' {}.", pl.col("cell").str.head(60), "why")
        )
        rows = rows.with_columns(
            row_fault=adding("row_fault", bad, sentence), day=pl.when(bad).then("cell")
        ).drop("why", "cell")
    if "dob" in layout.about.fields:
        written = rows["dob"].rename(layout.about.fields["dob"].header)
        rows = rows.with_columns(dob=_iso(table.dates(written, order)["value"]).fill_null(written))
    if "issued" in fields and "status" in fields:
        cells = batch[fields["issued"]]
        if cells.drop_nulls().str.contains(r"^\d{4}").all() or order:  # never worth a refusal of its own
            rows = rows.with_columns(issued=_iso(table.dates(cells, order)["value"]))
    return rows


def _iso(times: pl.Series) -> pl.Series:
    return times.dt.to_string("%Y-%m-%dT%H:%M:%S").str.strip_suffix("T00:00:00")
