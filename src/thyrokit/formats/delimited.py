"""CSV and its relatives.

The text is read in blocks. Polars parses a block whose quoting and row lengths are regular; any other
block goes through `_Splitter`, which keeps a bad row from harming its neighbours.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from thyrokit.errors import InputError
from thyrokit.formats import limits
from thyrokit.formats.header import (
    SEARCHED,
    check_width,
    column_names,
    extent,
    find_header,
    no_header,
    records_only,
    understood,
    with_units,
)
from thyrokit.formats.short_rows import ShortRows
from thyrokit.formats.sources import Document
from thyrokit.formats.table import FAULT, ROW, Known, Table, numbered, trimmed

_SEPARATORS = "\t;|,"  # on a tie the earlier wins: text holds commas more often than tabs
_SAMPLE = 1 << 16
_BLOCK = 6 * limits.MIB
_BLOCK_CELLS = 4_000_000
_SPACES = " \t\v\f"
_WIDE_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


class _Splitter:
    """Splits text into rows of cells. A quote that does not close properly is an ordinary character."""

    def __init__(self, separator: str, width: int | None = None) -> None:
        self.separator, self.width = separator, width
        by = re.escape(separator)
        self._quoted = re.compile(rf' *=?"((?:[^"]++|"")*+)(?:" *(?=[{by}\n]|\Z)|(\Z))')
        self._bare = re.compile(rf"[^{by}\n]*")

    def rows(self, text: str, more: bool = False) -> Iterator[tuple[list[str], int]]:
        """Each row, and where the next begins. If `more` follows, stops before a row that may go on."""
        start = 0
        while start < len(text):
            end = text.find("\n", start)
            end = len(text) if end < 0 else end
            line = text[start:end]
            if '"' not in line:
                cells = line.split(self.separator)
            else:
                cells, stop, unclosed = self.row(text, start)
                if unclosed and more and len(text) - start < limits.LINE:
                    return
                if stop > end and self._swallows_rows(text[start:stop]):
                    cells = self.row(line, 0)[0]
                else:
                    end = stop
            start = end + 1
            yield cells, start

    def row(self, text: str, at: int) -> tuple[list[str], int, bool]:
        cells, unclosed = [], False
        while True:
            match = self._quoted.match(text, at)
            if match and match[2] is None:
                cells.append(match[1].replace('""', '"'))
            else:
                unclosed = unclosed or match is not None
                match = self._bare.match(text, at)
                assert match is not None
                cells.append(match[0])
            at = match.end()
            if not text.startswith(self.separator, at):
                return cells, at, unclosed
            at += 1

    def _swallows_rows(self, record: str) -> bool:
        """Whether the lines of a seeming multi-line cell are rows, caught between two stray quotes."""
        if self.width is None:
            return False
        first, *others = (self.row(line, 0)[0] for line in record.split("\n"))
        return any(
            len(cells) == self.width
            and (len(first) >= self.width or place < len(others) - 1)
            and (" " in first[0] or " " not in cells[0])
            and not all(cell.startswith(" ") and not cell[1:2].isdigit() for cell in cells[1:])
            for place, cells in enumerate(others)
        )


@dataclass
class _Layout:
    separator: str
    header: list[str]
    header_row: int  # counted from 1
    start: int  # of the records, in characters
    sample: list[list[str]]  # the first records
    headings: list[str]  # the header, with any units from a row below it


def read_delimited(document: Document, known: Known) -> Table:
    name = document.name
    text, whole = _first_lines(document)
    layout = _layout(name, text, known)
    header, messages = layout.header, list[str]()
    # A column with neither a name nor a value is padding, but only a whole file can show that.
    used = {place for row in [header, *layout.sample] for place, cell in enumerate(row) if cell}
    names = column_names(name, layout.headings, known, messages)
    columns = [column for place, column in enumerate(names) if place in used or not whole]
    spare = _spare_cells(layout)

    def read() -> Iterator[pl.DataFrame]:
        for frame in _frames(document, layout, names, spare):
            frame = records_only(name, frame, header)
            yield frame if columns == names else frame.select(*columns, ROW, FAULT)

    if whole:
        table = Table.of(name, pl.concat(list(read())))
        table.messages = messages
        return table
    size = len(text[layout.start :].encode(document.encoding, "replace"))
    return Table(name, columns, len(layout.sample) * document.size // max(size, 1), read, set(), messages)


def _first_lines(document: Document) -> tuple[str, bool]:
    """Enough whole lines to find the header in, and whether they are all that there is."""
    with document.open_text(newline=None) as stream:
        text = stream.read(_SAMPLE)
        while True:
            text += _rest_of_line(document.name, stream.readline(limits.LINE))
            if (
                len(text) > limits.LINE
                or len(text.split("\n", 20)) > 20
                or not (more := stream.read(_SAMPLE))
            ):
                return text, not stream.read(1)
            text += more


def _rest_of_line(name: str, line: str) -> str:
    if len(line) >= limits.LINE:
        raise InputError(f"{name} has a line of over {limits.LINE:,} characters, so it is not a table.")
    return line


def _layout(name: str, text: str, known: Known) -> _Layout:
    declared = re.match(r'"?sep=([^\w"\n])"?[,;\t]*\n', text, re.IGNORECASE | re.ASCII)
    declared = declared if declared and declared[1].isascii() else None
    begin = declared.end() if declared else 0
    candidates = declared[1] if declared else [mark for mark in _SEPARATORS if mark in text]
    best: tuple[tuple[float, ...], str, int] | None = None
    # A table of one column has no separator, and may have decimal commas.
    for separator in [*candidates, "\x1f"]:
        if separator == "\x1f" and best and best[0][0] is True:
            break  # one column cannot beat several
        rows = [_trim(cells) for cells, _ in islice(_Splitter(separator).rows(text[begin:]), 10 * SEARCHED)]
        place = find_header(rows, known) if max(map(len, rows), default=0) <= limits.COLUMNS else None
        if place is None:
            check_width(name, max(map(len, rows[:1]), default=0))
            continue
        header, below = rows[place], [row for row in rows[place + 1 :] if any(row)]
        if len(header) == 1 and separator != "\x1f":
            if any(len(row) > 1 for row in below) and separator != ",":
                best = best or ((-1,), separator, place)
            continue
        if separator == "\x1f" and any(mark in header[0] for mark in _SEPARATORS[:3]):
            continue
        if separator == "\x1f" and re.search(r"[0-9],|,[0-9]", header[0]):
            continue
        fitting = sum(len(row) == len(header) for row in below) + sum(len(row) > 1 for row in below)
        several = len(header) > 1 and (fitting > 0 or not below)
        score = (several, understood(header, known), fitting / max(len(below), 1), -place, len(header))
        if best is None or score > best[0]:
            best = score, separator, place
    if best is None:
        raise no_header(name)
    _, separator, place = best
    cells, end = next(islice(_Splitter(separator).rows(text[begin:]), place, None))
    start = begin + end
    units, end = next(_Splitter(separator).rows(text[start:]), ([], 0))
    if headings := with_units(_trim(cells), _trim(units)):
        place, start = place + 1, start + end
    sample = [_trim(row) for row, _ in _Splitter(separator, len(cells)).rows(text[start:])]
    return _Layout(
        separator, _trim(cells), place + 1 + bool(declared), start, sample, headings or _trim(cells)
    )


def _trim(cells: list[str]) -> list[str]:
    return list(map(str.strip, cells))


def _spare_cells(layout: _Layout) -> int:
    """How many empty cells this file's rows have by habit beyond the header's last.

    In any other row an extra cell, even an empty one, may mean that "2,45" has pushed the rest along.
    """
    width, rows = len(layout.header), [row for row in layout.sample if any(row)]
    longer = [row for row in rows if len(row) > width]
    if not longer or len(rows) - len(longer) > max(len(rows) // 20, len(rows) > 4):
        return 0
    lines = [",".join(row) for row in longer]
    split_numbers = all(
        re.search("[0-9],[0-9]", line) and not re.search(r"[0-9]\.[0-9]", line) for line in lines
    )
    return 0 if layout.separator == "," and split_numbers else min(map(len, longer)) - width


def _frames(document: Document, layout: _Layout, names: list[str], spare: int) -> Iterator[pl.DataFrame]:
    splitter = _Splitter(layout.separator, len(names) + spare)
    row, held, short = layout.header_row + 1, "", ShortRows(len(names) + spare, layout.sample)
    with document.open_text(newline=None) as stream:
        stream.read(layout.start)
        size = 4 * _SAMPLE  # a small first block, for those who want only a look
        while True:
            fresh = stream.read(size)
            more = len(fresh) == size
            text = held + fresh + _rest_of_line(document.name, stream.readline(limits.LINE))
            size, held = _BLOCK, ""
            for part, last in _parts(text, len(names)):
                part = held + part
                read, held = _regular(part, layout.separator, names, spare), ""
                if read is None:
                    read, held = _irregular(part, splitter, names, more or not last)
                frame, lengths = read
                frame = numbered(frame, row)
                frame = pl.DataFrame([frame[name] for name in (*names, ROW, FAULT)])
                if lengths is not None:
                    frame = short.marked(frame, lengths)
                if not more and last and _cut_off(part, splitter, layout):
                    frame[-1, FAULT] = "ends early, with no line end: the file may have been cut off"
                row += frame.height
                yield frame
            if not more:
                return


def _parts(text: str, width: int) -> Iterator[tuple[str, bool]]:
    """The text in pieces, if its lines are so short that padding them would take too much memory."""
    start, step = 0, max(_BLOCK_CELLS // width, 1)
    if len(text) > step and _count(text.encode(), "\n") > step:
        for lines in re.finditer(rf"(?:.*\n){{{step}}}+(?=[\s\S])|[\s\S]+", text):
            if lines.end() < len(text):
                start = lines.end()
                yield lines[0], False
    yield text[start:], True


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


_Rows = tuple[pl.DataFrame, pl.Series | None]  # with each row's number of cells, unless all are full


def _regular(text: str, separator: str, names: list[str], spare: int) -> _Rows | None:
    """The rows, if each is one line that is properly quoted and not too long."""
    by, quoted = f"\\x{ord(separator):02x}", '"' in text
    cell = rf'(?:"(?:[^"\n]|"")*"|[^"{by}\n]*)'
    if quoted and not pl.Series([text]).str.contains(rf"\A(?:{cell}[{by}\n])*{cell}\z")[0]:
        return None
    places = [str(place) for place in range(len(names) + spare)]
    data = f"{separator.join(places)}\n{text}".encode()
    try:
        frame = pl.read_csv(
            data,
            separator=separator,
            quote_char='"' if quoted else None,
            schema=dict.fromkeys(places, pl.String),
        )
    except pl.exceptions.PolarsError:
        return None
    if _needs_trimming(text, separator):
        frame = frame.select(trimmed(pl.col(place)) for place in places)
    if any(frame[place].count() for place in places[len(names) :]):
        return None
    last, _, _ = _Splitter(separator).row(text, text.rfind("\n") + 1)
    if len(last) > len(places):
        return None  # Polars overlooks a last empty cell at the very end
    lengths = None
    if frame[places[len(names) - 1]].has_nulls() and (
        quoted or _count(data, separator) != (frame.height + 1) * (len(places) - 1)
    ):
        lines = pl.Series([text.removesuffix("\n")])
        lines = lines.str.replace_all('"[^"]*"', "") if quoted else lines
        lengths = lines.str.split("\n")[0].str.count_matches(separator, literal=True) + 1
        if len(lengths) != frame.height:
            return None
    frame = frame.drop(places[len(names) :]) if spare else frame
    frame.columns = names
    return frame, lengths


def _needs_trimming(text: str, separator: str) -> bool:
    if text[:1].isspace() or text[-1:] != "\n" or ('"' in text and '""' in text):
        return True
    spaces = [
        s for s in (_SPACES if text.isascii() else _SPACES + _WIDE_SPACES) if s != separator and s in text
    ]
    if '"' in text and separator.isspace():  # a quoted cell may begin or end with it
        return True
    pairs = [pair for s in spaces for edge in (separator, "\n", '"') for pair in (s + edge, edge + s)]
    return bool(pairs) and pl.Series([text]).str.contains("|".join(map(pl.escape_regex, pairs)))[0]


def _irregular(text: str, splitter: _Splitter, names: list[str], more: bool) -> tuple[_Rows, str]:
    """The rows, and any unfinished last row."""
    width, rows, lengths, end = len(names), [], [], 0
    for cells, end in splitter.rows(text, more):  # noqa: B007
        fault = None
        lengths.append(len(cells))
        if len(cells) > width:
            filled = extent(_trim(cells))
            if filled > width or (filled and len(cells) > (splitter.width or width)):
                fault = (
                    f"has {len(cells)} cells where the header has {width}: "
                    f"put quotes around any value that holds {splitter.separator!r}"
                )
        rows.append((*cells[:width], *[""] * (width - len(cells)), fault))
    frame = pl.DataFrame(rows, schema=dict.fromkeys([*names, FAULT], pl.String), orient="row")
    frame = frame.select(trimmed(pl.col(name)) for name in frame.columns)
    return (frame, pl.Series(lengths, dtype=pl.UInt32)), text[end:]


def _cut_off(text: str, splitter: _Splitter, layout: _Layout) -> bool:
    """Whether the last line stops short, in a file whose other rows do not."""
    last = text[text.rfind("\n") + 1 :]
    others = [row for row in layout.sample[:-1] if any(row)]
    if not last.strip() or not others or any(len(row) < len(layout.header) for row in others):
        return False
    cells, _, unclosed = splitter.row(last, 0)
    if '"' in last and not unclosed and last.count('"') % 2:  # the end of a multi-line cell
        return False
    return 1 < len(cells) < len(layout.header) or (unclosed and len(cells[-1].strip()) > 1)
