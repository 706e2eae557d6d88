"""Several nodules in one patient: details given once, and which nodules to sample and to follow."""

import numpy as np
import polars as pl

from thyrokit.nodules import scoring
from thyrokit.nodules.coded import Coded, combine
from thyrokit.nodules.findings import is_blank
from thyrokit.nodules.guidelines import Guideline
from thyrokit.nodules.reading import Nodules
from thyrokit.nodules.sizes import LARGEST_MM

_SHARED = ("age", "sex", "tsh_low", "high_risk_history")


def examinations(nodules: Nodules) -> np.ndarray:
    """A number shared by the nodules of one report, or of one patient on one date in one examination."""
    patients = nodules["patient"].map(lambda name: None if is_blank(name) or name == "0" else name)
    keys = combine(lambda *key: key, patients, nodules["day"], nodules["exam"])
    named = keys.array(lambda key: key[0] is not None, bool) & ~nodules["report"].array(bool, bool)
    return np.where(named, keys.codes, len(keys.values) + nodules.rows)


def share_details(nodules: Nodules, exams: np.ndarray) -> None:
    """What a table says of the patient on one row of an examination holds for its blank rows too."""
    for name in _SHARED:
        column = nodules[name]
        stated = column.array(lambda value: value is not None, bool)
        if stated.any() and not stated.all():
            # Where rows differ, the cautious answer is written last: the youngest age, and yes over no.
            order = column.array(
                lambda v: 0 if v is None else -v if isinstance(v, float) else v in (True, "M")
            )
            rows = np.flatnonzero(stated)[np.argsort(order[stated], kind="stable")]
            known = np.full(exams.max() + 1, -1)
            known[exams[rows]] = column.codes[rows]
            codes = np.where(stated | (known[exams] < 0), column.codes, known[exams])
            nodules.columns[name] = Coded(column.values, codes)


def outranked(nodules: Nodules, exams: np.ndarray, rules: Guideline) -> np.ndarray:
    """Whether each nodule is certainly beyond the number that the guideline would sample, or follow.

    Nodules rank by points and then by size. One with blanks is outranked only at its highest total, and
    outranks only by its lowest. One that already has cytology takes no place.
    """
    beyond = np.zeros(len(nodules), dtype=bool)
    crowded = np.bincount(exams)[exams] > (rules.most_biopsied or len(nodules))
    crowded &= ~nodules["errors"].array(bool, bool) & ~nodules["bethesda"].array(bool, bool)
    if not crowded.any():
        return beyond
    part = nodules.part(crowded)
    sizes = part["size_mm"].map(lambda size: size and max(size))
    scores = scoring.scores(rules, scoring.Cases.of(part.columns))
    frame = pl.DataFrame(
        {
            "exam": exams[crowded],
            "id": part["id"].series("id", pl.String()),
            "age": part["age"].series("age", pl.Float64()),
            "advice": scores.series("advice", pl.String(), lambda score: score.advice),
            "low": scores.array(lambda s: s.points_range[0]) * 1000 + sizes.array(lambda size: size or 0),
            "high": scores.array(lambda s: s.points_range[1]) * 1000
            + sizes.array(lambda size: size or LARGEST_MM),
        }
    )
    # An exact tie goes by id, so that the order of the file does not matter.
    tie = pl.col("id").fill_null("").rank("ordinal").cast(pl.Int64)
    frame = frame.with_columns((pl.col("low", "high") * 1000).round().cast(pl.Int64) * (1 << 32) - tie)

    def past(advice: str, rivals: list[str], most: int | None) -> pl.Expr:
        bar = (
            frame.filter(pl.col("advice").is_in(rivals))
            .sort("low", descending=True)
            .filter(pl.int_range(1, pl.len() + 1).over("exam") == most)
        )
        bars = pl.col("exam").replace_strict(bar["exam"], bar["low"], default=None, return_dtype=pl.Int64)
        return (pl.col("advice") == advice) & (pl.col("high") < bars)

    # A repeated id or a change of age means scans without dates, and then nothing can be ranked.
    repeats = (pl.col("id").is_not_null() & pl.struct("exam", "id").is_duplicated()).any().over("exam")
    repeats |= (pl.col("age").max() > pl.col("age").min()).over("exam").fill_null(False)
    found = past("biopsy", ["biopsy"], rules.most_biopsied) | past(
        "follow_up", ["biopsy", "follow_up"], rules.most_followed
    )
    beyond[crowded] = frame.select((found & ~repeats).fill_null(False)).to_series().to_numpy()
    return beyond
