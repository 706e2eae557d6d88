"""The public thyroid tables, typed and named."""

from collections.abc import Callable

import numpy as np
import polars as pl

from thyrokit.datasets.download import uci_file
from thyrokit.errors import InputError

CREDIT = "UCI Thyroid Disease, doi 10.24432/C5D010, CC BY 4.0"
# The request form's boxes, in the order of the files. "Query on" means that the treatment is unknown.
FLAGS = (
    "on_levothyroxine", "query_on_levothyroxine", "on_antithyroid", "acutely_ill", "pregnant",
    "thyroid_surgery", "radioiodine", "query_hypothyroid", "query_hyperthyroid", "on_lithium", "goitre",
    "tumour", "pituitary_disease", "psychiatric",
)  # fmt: skip
# The column of each result. Its header states the unit, so that an exported file explains itself.
RESULTS = {
    "tsh": "tsh (mIU/L)",
    "tt3": "tt3 (nmol/L)",
    "tt4": "tt4 (nmol/L)",
    "t4u": "t4u",
    "fti": "fti (nmol/L)",
    "tbg": "tbg (mg/L)",
}
# Classes in the order of the files' codes 1, 2 and 3.
ANN_CLASSES = ("primary_hypothyroid", "subclinical_hypothyroid", "not_hypothyroid")
NEW_THYROID_CLASSES = ("normal", "hyperthyroid", "hypothyroid")
# The diagnosis letters of each class. H, central hypothyroidism, is never the likelier diagnosis.
GARVAN_CLASSES = {
    "no_comment": "-",
    "hyperthyroid": "ABCD",
    "primary_hypothyroid": "EF",
    "subclinical_hypothyroid": "G",
    "non_thyroidal_illness": "K",
    "binding_protein": "IJS",
    "discordant": "RT",
    "replacement_adequate": "L",
    "replacement_under": "M",
    "replacement_over": "N",
    "antithyroid_treatment": "OPQ",
}
OLDEST_YEARS = 120  # the archive has four ages of 455 or more

# The ann files hold each number divided by this.
_ANN_SCALES = {"age": 100, **dict(zip(RESULTS.values(), (1000, 100, 1000, 10, 1000), strict=False))}
_ANN_COLUMNS = ("age", "sex", *FLAGS, *list(_ANN_SCALES)[1:])


def load(name: str) -> pl.DataFrame:
    """The table `ann-train`, `ann-test`, `garvan` or `new-thyroid`, whose target is the column `class`.

    The ann tables keep the constants with which their authors filled missing results. They are rows of
    `garvan`, so never train on one and test on the other. A `garvan` id starts with the date, as YYMMDD.
    """
    if name not in _TABLES:
        raise InputError(f"There is no public table named {name!r}. Choose from {', '.join(NAMES)}.")
    file, parse = _TABLES[name]
    content = uci_file(file)
    try:
        table = parse(content)
        if table.is_empty() or any(table[name].has_nulls() for name in ("id", "class") if name in table):
            raise ValueError("empty or cut short")
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(f"{file} is not laid out like UCI's file of that name. Get a new copy.") from error
    return table


def ann_as_published(table: pl.DataFrame) -> np.ndarray:
    """The 21 inputs of an ann table exactly as the papers had them, each between 0 and 1."""
    numbers = table.with_columns(pl.col("sex") == "M").select(pl.col(_ANN_COLUMNS).cast(pl.Float64))
    return np.round(numbers.to_numpy() / [_ANN_SCALES.get(name, 1) for name in _ANN_COLUMNS], 9)


def _class_names(names: tuple[str, ...]) -> pl.Expr:
    return pl.col("class").cast(pl.Int64).replace_strict(dict(enumerate(names, start=1)))


def _ann(content: bytes) -> pl.DataFrame:
    rows = np.array(content.split(), dtype=float).reshape(-1, len(_ANN_COLUMNS) + 1)
    return pl.DataFrame(rows, schema=[*_ANN_COLUMNS, "class"], orient="row").with_columns(
        pl.col(FLAGS) == 1,
        pl.col("sex").cast(pl.Int64).replace_strict({0: "F", 1: "M"}),
        _class_names(ANN_CLASSES),
        *((pl.col(name) * scale).round(6) for name, scale in _ANN_SCALES.items()),
    )


def _garvan(content: bytes) -> pl.DataFrame:
    results = [name for result in RESULTS.values() for name in (f"{result} measured", result)]
    schema = dict.fromkeys(["age", "sex", *FLAGS, *results, "referrer", "diagnosis"], pl.String)
    cells = pl.read_csv(content.strip(), has_header=False, schema=schema, null_values="?")
    age, diagnosis = pl.col("age").cast(pl.Float64), pl.col("diagnosis")
    by_letter = {letter: name for name, letters in GARVAN_CLASSES.items() for letter in letters}
    return cells.select(
        diagnosis.str.extract(r"\[(\d+)\]").cast(pl.Int64).alias("id"),
        pl.when(age <= OLDEST_YEARS).then(age),
        "sex",
        pl.col(FLAGS) == "t",
        pl.col(list(RESULTS.values())).cast(pl.Float64),
        # "X|Y" reads "consistent with X, but more likely Y"
        diagnosis.str.replace(r".*\|", "").str.head(1).replace_strict(by_letter).alias("class"),
    )


def _new_thyroid(content: bytes) -> pl.DataFrame:
    # The source states no units; these are the ones that the sizes of the values fit.
    inputs = ["t3_resin_uptake (%)", "tt4 (ug/dL)", "tt3 (ng/mL)", "tsh (mIU/L)", "rise_after_trh (mIU/L)"]
    schema = dict.fromkeys(["class", *inputs], pl.Float64)
    cells = pl.read_csv(content.strip(), has_header=False, schema=schema)
    return cells.select(*inputs, _class_names(NEW_THYROID_CLASSES))


_TABLES: dict[str, tuple[str, Callable[[bytes], pl.DataFrame]]] = {
    "ann-train": ("ann-train.data", _ann),
    "ann-test": ("ann-test.data", _ann),
    "garvan": ("thyroid0387.data", _garvan),
    "new-thyroid": ("new-thyroid.data", _new_thyroid),
}
NAMES = tuple(_TABLES)
