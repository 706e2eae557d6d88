"""Records to CSV, TSV, JSON, JSON Lines, Parquet and Excel."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import Full, Queue
from typing import Any, BinaryIO

import polars as pl

from thyrokit.errors import InputError
from thyrokit.formats.delimited_output import names_in, write_delimited
from thyrokit.formats.records import leaf_columns
from thyrokit.formats.table import FAULT, ROW

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")

Batches = Iterator[pl.DataFrame]


def flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its structs spread under dotted names, and its lists joined by ";"."""
    leaves = [leaf for column in frame.get_columns() for leaf in leaf_columns(column)]
    taken: set[str] = set()
    for place, leaf in enumerate(leaves):  # a column carried through may already have a dotted name
        name = _free(leaf.name, taken)
        leaves[place] = leaf.alias(name)
        taken.add(name)
    frame = pl.DataFrame(leaves)
    joined = [_joined(pl.col(leaf.name), leaf.dtype) for leaf in leaves if leaf.dtype.is_nested()]
    return frame.with_columns(joined) if joined else frame


def _joined(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    assert isinstance(dtype, pl.List | pl.Array)
    cells = cells.arr.to_list() if isinstance(dtype, pl.Array) else cells
    if isinstance(dtype.inner, pl.Struct):
        cells = cells.list.eval(pl.element().struct.json_encode())
    elif isinstance(dtype.inner, pl.List | pl.Array):
        cells = cells.list.eval(_joined(pl.element(), dtype.inner))
    text = cells.cast(pl.List(pl.String)).list.join(";")
    return pl.when(cells.list.len() > 0).then(text)


def _free(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"input.{name}"
    return name


def carry_through(records: pl.DataFrame, inputs: pl.DataFrame) -> pl.DataFrame:
    """The records, then the columns of `inputs`, row for row; as input.NAME where the name is taken."""
    ours = {name for column in records.columns for name in names_in(column)}
    if any("." in name for name in inputs.columns):
        ours.update(leaf.name for column in records.clear().get_columns() for leaf in leaf_columns(column))
    taken, carried = ours | {*inputs.columns}, []
    for column in inputs.get_columns():
        if column.name not in (ROW, FAULT):
            carried.append(column.alias(_free(column.name, taken)) if column.name in ours else column)
            taken.add(carried[-1].name)
    return records.hstack(carried)


def write_records(
    batches: Iterable[pl.DataFrame] | pl.DataFrame,
    stream: BinaryIO,
    format: str,
    *,
    highlight: tuple[str, str] | None = None,
) -> None:
    """Write the batches as one table. All must have the first one's columns.

    JSON, JSON Lines and Parquet keep nested columns; the others are flattened. In Excel, the rows where the
    column `highlight[0]` holds `highlight[1]` are coloured.
    """
    if format not in FORMATS:
        raise InputError(f"Cannot write {format!r}. The formats are {', '.join(FORMATS)}.")
    frames = _alike(iter([batches] if isinstance(batches, pl.DataFrame) else batches))
    if format == "xlsx":
        from thyrokit.formats.worklist import write_worklist

        write_worklist(map(flatten, frames), stream, highlight)
        return
    writers: dict[str, Callable[[Batches, BinaryIO], None]] = {
        "csv": partial(_write_delimited, separator=","),
        "tsv": partial(_write_delimited, separator="\t"),
        "jsonl": _write_json_lines,
        "json": _write_json,
        "parquet": _write_parquet,
    }
    first = next(frames, pl.DataFrame())
    second = next(frames, None)
    try:
        if second is None:
            writers[format](iter([first]), stream)
        else:
            rest = chain([first, second], frames)
            del first, second
            _overlapped(writers[format], rest, stream)
    except (OSError, pl.exceptions.ComputeError) as error:
        if code := re.search(r"\(os error ([0-9]+)\)$", str(error)):  # how Polars tells of a full disk
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise
    stream.flush()


def _alike(batches: Batches) -> Batches:
    schema = None
    for batch in batches:
        schema = schema or batch.schema
        if batch.schema != schema:
            if set(batch.columns) != set(schema):
                raise ValueError(f"The batches' columns differ: {sorted({*batch.columns} ^ {*schema})}")
            batch = batch.select(pl.col(name).cast(_widened(dtype)) for name, dtype in schema.items())
        yield batch


def _widened(dtype: pl.DataType) -> pl.DataType:
    """A later batch may hold text that the first one's Enum or Null type has no room for."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _widened(field.dtype) for field in dtype.fields})  # type: ignore[arg-type]
    if isinstance(dtype, pl.List):
        return pl.List(_widened(dtype.inner))  # type: ignore[arg-type]
    return pl.String() if dtype in (pl.Enum, pl.Categorical, pl.Null) else dtype


def _overlapped(write: Callable[[Batches, BinaryIO], None], batches: Batches, stream: BinaryIO) -> None:
    """Write in a second thread while this one, which gets Ctrl-C, computes the next batch."""
    queue: Queue[pl.DataFrame | BaseException | None] = Queue(maxsize=1)

    def taken() -> Batches:
        while (item := queue.get()) is not None:
            if isinstance(item, BaseException):  # so that a failed run's output never looks complete
                raise RuntimeError("stopped")
            yield item

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write, taken(), stream)

        def hand_over(item: pl.DataFrame | BaseException | None) -> bool:
            while not writing.done():
                with suppress(Full):
                    queue.put(item, timeout=0.05)
                    return True
            return False

        try:
            all(map(hand_over, batches))
            hand_over(None)
        except BaseException as error:
            hand_over(error)
            raise
        finally:
            with suppress(Full):  # frees a reader that Polars left waiting after a failed write
                queue.put_nowait(None)
        writing.result()


def _write_delimited(batches: Batches, stream: BinaryIO, separator: str) -> None:
    write_delimited(map(flatten, batches), stream, separator)


def _write_json_lines(batches: Batches, stream: BinaryIO) -> None:
    for batch in batches:
        batch.write_ndjson(_flushed(stream))


def _write_json(batches: Batches, stream: BinaryIO) -> None:
    opening = b"[\n"
    for batch in batches:
        for part in batch.iter_slices(10_000):
            lines = io.BytesIO()
            part.write_ndjson(lines)
            stream.write(opening + lines.getvalue()[:-1].replace(b"\n", b",\n"))
            opening = b",\n"
    stream.write(b"[]\n" if opening == b"[\n" else b"\n]\n")


def _write_parquet(batches: Batches, stream: BinaryIO) -> None:
    from polars.io.plugins import register_io_source

    first = next(batches)
    schema = {name: _widened(dtype) for name, dtype in first.schema.items()}
    frames = (batch.cast(schema) for batch in chain([first], batches))  # type: ignore[arg-type]
    watched = _WatchedStream(stream)
    try:
        register_io_source(lambda *_: frames, schema=schema).sink_parquet(watched, row_group_size=100_000)  # type: ignore[call-overload]
    finally:
        if watched.error:
            raise watched.error


class _WatchedStream(io.RawIOBase):
    """Keeps the error of a failed write, which Polars' Parquet writer does not always pass on."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return self.stream.write(data)
        except OSError as error:
            self.error = error
            raise


def _flushed(stream: BinaryIO) -> BinaryIO:
    stream.flush()  # Polars writes to the file itself
    return stream
