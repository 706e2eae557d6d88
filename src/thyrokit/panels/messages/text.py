"""Small expressions shared by the steps that gather results into panels."""

import polars as pl

from thyrokit.panels.analytes import analytes


def is_used(rows: pl.DataFrame, column: str) -> bool:
    return rows.get_column(column).count() > 0


def adding(column: str, condition: pl.Expr, sentence: pl.Expr) -> pl.Expr:
    """The column, with a sentence added on a line of its own where the condition holds."""
    longer = pl.concat_str(column, sentence, separator="\n", ignore_nulls=True)
    return pl.when(condition).then(longer).otherwise(column)


def label() -> pl.Expr:
    """The name of each row's test, for a sentence."""
    labels = {name: test.label for name, test in analytes().items()}
    return pl.col("analyte").replace_strict(labels, default=None, return_dtype=pl.String)


def joined(rows: pl.DataFrame, column: str, separator: str, by: str = "panel") -> pl.DataFrame:
    """The distinct lines of a column in each group, as one text. Groups with none are left out."""
    lines = (
        rows.lazy()
        .select(by, column)
        .drop_nulls()
        .with_columns(pl.col(column).str.split("\n"))
        .explode(column)
    )
    distinct = lines.unique(maintain_order=True).group_by(by).agg(column)
    return distinct.with_columns(pl.col(column).list.join(separator)).collect()
