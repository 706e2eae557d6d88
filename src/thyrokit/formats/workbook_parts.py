"""What fastexcel does not tell of a zipped workbook: its true size, its number formats and its error cells."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from thyrokit.errors import InputError
from thyrokit.formats import limits
from thyrokit.formats.records import check_cells

_SHARED = "xl/sharedStrings.xml"
_CELL = r"<(?:\w+:)?c\s"
_FORMULA = r"\s*(?:</?(?:\w+:)?f\b[^>]*>[^<]*)*"
UNCALCULATED = "#UNCALCULATED"

_FILLED = rf"{_CELL}[^>]*[^/>]>{_FORMULA}<(?:\w+:)?(?:is>|v(?:\s[^>/]*)?>[^<]+)"


def check_unpacked(name: str, size: int) -> None:
    if size > limits.UNPACKED:
        raise InputError(f"{name} unpacks to over {limits.UNPACKED // limits.MIB:,} MiB. Save it as CSV.")


def check_unpacked_size(name: str, archive: ZipFile) -> None:
    check_unpacked(name, sum(part.file_size for part in archive.infolist()))
    for part in archive.infolist():  # the sizes above are only claims; zipfile raises if one is false
        with archive.open(part) as stream:
            while stream.read(limits.MIB):
                pass


def shown_cells(name: str, archive: ZipFile, title: str) -> tuple[dict[int, dict[int, str]], set[int] | None]:
    """{column: {row: text}} where Excel shows something other than fastexcel reads, and the columns that
    hold typed fractions (None if that is not known).

    Rows count from 0, and columns from the first that holds a value, as fastexcel's do.
    Also refuses a sheet whose far corner would make fastexcel set aside gigabytes.
    """
    path = _sheet_path(archive, title)
    if path is None:
        return {}, None
    formats = _telling_formats(archive)
    marks = "|".join(['t="e"', *(f's="{style}"' for style in formats)])
    telling = rf"{_CELL}[^>]*\b(?:{marks})(?:[^>]*[^/>])?>{_FORMULA}<(?:\w+:)?v>[^<]*"
    # A program that writes formulas leaves their values out, or puts 0 and asks Excel to calculate on opening.
    zero = "0?" if re.search(rb'fullCalcOnLoad="(?:1|true)"', archive.read("xl/workbook.xml")) else ""
    formula = r"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</(?:\w+:)?f>)"
    uncalculated = rf"{_CELL}[^>]*>\s*{formula}\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v>{zero}</(?:\w+:)?v>)?\s*</"
    shown: dict[int, dict[int, str]] = {}
    shared, copied = _shared_lengths(archive), 0
    rows, columns, typed = 0, set[int](), set[int]()
    for block in _blocks(archive, path):
        filled = block.str.extract_all(_FILLED)[0]
        if len(shared):  # a text is stored once, but read once for each cell that shows it
            used = filled.filter(filled.str.contains('t="s"', literal=True)).str.extract(">([0-9]{1,9})$")
            copied += int(shared.gather(used.cast(pl.Int64).clip(0, len(shared) - 1)).sum())
            check_unpacked(name, copied)
        fractions = filled.str.contains(r"[.][0-9]+$") & ~filled.str.contains(r'\bt="[^n]')
        letters = filled.filter(fractions).str.extract(r'\br="([A-Z]+)').drop_nulls()
        typed.update(map(_column_number, letters.unique()))
        places = filled.str.extract(r'\br="([A-Z]+[0-9]{1,12})"')
        places = places.drop_nulls()
        if len(places):
            rows = max(rows, places.str.extract("([0-9]+)").cast(pl.Int64).max())
            columns.update(map(_column_number, places.str.strip_chars_end("0123456789").unique()))
            check_cells(f"{name}, sheet {title!r}", rows, max(columns))
        for cell in block.str.extract_all(telling)[0]:
            attributes = dict(re.findall(r'(\w+)="([^"]*)"', cell.partition(">")[0]))
            place = re.fullmatch("([A-Z]+)([0-9]+)", attributes.get("r", ""))
            text = _shown(
                cell.rpartition(">")[2], attributes.get("t", "n"), formats.get(attributes.get("s", ""))
            )
            if place and text:
                shown.setdefault(_column_number(place[1]), {})[int(place[2]) - 1] = text
        for cell in block.str.extract_all(uncalculated)[0]:
            place = re.search(r'\br="([A-Z]+)([0-9]+)"', cell)
            if place and 't="str"' not in cell:  # which is how Excel stores the result ""
                shown.setdefault(_column_number(place[1]), {})[int(place[2]) - 1] = UNCALCULATED
    first = min(columns, default=0)
    return {at - first: texts for at, texts in shown.items()}, {
        at - first for at in typed
    } if columns else None


def _shared_lengths(archive: ZipFile) -> pl.Series:
    """The size of each shared text, or nothing if none is long enough to matter."""
    blocks = _blocks(archive, _SHARED, b"/si>") if _SHARED in archive.namelist() else ()
    texts = (block.str.extract_all(r"(?s)<(?:\w+:)?si(?: ?/>|>.*?</(?:\w+:)?si>)")[0] for block in blocks)
    lengths = pl.concat([pl.Series(dtype=pl.Int64), *(part.str.len_bytes().cast(pl.Int64) for part in texts)])
    return lengths if (lengths > 100).any() else lengths.clear()


def doubtful_texts(archive: ZipFile) -> set[str]:
    """The cells like 3.400 that an .xlsx workbook holds as text."""
    found: set[str] = set()
    for path in archive.namelist():
        if path == _SHARED or path.startswith("xl/worksheets/"):
            for block in _blocks(archive, path, b"/si>" if path == _SHARED else b"row>"):
                texts = block.str.extract_all(r">\s*-?[0-9]{1,3}\.[0-9]{3}\s*</(?:\w+:)?t>")[0]
                found.update(texts.str.extract("(-?[0-9.]+)"))
    return found


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters[:8])))


def _shown(value: str, kind: str, code: str | None) -> str | None:
    if kind == "e":
        return value
    if kind != "n" or not code or not value:
        return None
    if code.endswith("%"):
        return f"{float(value) * 100:.12g}%"
    return value.zfill(len(code)) if value.isdigit() else None


def _sheet_path(archive: ZipFile, title: str) -> str | None:
    if "xl/workbook.xml" not in archive.namelist():
        return None
    links = {
        link.get("Id"): link.get("Target", "") for link in _parsed(archive, "xl/_rels/workbook.xml.rels")
    }
    for sheet in _parsed(archive, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet"):
        for key, value in sheet.items():
            if sheet.get("name") == title and key.endswith("}id"):
                return "xl/" + links[value].removeprefix("/").removeprefix("xl/")
    return None


def _telling_formats(archive: ZipFile) -> dict[str, str]:
    """The styles that pad with zeros, as for the id 00123, or show a percentage."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _parsed(archive, "xl/styles.xml")
    codes: dict[str | None, str] = {"9": "0%", "10": "0.00%"}
    for entry in styles.iterfind("{*}numFmts/{*}numFmt"):
        if re.fullmatch(r"0{2,30}|0(?:\.0+)? ?%", code := entry.get("formatCode", "")):
            codes[entry.get("numFmtId")] = code
    used = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(place): codes[number] for place, number in enumerate(used) if number in codes}


def _parsed(archive: ZipFile, path: str) -> ElementTree.Element:
    with archive.open(path) as stream:
        return ElementTree.fromstring(stream.read(32 * limits.MIB))


def _blocks(archive: ZipFile, path: str, end_tag: bytes = b"row>") -> Iterator[pl.Series]:
    held = b""
    with archive.open(path) as stream:
        while fresh := stream.read(8 * limits.MIB):
            block, end, held = (held + fresh).rpartition(end_tag)
            held = held[-limits.LINE :]
            yield pl.Series([(block + end).decode(errors="replace")])
