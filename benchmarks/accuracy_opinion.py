"""`python -m benchmarks.accuracy_opinion` scores the second opinion beside four peers at their defaults.

`forward` is the validation that chose the recipe, `test` is 1986-87, and `stand-in` compares the shipped
model's opinions from free and from total hormones. That needs `panels/nhanes.csv` under THYROKIT_DATA.
"""

import argparse
import os
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

from benchmarks.accuracy_auto import PEERS as BOOSTERS
from benchmarks.accuracy_auto import row
from thyrokit.datasets.public import load
from thyrokit.evaluation.metrics import confusion, encode, kappa, log_losses, score
from thyrokit.evaluation.release import released_share
from thyrokit.evaluation.uncertainty import paired_difference
from thyrokit.panels.opinion.model import opinions
from thyrokit.studies.garvan import JANUARY_1986, predicted
from thyrokit.studies.recipes.opinion import CLASSES, as_panels, train

OURS = "Second opinion"
PEERS = {**BOOSTERS, "Random forest": lambda: RandomForestClassifier(500, random_state=0)}
# Ids start with the date. Each period is predicted by a model trained on everything before it.
PERIODS = {"forward": (850_401_000, 850_701_000, 851_001_000, JANUARY_1986), "test": (JANUARY_1986, 10**9)}
NHANES = {
    "TSH (uIU/mL)": "tsh",
    "Free T4 (ng/dL)": "ft4",
    "Free T3 (pg/mL)": "ft3",
    "Total T4 (ug/dL)": "tt4",
    "Total T3 (ng/dL)": "tt3",
}
BECKMAN_TSH = (0.38, 5.33)


def fit_and_predict(name, before, period):
    if name == OURS:
        return predicted(train(before), as_panels(period))[0]
    X, later = (
        rows.drop("id", "class").with_columns(pl.col("sex") == "M").cast(pl.Float64).to_numpy()
        for rows in (before, period)
    )
    return PEERS[name]().fit(X, encode(before["class"], CLASSES)).predict_proba(later)


def beside_peers(starts):
    archive, ids, names = load("garvan"), pl.col("id"), [OURS, *PEERS]
    folds = [(archive.filter(ids < a), archive.filter(ids >= a, ids < b)) for a, b in pairwise(starts)]
    truth = encode(pl.concat(period["class"] for _, period in folds), CLASSES)
    fits = iter(Parallel(-1)(delayed(fit_and_predict)(name, *fold) for name in names for fold in folds))
    results = {name: np.vstack([next(fits) for _ in folds]) for name in names}
    row(f"{len(truth):,} panels", "Errors", "Macro F1", "Log loss", "More than ours ± SE", "Released")
    row("---", *["--:"] * 5)
    for name, probabilities in results.items():
        scores = score(truth, probabilities)
        gap = paired_difference(log_losses(truth, probabilities), log_losses(truth, results[OURS]))
        released = released_share(probabilities.max(axis=1), probabilities.argmax(axis=1) != truth)
        more = "" if name == OURS else f"{gap.value:.3f} ± {gap.standard_error:.3f}"
        row(
            name,
            str(scores.errors),
            f"{scores.macro_f1:.3f}",
            f"{scores.log_loss:.3f}",
            more,
            f"{released:.1%}",
        )


def stand_in(path):
    """Adults with every result. T4 and T3 limits hold the central 95% of the untreated with a normal TSH."""
    people = pl.read_csv(path, infer_schema_length=None).rename(NHANES).drop_nulls(list(NHANES.values()))
    people = people.filter(pl.col("age") >= 18).with_columns(pl.col("pregnant", "on_levothyroxine") == "yes")
    normal = pl.col("tsh").is_between(*BECKMAN_TSH)
    healthy, hormones = people.filter(normal, ~pl.col("on_levothyroxine")), ("ft4", "ft3", "tt4", "tt3")
    limits = {name: (healthy[name].quantile(0.025), healthy[name].quantile(0.975)) for name in hormones}
    for name, (low, high) in {**limits, "tsh": BECKMAN_TSH}.items():
        people = people.with_columns(pl.lit(low).alias(f"{name}_low"), pl.lit(high).alias(f"{name}_high"))
    row("With TSH", "Adults", "People", "Same class", "Kappa", "Probability moved")
    row("---", "---", *["--:"] * 4)
    for title, free, total in (
        ("FT4 against total T4", {"ft4"}, {"tt4"}),
        ("FT4, FT3 against total T4, T3", {"ft4", "ft3"}, {"tt4", "tt3"}),
    ):
        for who, group in {"all": people, "TSH abnormal": people.filter(~normal)}.items():
            a, b = (opinions(group.drop({*hormones} - shown)).probabilities for shown in (free, total))
            matrix = confusion(a.argmax(axis=1), b.argmax(axis=1), len(CLASSES))
            same, moved = np.trace(matrix) / len(a), np.abs(a - b).sum(axis=1).mean() / 2
            row(title, who, f"{len(a):,}", f"{same:.1%}", f"{kappa(matrix):.2f}", f"{moved:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=[*PERIODS, "stand-in"], help="all three if not given")
    only = parser.parse_args().only
    if "THYROKIT_DATA" not in os.environ:
        sys.exit("Set THYROKIT_DATA to the folder of the reference data.")
    for part in [only] if only else [*PERIODS, "stand-in"]:
        print(f"\n{part}\n")
        if part in PERIODS:
            beside_peers(PERIODS[part])
        else:
            stand_in(Path(os.environ["THYROKIT_DATA"], "panels/nhanes.csv"))


if __name__ == "__main__":
    main()
