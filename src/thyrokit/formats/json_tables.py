"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from thyrokit.errors import InputError
from thyrokit.formats import limits
from thyrokit.formats.flat_json import flat_lines
from thyrokit.formats.records import (
    TOO_DEEP,
    Digits,
    Faulty,
    Flattener,
    check_cells,
    from_mapping,
    from_records,
)
from thyrokit.formats.sources import Document
from thyrokit.formats.table import ROW, Table, numbered

_KEPT = 400 * limits.MIB  # the cells of JSON Lines are parsed once if they fit in this, and otherwise twice
_FIRST_BLOCK, _BLOCK = 1 << 16, 4 * limits.MIB
_BLOCK_CELLS = 2_000_000


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | Faulty:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] != value:
                return Faulty(f"has two values for {key!r}")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=Digits, parse_int=Digits, strict=False)


def is_json(head: str) -> bool:
    # A header such as "[TSH],[FT4]" begins with a bracket too.
    return bool(
        re.match(r'\s*(?:\{\s*(?:["\'}]|\w+\s*:|\Z)|\[\s*(?:[{\["\]]|null|[-0-9.]+\s*[,\]]|\Z))', head)
        or re.match(r"\s*(?:```|//).*\s+[{\[]", head)  # a fence or a comment, to be refused as JSON
        or re.match(r'\s*.*\n\s*\{\s*".*\}\s*(?:\n|\Z)', head)  # JSON Lines with a bad first line
    )


def read_json(document: Document) -> Table:
    name = document.name
    lines = [line.strip() for line in document.head().split("\n") if line.strip()][:20]
    whole_records = [line.startswith("{") and line.endswith("}") for line in lines]
    if len(lines) > 1 and (
        whole_records[0] or (whole_records[1] and lines[0][0] != "[" and lines[0][-1] not in "[{:")
    ):
        return _read_lines(document)
    text, values, at = document.text(), [], 0
    try:
        while following := re.compile(r"\S").search(text, at):  # several values, as jq prints them
            value, at = _DECODER.raw_decode(text, following.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: {_reason(error)}."
        ) from None
    except RecursionError:
        raise InputError(f"{name} {TOO_DEEP}.") from None
    del text
    return _table(name, values[0] if len(values) == 1 else values)


def _reason(error: json.JSONDecodeError) -> str:
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")


def _table(name: str, value: Any) -> Table:
    if isinstance(value, Faulty):
        raise InputError(f"{name} {value.why}.")
    if isinstance(value, list):
        return from_records(name, value)
    if not isinstance(value, dict):
        raise InputError(f"{name} holds no records. Give a list of objects.")
    lists = [key for key, part in value.items() if _are_records(part)]
    if len(lists) == 1:  # {"laboratory": "North", "panels": [...]}: what stands outside holds for each record
        records = value.pop(lists[0])
        return from_records(name, ({**value, **r} if isinstance(r, dict) else r for r in records))
    if len(lists) > 1:
        raise InputError(f"{name} holds several lists of records ({', '.join(lists[:5])}). Give one list.")
    parts = list(value.values())
    if parts and all(isinstance(p, dict) and p.keys() == parts[0].keys() for p in parts):  # noqa: SIM102
        if parts[0] and all(key.isdigit() for key in parts[0]):  # pandas' to_json: {column: {row: cell}}
            value = {column: [cells[row] for row in parts[0]] for column, cells in value.items()}
    return from_mapping(name, value)


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | Faulty) for item in value[:100])


def _read_lines(document: Document) -> Table:
    flattener = Flattener(document.name)
    kept: list[pl.DataFrame] = []
    rows = size = 0
    for frame in _frames(document, flattener):
        rows, size = rows + frame.height, size + int(frame.estimated_size()) + 16 * frame.height * frame.width
        kept.append(frame)
        if size > _KEPT:
            kept.clear()
    return flattener.table(rows, lambda: kept or _frames(document, flattener))


def _frames(document: Document, flattener: Flattener) -> Iterator[pl.DataFrame]:
    first, size = 1, _FIRST_BLOCK  # the first block goes through Python, which learns the keys
    with document.open_text(newline=None) as stream:
        while text := stream.read(size):
            rest = stream.readline(limits.LINE)
            lines = _lines(text + rest)
            if len(rest) >= limits.LINE:
                number = first + len(lines) - 1
                raise InputError(f"{document.name}, line {number} has over {limits.LINE:,} characters.")
            numbers = pl.Series(ROW, range(first, first + len(lines)), pl.Int64)
            first += len(lines)
            check_cells(document.name, len(lines), len(flattener.keys))
            size = min(
                8 * size, _BLOCK, _BLOCK_CELLS * len(text) // (len(lines) * len(flattener.keys) + 1) + 1
            )
            quick = None
            if found := flat_lines(lines, flattener):
                flat, quick = found
                quick = numbered(quick.with_columns(numbers.filter(flat)))
                lines, numbers = lines.filter(~flat), numbers.filter(~flat)
            if quick is not None and lines.is_empty():
                yield quick
                continue
            slow = flattener.frame(_records(zip(numbers.to_list(), lines.to_list(), strict=True)))
            yield slow if quick is None else pl.concat([slow, quick], how="diagonal").sort(ROW)


def _lines(text: str) -> pl.Series:
    """Much quicker than splitting. No line has the separator, as line ends have been translated."""
    data = b"line\n" + text.encode()
    return pl.read_csv(data, separator="\r", quote_char=None, schema={"line": pl.String})["line"].fill_null(
        ""
    )


def _records(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    for number, line in lines:
        if line := line.strip().lstrip("\ufeff").removesuffix(","):
            try:
                yield number, _DECODER.decode(line)
            except json.JSONDecodeError as error:
                yield number, Faulty(f"is not valid JSON at column {error.colno}: {_reason(error)}")
            except RecursionError:
                yield number, Faulty(TOO_DEEP)
