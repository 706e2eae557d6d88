"""The order in which a person should read reports, and the columns that they need first."""

from collections.abc import Iterator

import polars as pl

from thyrokit.panels.interpret import Interpretation

# 0 comes first. Any error may hide an urgent result, so errors come before all that is not urgent.
PRIORITY = (
    pl.when(pl.col("urgency") == "urgent")
    .then(0)
    .when(pl.col("status") == "error")
    .then(1)
    .when(pl.col("urgency") == "soon")
    .then(2)
    .when(pl.col("status") == "no_results")
    .then(4)
    .when("review")
    .then(3)
    .otherwise(5)
)
_FIRST = ("id", "patient", "collected", "urgency", "review", "pattern", "treatment", "comment", "problems")


def worklist(run: Interpretation) -> Iterator[pl.DataFrame]:
    """The records in input order, with what a reader of a spreadsheet looks for on the left."""
    for batch in run.batches(flat=True):
        yield batch.select(*_FIRST, pl.exclude(_FIRST))
