"""Rows sorted into bins and kept compressed in memory, so that a large table is worked a bin at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from io import BytesIO

import polars as pl

_LOOSE_ROWS = 400_000


class Bins:
    """`key` numbers each row's bin. While there are few rows they stay together as they are, in one bin."""

    def __init__(self, key: Callable[[pl.DataFrame], pl.Series]) -> None:
        self.rows = 0
        self._key = key
        self._loose: list[pl.DataFrame] = []
        self._packed: dict[int, list[bytes]] = defaultdict(list)

    def add(self, frame: pl.DataFrame) -> None:
        self.rows += frame.height
        self._loose.append(frame)
        if sum(part.height for part in self._loose) > _LOOSE_ROWS:
            self._pack()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """The bins in order of their numbers. A column that only some frames had is null for the others."""
        if self._packed:
            self._pack()
            for number in sorted(self._packed):
                yield pl.concat(map(pl.read_ipc, self._packed[number]), how="diagonal", rechunk=True)
        elif len(self._loose) == 1 and self.rows:
            yield self._loose[0]
        elif self.rows:
            yield pl.concat(self._loose, how="diagonal", rechunk=True)

    def _pack(self) -> None:
        if not self._loose:
            return
        frame, self._loose = pl.concat(self._loose, how="diagonal"), []
        frame = frame.with_columns(self._key(frame).alias("__bin"))
        for (number,), part in frame.partition_by("__bin", as_dict=True, include_key=False).items():
            packed = BytesIO()
            part.write_ipc(packed, compression="lz4")
            self._packed[number].append(packed.getvalue())
