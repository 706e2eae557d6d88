"""Columns with few distinct values, on which plain clinical logic runs at the speed of arrays."""

import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import polars as pl

_FEW = 8


@dataclass(frozen=True)
class Coded:
    """Row `i` holds `values[codes[i]]`."""

    values: list[Any]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Iterable[Hashable]) -> "Coded":
        cells = list(cells)
        places = dict(zip(dict.fromkeys(cells), count()))
        return cls(list(places), np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)))

    @classmethod
    def of_array(cls, cells: np.ndarray) -> "Coded":
        if len(cells) == 1:
            return cls.constant(cells[0].item(), 1)
        rows, codes = _distinct(cells)
        return cls(cells[rows].tolist(), codes)

    @classmethod
    def constant(cls, value: Any, rows: int) -> "Coded":
        return cls([value], np.zeros(rows, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> Any:
        return self.values[self.codes[row]]

    def map(self, function: Callable[[Any], Hashable]) -> "Coded":
        if len(self.values) == 1:
            return Coded([function(self.values[0])], self.codes)
        results = Coded.of(map(function, self.values))
        return Coded(results.values, results.codes[self.codes])

    def take(self, rows: np.ndarray) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def part(self, rows: np.ndarray | slice) -> "Coded":
        """Some rows, without the values that only other rows hold."""
        used = Coded.of_array(self.codes[rows])
        return Coded([self.values[code] for code in used.values], used.codes)

    def array(self, function: Callable[[Any], Any], dtype: type = float) -> np.ndarray:
        """`function` of each row. In a float array None becomes NaN."""
        return np.array([function(value) for value in self.values], dtype=dtype)[self.codes]

    def series(
        self, name: str, dtype: pl.DataType, function: Callable[[Any], Any] | None = None
    ) -> pl.Series:
        values = self.values if function is None else [function(value) for value in self.values]
        if dtype.is_nested() and len(values) > _FEW:  # Polars builds nested values far sooner from JSON
            distinct = pl.Series(name, map(json.JSONEncoder().encode, values), pl.String).str.json_decode(
                dtype
            )
        else:
            distinct = pl.Series(name, values, dtype=dtype)
        return distinct if len(values) == len(self) == 1 else distinct.gather(self.codes)

    def to_list(self) -> list[Any]:
        return [self.values[code] for code in self.codes.tolist()]


def combine(function: Callable[..., Hashable], *columns: Coded) -> Coded:
    """`function` of each row's values, called once for each distinct combination of them."""
    if not len(columns[0]):
        return Coded([], columns[0].codes)
    varying = [column for column in columns if len(column.values) > 1]
    if not varying:
        return Coded([function(*(column.values[0] for column in columns))], columns[0].codes)
    keys, span = np.zeros(len(columns[0]), dtype=np.int64), 1
    for column in varying:
        if span * len(column.values) >= 1 << 62:
            keys, span = np.unique(keys, return_inverse=True)[1], len(keys)
        keys = keys * len(column.values) + column.codes
        span *= len(column.values)
    rows, places = _distinct(keys)
    return Coded.of(map(function, *(column.take(rows).to_list() for column in columns))).take(places)


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each distinct whole number, and each row's place among those."""
    if len(keys) > 1000 and int(keys.max()) - int(keys.min()) < 8 * len(keys):  # no need to sort
        offsets = keys.astype(np.int64) - keys.min()
        rows = np.full(offsets.max() + 1, -1)
        rows[offsets] = np.arange(len(keys))
        return rows[rows >= 0], (np.cumsum(rows >= 0, dtype=np.int32) - 1)[offsets]
    _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
    return rows, places.astype(np.int32)
