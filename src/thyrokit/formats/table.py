"""A table of text cells, whatever it was read from."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

import polars as pl

from thyrokit.formats.dates import Order, needs_order, parse_dates, settle_order
from thyrokit.formats.numbers import (
    POINT_BEFORE_THREE,
    Decimal,
    count_marks,
    needs_decimal,
    parse_intervals,
    parse_numbers,
)

ROW = "__row"  # the row's number as its owner sees it in the file
FAULT = "__fault"  # null, or a clause that can follow "Row 7" and says why its cells cannot be trusted

Known = Callable[[str], bool] | None

_ENOUGH = 200  # cells that prove a decimal mark
_SAMPLE = 5000  # rows searched at a time for such cells


@dataclass
class Table:
    """Rows of trimmed text, with null for a blank cell, that can be read any number of times.

    A row with a `FAULT` keeps its cells, so that it can be identified. They may have slid into the wrong
    columns, and must not be interpreted.
    """

    name: str
    columns: list[str]
    rows: int | None  # may be an estimate
    read: Callable[[], Iterable[pl.DataFrame]] = field(repr=False)  # frames of `columns`, ROW and FAULT
    typed: set[str] = field(default_factory=set)  # columns in which the source held numbers, not their text
    messages: list[str] = field(default_factory=list)  # for the person running the command
    as_text: set[str] = field(default_factory=set)  # cells like 3.400 that the source held as text
    # `read` for a source that holds numbers: those of the named columns may stay numbers or Booleans.
    read_keeping: Callable[[Collection[str]], Iterable[pl.DataFrame]] | None = field(default=None, repr=False)
    _decimals: dict[str, Decimal] = field(default_factory=dict, init=False, repr=False)
    _orders: dict[str, Order] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, typed: Iterable[str] = ()) -> "Table":
        """A table from a frame of trimmed String columns. ROW and FAULT are added if they are absent."""
        columns = [column for column in frame.columns if column not in (ROW, FAULT)]
        frame = numbered(frame)
        return cls(name, columns, frame.height, lambda: [frame], set(typed))

    def batches(self, size: int = 100_000, keep: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """The rows in order, at most `size` at a time. A table without rows gives one empty batch.

        The columns in `keep` are not made text if a data frame holds them as numbers or Booleans.
        """
        empty = True
        for frame in self.read_keeping(keep) if keep and self.read_keeping else self.read():
            for start in range(0, frame.height, size):
                empty = False
                yield frame if frame.height <= size else frame.slice(start, size)
        if empty:
            yield pl.DataFrame(
                schema={**dict.fromkeys(self.columns, pl.String), ROW: pl.Int64, FAULT: pl.String}
            )

    def collect(self) -> pl.DataFrame:
        first, *others = self.batches(1 << 30)
        return pl.concat([first, *others]) if others else first

    def numbers(self, cells: pl.Series) -> pl.DataFrame:
        """`parse_numbers` with the decimal mark of the column that the cells are named after."""
        decimal = self.decimal(cells)
        if cells.name in self.typed and decimal in (",", "neither"):
            stored = cells.str.contains(POINT_BEFORE_THREE) & ~cells.is_in(list(self.as_text))
            cells = (cells + "e0").zip_with(stored.fill_null(False), cells)  # which leaves no doubt
        return parse_numbers(cells, decimal)

    def intervals(self, cells: pl.Series) -> pl.DataFrame:
        """`parse_intervals` with the decimal mark of the column that the cells are named after."""
        return parse_intervals(cells, self.decimal(cells))

    def dates(self, cells: pl.Series, order: Order = None) -> pl.DataFrame:
        """`parse_dates` with the order of day and month that the cells' whole column shows."""
        if order is None and cells.name in self.columns and needs_order(cells):
            if cells.name not in self._orders:
                self._orders[cells.name] = settle_order(cells.name, self._column(cells))
            order = self._orders[cells.name]
        return parse_dates(cells, order)

    def decimal(self, cells: pl.Series) -> Decimal:
        """The decimal mark of the cells' column. The file is read for it only if a cell needs it."""
        if cells.name in self._decimals:
            return self._decimals[cells.name]
        if not needs_decimal(cells):
            return None
        decimal = self._settle_decimal(cells)
        if cells.name in self.columns:
            self._decimals[cells.name] = decimal
        return decimal

    def _settle_decimal(self, cells: pl.Series) -> Decimal:
        marks: Counter[str] = Counter()
        for part in self._column(cells):
            marks += count_marks(part)
            if marks.total() >= _ENOUGH:
                break
        if cells.name in self.typed:  # those points are ours, and say nothing of how the owner writes
            del marks["."]
        if marks:
            return "," if marks[","] > marks["."] else None if marks[","] else "."
        # Nothing in the column settles it. Decimal commas elsewhere are enough to doubt "1.250".
        for column in self._start[0].head(50).iter_columns():
            if column.name in self.columns:
                found = count_marks(column)
                marks += Counter({",": found[","]}) if column.name in self.typed else found
        return "neither" if marks[","] > marks["."] else None

    def _column(self, cells: pl.Series) -> Iterator[pl.Series]:
        if cells.name not in self.columns:
            yield cells
            return
        later = islice(self.batches(_SAMPLE), len(self._start), None) if len(self._start) > 1 else ()
        for batch in chain(self._start, later):
            column, faults = batch[cells.name], batch[FAULT]
            yield column if faults.null_count() == len(faults) else column.filter(faults.is_null())

    @cached_property
    def _start(self) -> list[pl.DataFrame]:
        """The first two batches, kept so that a wide table is not read again for each column."""
        return list(islice(self.batches(_SAMPLE), 2))


def numbered(frame: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    """The frame with ROW, counting from `first`, and an empty FAULT, unless it has them."""
    height, added = frame.height, []
    if ROW not in frame.columns:
        rows = range(first, first + height)
        added.append(pl.Series(ROW, rows if height > 1000 else list(rows), pl.Int64))
    if FAULT not in frame.columns:
        added.append(pl.Series(FAULT, [], pl.String).extend_constant(None, height)
                     if height > 1000 else pl.Series(FAULT, [None] * height, pl.String))  # fmt: skip
    return pl.DataFrame([*frame.get_columns(), *added]) if added else frame


def trimmed(cells: pl.Expr) -> pl.Expr:
    cells = cells.str.strip_chars()
    return pl.when(cells != "").then(cells)
