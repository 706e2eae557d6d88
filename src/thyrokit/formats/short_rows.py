"""Rows of CSV with fewer cells than the header.

Some exports leave out a row's last cells when they are blank, which is harmless. A cell left out of the
middle makes the later ones slide to the left. The habits of the file's first rows tell the two apart.
"""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from thyrokit.formats.header import Row
from thyrokit.formats.table import FAULT, ROW

_NUMBER = "^[-+<>=≤≥ ]*[.,]?[0-9]"


class ShortRows:
    def __init__(self, width: int, sample: Sequence[Row]) -> None:
        self.width = width  # of a full row, with any empty cells that it has beyond the header's last
        self._rows = [row for row in sample if any(row)]

    def marked(self, frame: pl.DataFrame, lengths: pl.Series) -> pl.DataFrame:
        """The frame with a FAULT where a row, of so many cells as `lengths` says, may have lost one."""
        short = ((lengths < self.width) & lengths.is_between(2, frame.width - 2)).arg_true()
        if short.is_empty():
            return frame
        short = short.filter(
            frame[short].select(pl.any_horizontal(pl.exclude(ROW).is_not_null())).to_series()
        )
        faults = frame[FAULT].clone()
        for length in lengths.gather(short).unique():
            rows = short.filter(lengths.gather(short) == length)
            rows = rows.filter(self._slid(frame.to_series(length - 1).gather(rows), length))
            if len(rows):
                faults.scatter(
                    rows,
                    f"has {length} cells where other rows have {self.width}, so values may be in the wrong "
                    "columns: keep the separator of each empty cell",
                )
        return frame.with_columns(faults)

    def _slid(self, ends: pl.Series, length: int) -> pl.Series:
        """For rows of one length, whether each one's last cell may belong to the last column."""
        full = [row for row in self._rows if len(row) >= self.width]
        alike = sum(len(row) == length for row in self._rows)
        if not full or (alike > 2 and 4 * alike > len(self._rows)):
            return pl.repeat(False, len(ends), eager=True)
        own, last = (Counter(row[place] for row in full) for place in (length - 1, self.width - 1))
        writes_blanks = last.pop("", 0) > 0
        own.pop("", 0)
        numbers = ends.str.contains(_NUMBER)
        slid = numbers.is_in(_kinds(last))
        if not writes_blanks:  # blanks may be left out by habit, so only a cell that is out of place tells
            slid &= (
                ~numbers.is_in(_kinds(own) or [True, False])
                | ends.is_in([cell for cell, count in last.items() if count > 1 and own and cell not in own])
                & ~numbers
            )
        # Whatever leaves out the last blanks would have left out a blank end too.
        return slid | ends.is_null()


def _kinds(cells: Counter[str]) -> list[bool]:
    return list({re.match(_NUMBER, cell) is not None for cell in cells})
