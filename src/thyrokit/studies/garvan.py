"""The second opinion's recipe, trained on the Garvan archive's panels of 1984-85 and scored on 1986-87."""

import numpy as np
import polars as pl
from joblib import Parallel, cpu_count, delayed

from thyrokit.datasets.public import load
from thyrokit.evaluation.calibration import calibration_table
from thyrokit.evaluation.metrics import Scores, encode, log_loss, score
from thyrokit.evaluation.plots import calibration_plot, confusion_plot
from thyrokit.evaluation.release import release_outcome, release_threshold, released_share
from thyrokit.evaluation.report import Block, Table
from thyrokit.models.predictors import Predictor
from thyrokit.panels.opinion.inputs import ARCHIVE_INTERVALS, FLAGS, input_columns
from thyrokit.studies.recipes.opinion import CLASSES, RECIPE, Recipe, as_panels, train
from thyrokit.studies.study import Progress, Row, Study, quiet

# An id starts with its date.
JULY_1985, JANUARY_1986 = 850_701_000, 860_101_000
# What a present-day laboratory might send: the results, and the other inputs.
MASKS = {
    "TSH": (("tsh",), ()),
    "TSH, FT4": (("tsh", "fti"), ()),
    "TSH, FT4, age, sex": (("tsh", "fti"), ("age", "sex")),
    "TSH, FT4, age, sex, levothyroxine": (("tsh", "fti"), ("age", "sex", "on_levothyroxine")),
    "TSH, FT4, age, sex, all flags": (("tsh", "fti"), ("age", "sex", *FLAGS)),
    "TSH, FT4, FT3, age, sex": (("tsh", "fti", "ft3"), ("age", "sex")),
    "Five tests, age, sex": (("tsh", "fti", "tt4", "t4u", "tt3"), ("age", "sex")),
}


def run(progress: Progress = quiet, recipe: Recipe = RECIPE) -> Study:
    """Fit the recipe twice, side by side: once to score, and once on less, to set a release threshold."""
    archive, ids = load("garvan"), pl.col("id")
    progress(0, 1, "training the second opinion")
    network, earlier = Parallel(min(2, cpu_count()))(
        delayed(train)(archive.filter(ids < end), recipe) for end in (JANUARY_1986, JULY_1985)
    )
    progress(1, 1, "scoring")
    test, held_out = archive.filter(ids >= JANUARY_1986), archive.filter(ids >= JULY_1985, ids < JANUARY_1986)
    probabilities, truth = predicted(network, as_panels(test))
    scores, ranking = score(truth, probabilities), _ranking(probabilities, truth)
    threshold = release_threshold(*_ranking(*predicted(earlier, as_panels(held_out))))
    share, error_rate = release_outcome(*ranking, threshold)
    rows = [
        Row("Test rows", None, scores.rows, format="d"),
        Row("Errors", None, scores.errors, format="d"),
        Row("Accuracy", None, scores.accuracy),
        Row("Macro F1", None, scores.macro_f1),
        Row("Log loss", None, scores.log_loss),
        Row("Released at 1% errors", None, released_share(*ranking), format=".1%"),
        Row("Threshold set on 1985", None, threshold),
        Row("Share that this threshold releases", None, share, format=".1%"),
        Row("Error rate in that share", None, error_rate, format=".2%"),
    ]
    notes = [
        f"The second opinion's recipe learns from the {archive.height - test.height:,} panels of 1984-85, and "
        "names the laboratory's comment, one of 11 classes, on every panel of 1986-87. No paper is reproduced.",
        '"Released at 1% errors" is the largest share of panels, surest first, with at most 1% errors, found '
        "with hindsight. The threshold has none: it gave 1% errors on July to December 1985, for a model "
        "trained on the months before.",
    ]
    blocks = [
        _by_class(scores),
        confusion_plot("Confusion", scores.confusion, CLASSES),
        *_by_mask(network, test),
    ]
    predictions = test.select("id").hstack(pl.DataFrame(probabilities, schema=CLASSES, orient="row"))
    title = "The second opinion on the Garvan archive"
    return Study("garvan", title, rows, notes, blocks, {"predictions.csv": predictions})


def predicted(network: Predictor, panels: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and the codes of the true classes."""
    probabilities = network.predict_proba(input_columns(panels).T).astype(float)
    return probabilities / probabilities.sum(axis=1, keepdims=True), encode(panels["class"], CLASSES)


def masked(archive: pl.DataFrame, results: tuple[str, ...], others: tuple[str, ...]) -> pl.DataFrame:
    """The panels that have all of `results`, with nothing else but `others` and the class."""
    low, high = ARCHIVE_INTERVALS["ft3"]
    panels = as_panels(archive).with_columns(ft3=pl.col("tt3") / pl.col("t4u"), ft3_low=low, ft3_high=high)
    kept = [f"{name}{part}" for name in results for part in ("", "_low", "_high")]
    return panels.drop_nulls(results).select(*kept, *others, "class")


def _ranking(probabilities: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return probabilities.max(axis=1), probabilities.argmax(axis=1) != truth


def _by_class(scores: Scores) -> Table:
    called = scores.confusion.sum(axis=0)
    columns = {
        "Class": CLASSES,
        "Rows": scores.confusion.sum(axis=1),
        "Recall": scores.recalls,
        "Precision": np.diag(scores.confusion) / np.where(called, called, np.nan),
    }
    return Table("By class", pl.DataFrame(columns), formats={"Recall": ".0%", "Precision": ".0%"})


def _by_mask(network: Predictor, test: pl.DataFrame) -> list[Block]:
    rows, curves = [], {}
    for name, panels in {
        "As recorded": as_panels(test),
        **{n: masked(test, *MASKS[n]) for n in MASKS},
    }.items():
        probabilities, truth = predicted(network, panels)
        confidence, wrong = _ranking(probabilities, truth)
        bins = calibration_table(~wrong, confidence, equal_width=True)
        gap = np.average((bins["predicted"] - bins["observed"]).abs(), weights=bins["rows"])
        rows.append(
            (name, len(truth), log_loss(truth, probabilities), confidence.mean(), 1 - wrong.mean(), gap)
        )
        curves[name] = (~wrong, confidence)
    shares = ["Confidence", "Right", "Calibration error"]
    table = Table(
        "With inputs hidden",
        pl.DataFrame(rows, schema=["Inputs", "Rows", "Log loss", *shares], orient="row"),
        "Honest probabilities are right as often as they are confident. The calibration error is the mean gap "
        "between the two, over ten bands of confidence. FTI stands for FT4, and T3 / T4U for FT3.",
        {"Log loss": ".3f", **dict.fromkeys(shares, ".1%")},
    )
    shown = {name: curves[name] for name in ("As recorded", "TSH", "TSH, FT4")}
    return [table, calibration_plot("Calibration of the likeliest class", shown, bins=5, equal_width=True)]
