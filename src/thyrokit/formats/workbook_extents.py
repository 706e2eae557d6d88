"""How far the values of .xls, .xlsb and .ods workbooks reach.

fastexcel sets aside memory for every cell up to the farthest, so one stray value can cost gigabytes.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from thyrokit.formats.records import check_cells
from thyrokit.formats.workbook_parts import check_unpacked

Extent = tuple[int, int]  # rows and columns

_XLS_CELLS = {0x0006, 0x00BD, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E}  # [MS-XLS] 2.3
_XLS_END_OF_SHEET = 0x000A
_XLSB_ROW, _XLSB_CELLS = 0, range(2, 12)  # [MS-XLSB] 2.3


def check_extents(name: str, content: bytes, archive: ZipFile | None) -> None:
    extents: Iterable[Extent] = ()
    if archive is None:
        extents = _xls(content)
    elif "xl/workbook.bin" in archive.namelist():
        sheets = [part for part in archive.namelist() if part.rpartition("/")[0] == "xl/worksheets"]
        extents = (_xlsb(archive.read(part)) for part in sheets)
    elif "content.xml" in archive.namelist():
        with archive.open("content.xml") as stream:
            extents = _ods(name, stream)
    rows = columns = 0
    for height, width in extents:  # the sheets are held at once
        rows, columns = rows + height, max(columns, width)
        check_cells(name, rows, columns)


def _xls(content: bytes) -> Iterator[Extent]:
    import olefile

    with olefile.OleFileIO(io.BytesIO(content)) as container:
        data = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    at = rows = columns = 0
    while at + 4 <= len(data):
        kind, size = struct.unpack_from("<HH", data, at)
        if kind in _XLS_CELLS:
            row, column = struct.unpack_from("<HH", data, at + 4)
            rows, columns = max(rows, row + 1), max(columns, column + 1)
        elif kind == _XLS_END_OF_SHEET:
            yield rows, columns
            rows = columns = 0
        at += 4 + size
    yield rows, columns


def _xlsb(data: bytes) -> Extent:
    at = row = rows = columns = 0
    while at < len(data):
        kind, at = _seven_bits(data, at)
        size, at = _seven_bits(data, at)
        if kind == _XLSB_ROW:
            (row,) = struct.unpack_from("<I", data, at)
        elif kind in _XLSB_CELLS:
            rows, columns = max(rows, row + 1), max(columns, struct.unpack_from("<I", data, at)[0] + 1)
        at += size
    return rows, columns


def _seven_bits(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for step in range(4):
        number |= (data[at + step] & 127) << 7 * step
        if data[at + step] < 128:
            break
    return number, at + step + 1


def _ods(name: str, stream: IO[bytes]) -> list[Extent]:
    extents: list[Extent] = []
    row = column = down = across = size = 0

    def text(characters: str) -> None:
        nonlocal size
        size += len(characters) * down * across
        check_unpacked(name, size)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, down, across
        if tag == "table:table":
            extents.append((0, 0))
            row = 0
        elif tag == "table:table-row":
            down = int(attributes.get("table:number-rows-repeated", 1))
            row, column = row + down, 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            across = int(attributes.get("table:number-columns-repeated", 1))
            column += across
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                extents[-1] = row, max(extents[-1][1], column)
            else:
                across = 0

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.ParseFile(stream)
    return extents
