"""Which inputs moved the second opinion, found by hiding each in turn, and how to say so."""

import numpy as np
import polars as pl

from thyrokit.models.predictors import Predictor
from thyrokit.panels.opinion_inputs import INPUTS, RESULTS, position

MOST_REASONS = 3
LEAST_CHANGE = 0.02

# Results that can be worked out from each other are hidden together; one alone would seem not to matter.
_T4 = ("ft4", "tt4", "t4u")
_GROUPS = (_T4, *((name,) for name in INPUTS if name not in _T4))
_RESULT_NAMES = {"tt4": "total T4", "tt3": "total T3"}
_NO_AND_YES = {
    "sex": ("female sex", "male sex"),
    "on_levothyroxine": ("not taking levothyroxine", "taking levothyroxine"),
    "on_antithyroid": ("not taking an antithyroid drug", "taking an antithyroid drug"),
    "acutely_ill": ("not being acutely ill", "acute illness"),
    "pregnant": ("not being pregnant", "pregnancy"),
    "thyroid_surgery": ("having had no thyroid surgery", "past thyroid surgery"),
    "radioiodine": ("having had no radioiodine", "past radioiodine"),
    "query_hypothyroid": ("hypothyroidism not being suspected", "suspected hypothyroidism"),
    "query_hyperthyroid": ("hyperthyroidism not being suspected", "suspected hyperthyroidism"),
    "on_lithium": ("not taking lithium", "taking lithium"),
    "goitre": ("having no goitre", "a goitre"),
    "tumour": ("having no tumour", "a tumour"),
    "psychiatric": ("having no psychiatric illness", "psychiatric illness"),
}


def reasons(
    network: Predictor, panels: pl.DataFrame, columns: np.ndarray, probabilities: np.ndarray
) -> list[list[str]]:
    """For each panel, sentences such as "A high TSH raised it from 4% to 91%", about its likeliest class."""
    likeliest, now = probabilities.argmax(axis=1), probabilities.max(axis=1)
    without = np.tile(now[:, None], len(_GROUPS))
    for number, group in enumerate(_GROUPS):
        places = [INPUTS.index(name) for name in group]
        rows = np.flatnonzero(~np.isnan(columns[places]).all(axis=0))
        fewer = columns[:, rows]
        fewer[places] = np.nan
        without[rows, number] = network.predict_proba(fewer.T)[np.arange(len(rows)), likeliest[rows]]
    change = np.abs(without - now[:, None])
    strongest = np.argsort(-change, axis=1, kind="stable")[:, :MOST_REASONS]
    is_index = np.isnan(position(panels, "ft4", "ft4"))
    sentences: list[list[str]] = [[] for _ in now]
    for row, rank in np.argwhere(np.take_along_axis(change, strongest, axis=1) >= LEAST_CHANGE).tolist():
        number = strongest[row, rank]
        values = {name: columns[INPUTS.index(name), row] for name in _GROUPS[number]}
        what = " with ".join(
            _words("fti" if name == "ft4" and is_index[row] else name, value)
            for name, value in values.items()
            if not np.isnan(value)
        )
        before, after = without[row, number], now[row]
        moved = f"{'raised' if after > before else 'lowered'} it from {_percent(before)} to {_percent(after)}"
        sentences[row].append(f"{what[0].upper()}{what[1:]} {moved}")
    return sentences


def _words(name: str, value: float) -> str:
    if name in (*RESULTS, "fti"):
        level = "low" if value < 0 else "high" if value > 1 else "normal"
        return f"a {level} {_RESULT_NAMES.get(name, name.upper())}"
    return f"age {value:.0f}" if name == "age" else _NO_AND_YES[name][int(value)]


def _percent(probability: float) -> str:
    return "under 1%" if probability < 0.005 else "over 99%" if probability >= 0.995 else f"{probability:.0%}"
