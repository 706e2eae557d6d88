"""Parquet."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from thyrokit.errors import InputError
from thyrokit.formats import limits
from thyrokit.formats.records import as_cells
from thyrokit.formats.sources import Document
from thyrokit.formats.table import Table, numbered

_BAD_FOOTER = (LookupError, RecursionError, TypeError, ValueError)


def read_parquet(document: Document) -> Table:
    name, content = document.name, document.content
    with _refusing_damage(name):
        _check_row_groups(document)
        source = content.resolve() if isinstance(content, Path) else content
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        empty, typed = as_cells(name, pl.DataFrame(schema=scan.collect_schema()))
        rows = scan.select(pl.len()).collect().item()
    if rows > limits.PARQUET_ROWS:
        raise InputError(f"{name} has over {limits.PARQUET_ROWS:,} rows. Split it.")
    step = max(1, min(500_000, 8_000_000 // max(empty.width, 1)))

    def read() -> Iterator[pl.DataFrame]:
        for start in range(0, rows, step):
            with _refusing_damage(name):
                frame = scan.slice(start, step).collect()
                for part in frame.iter_slices(100_000):
                    texts = (column for column in part.get_columns() if column.dtype == pl.String)
                    _check_unpacked(
                        name, sum(int(column.str.len_bytes().cast(int).sum()) for column in texts)
                    )
                    yield numbered(as_cells(name, part)[0], start + 1)
                    start += part.height

    return Table(name, empty.columns, rows, read, typed)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, *_BAD_FOOTER) as error:
        raise InputError(f"{name} cannot be read as Parquet: it is damaged or was cut off.") from error


def _check_unpacked(name: str, size: int) -> None:
    if size > limits.UNPACKED:
        raise InputError(
            f"{name} has rows that unpack to over {limits.UNPACKED // limits.MIB:,} MiB at once. "
            "Write it with smaller row groups, and without very long cells."
        )


def _check_row_groups(document: Document) -> None:
    """Polars does not tell the unpacked sizes, so they are taken from the file's footer."""
    with document.open() as stream:
        stream.seek(-8, os.SEEK_END)
        length = int.from_bytes(stream.read(4), "little")
        stream.seek(-8 - length, os.SEEK_END)
        footer = _thrift(io.BytesIO(stream.read(min(length, 32 * limits.MIB))), 12)
    for group in footer[4]:  # FileMetaData.row_groups[].columns[].meta_data.total_uncompressed_size
        _check_unpacked(document.name, sum(column[3][6] for column in group[1]))
        # Lists of one repeated value pack to nearly nothing. These fields are num_values and num_rows.
        _check_unpacked(document.name, 64 * sum(max(column[3][5] - group[3], 0) for column in group[1]))


def _thrift(stream: BinaryIO, kind: int) -> Any:
    """One value in Thrift's compact protocol. A struct is a dict by field number."""
    if kind in (4, 5, 6):  # integers
        number = _varint(stream)
        return (number >> 1) ^ -(number & 1)
    if kind in (1, 2, 3, 7, 8):  # a Boolean in a list, a byte, a double, text
        size = _varint(stream) % (1 << 32) if kind == 8 else 8 if kind == 7 else 1
        return stream.read(size) if size == 0 else stream.read(size)[0]
    if kind in (9, 10):  # a list
        count, inner = divmod(stream.read(1)[0], 16)
        return [_thrift(stream, inner) for _ in range(_varint(stream) if count == 15 else count)]
    if kind != 12:
        raise ValueError(f"Thrift type {kind}")
    fields, number = {}, 0
    while byte := stream.read(1)[0]:
        step, inner = divmod(byte, 16)
        number = number + step if step else _thrift(stream, 4)
        fields[number] = inner == 1 if inner in (1, 2) else _thrift(stream, inner)
    return fields


def _varint(stream: BinaryIO) -> int:
    number = 0
    for shift in range(0, 63, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("a number without an end")
