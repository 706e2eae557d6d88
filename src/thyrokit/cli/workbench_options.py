"""The options that `compare` and `train` share."""

from pathlib import Path
from typing import Annotated

import typer

from thyrokit.cli.common import refuse_overwriting
from thyrokit.errors import InputError


def _option(name: str, metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar=metavar, help=help)


TableArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A labelled table, - for standard input, or ann, garvan or new-thyroid."
    ),
]
Target = Annotated[str | None, _option("--target", "COLUMN", "The column of labels.")]
Test = Annotated[str | None, _option("--test", "FILE", "A second table, to score on.")]
Group = Annotated[
    str | None, _option("--group", "COLUMN", "Keep rows that share this, such as a patient, together.")
]
Time = Annotated[str | None, _option("--time", "COLUMN", "Test each period on a model of the earlier ones.")]
Ignore = Annotated[
    list[str] | None, _option("--ignore", "COLUMN", "Leave this out of the inputs. May be repeated.")
]
Keep = Annotated[
    list[str] | None, _option("--keep", "COLUMN", "Use this even if it looks like an id or the target.")
]
Text = Annotated[list[str] | None, _option("--text", "COLUMN", "Read this column's numbers as categories.")]
Select = Annotated[str | None, _option("--select", "hedges|network", "Select columns, inside each fold.")]
Features = Annotated[int | None, _option("--features", "N", "Select this many columns.")]
CostFile = Annotated[
    Path | None, _option("--costs", "FILE", "Decide by least expected cost, from this matrix.")
]
Seed = Annotated[int, _option("--seed", "N", "Settles the folds and the models' random numbers.")]
Jobs = Annotated[int | None, _option("--jobs", "N", "Processes. By default one a core, for long runs.")]


def check_output(output: Path | None, inputs: list[str | Path | None]) -> None:
    """Refuse, before long work, an output that is an input or cannot be written."""
    refuse_overwriting(output, inputs)
    if output and (output.is_dir() or not output.resolve().parent.is_dir()):
        reason = "it is a folder" if output.is_dir() else "its folder does not exist"
        raise InputError(f"Cannot write {output}: {reason}.")
