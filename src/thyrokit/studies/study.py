"""What a reproduced study returns. Each study's module has `run(progress) -> Study`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from thyrokit.evaluation.report import Block, Section, Table, shown

Progress = Callable[[int, int, str], None]  # steps done, steps in all, and what is being done


def quiet(done: int, total: int, what: str) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Row:
    """A published figure beside ours. `spread` is our lowest and highest over seeds."""

    measure: str
    published: float | None
    obtained: float | None
    spread: tuple[float, float] | None = None
    format: str = ".3f"


def over_seeds(measure: str, published: float | None, values: ArrayLike, format: str = ".3f") -> Row:
    """The row of a figure obtained once per seed: its median and range."""
    seen = np.asarray(values, dtype=float)
    spread = (float(seen.min()), float(seen.max())) if len(seen) > 1 else None
    return Row(measure, published, float(np.median(seen)), spread, format)


@dataclass(frozen=True)
class Study:
    """`notes` stand above the rows and `blocks` below them. `files` are further CSV files, by file name."""

    name: str
    title: str
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    blocks: Sequence[Block] = ()
    files: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def as_record(self) -> dict[str, Any]:
        """The study without its plots, with every digit of its figures."""
        return {
            "study": self.name,
            "title": self.title,
            "rows": [
                {"measure": r.measure, "published": r.published, "obtained": r.obtained, "spread": r.spread}
                for r in self.rows
            ],
            "notes": self.notes,
            "tables": [
                {"title": b.title, "rows": b.data.to_dicts()} for b in self.blocks if isinstance(b, Table)
            ],
        }

    def section(self) -> Section:
        """The study as a part of a report."""
        columns = {
            "Measure": [row.measure for row in self.rows],
            "Published": [shown(row.published, row.format) for row in self.rows],
            "Obtained": [shown(row.obtained, row.format) for row in self.rows],
            "Range over seeds": [
                " to ".join(shown(end, row.format) for end in row.spread or ()) for row in self.rows
            ],
        }
        figures = pl.DataFrame({name: cells for name, cells in columns.items() if any(cells)})
        return Section(self.title, [*self.notes, Table("Results", figures), *self.blocks], self.name)
