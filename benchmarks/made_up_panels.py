"""Seeded made-up panels with a realistic spread of results."""

import numpy as np
import polars as pl

_FLAGS = {
    "on_levothyroxine": 0.13, "on_antithyroid": 0.012, "acutely_ill": 0.04, "thyroid_surgery": 0.015,
    "radioiodine": 0.018, "query_hypothyroid": 0.07, "query_hyperthyroid": 0.07, "on_lithium": 0.01,
    "goitre": 0.01, "tumour": 0.025, "psychiatric": 0.045, "pregnant": 0.012,
}  # fmt: skip


def made_up_panels(rows, seed=0, totals=False):
    """TSH, FT4 and FT3 with a few flags; or, with `totals`, the Garvan archive's five tests and twelve flags."""
    random = np.random.default_rng(seed)
    state = random.choice([0.0, -1.0, 1.0], rows, p=[0.8, 0.1, 0.1]) * random.gamma(2, 0.5, rows)

    def result(median, spread, slope, decimals, share):
        values = median * np.exp(random.normal(0, spread, rows) + slope * np.clip(state, -2.4, 4))
        column = pl.Series(
            np.where(random.random(rows) < share, values.round(decimals), np.nan), nan_to_null=True
        )
        return column if decimals else column.cast(pl.Int64)

    sex = random.choice(["F", "M"], rows, p=[0.68, 0.32])
    columns = {
        "id": np.arange(rows) + 10**7,
        "age": random.normal(52, 18, rows).clip(1, 99).astype(int),
        "sex": sex,
    }
    for name, share in list(_FLAGS.items())[: None if totals else 3]:
        columns[name] = np.where(
            (random.random(rows) < share) & ((sex == "F") | (name != "pregnant")), "yes", "no"
        )
    columns["TSH (mIU/L)"] = result(1.5, 0.55, -2.2, 2, 0.91 if totals else 1)
    if totals:
        columns |= {
            "TT3 (nmol/L)": result(1.9, 0.3, 0.45, 1, 0.72),
            "TT4 (nmol/L)": result(104, 0.2, 0.45, 0, 0.95),
            "T4U": result(0.97, 0.16, 0, 2, 0.91),
            "FTI (nmol/L)": result(108, 0.18, 0.45, 0, 0.91),
        }
    else:
        columns |= {
            "FT4 (pmol/L)": result(15.5, 0.14, 0.45, 1, 0.6),
            "FT3 (pmol/L)": result(4.7, 0.15, 0.5, 1, 0.15),
        }
    return pl.DataFrame(columns)
