"""Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from thyrokit.errors import InputError
from thyrokit.formats.records import as_cells
from thyrokit.formats.sources import Document
from thyrokit.formats.table import Table, numbered


def read_parquet(document: Document) -> Table:
    name, content = document.name, document.content
    with _refusing_damage(name):
        source = content.resolve() if isinstance(content, Path) else content
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        empty, typed = as_cells(name, pl.DataFrame(schema=scan.collect_schema()))
        rows = scan.select(pl.len()).collect().item()
    step = max(1, min(500_000, 8_000_000 // max(empty.width, 1)))

    def read() -> Iterator[pl.DataFrame]:
        for start in range(0, rows, step):
            with _refusing_damage(name):
                frame = scan.slice(start, step).collect()
                for part in frame.iter_slices(100_000):
                    yield numbered(as_cells(name, part)[0], start + 1)
                    start += part.height

    return Table(name, empty.columns, rows, read, typed)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name} cannot be read as Parquet: it is damaged or was cut off.") from error
