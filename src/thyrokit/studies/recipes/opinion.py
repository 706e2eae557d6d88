"""The second opinion's recipe: networks and a forest learn the archive, and teach one small network."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from thyrokit.datasets import public
from thyrokit.evaluation.metrics import encode
from thyrokit.models.file import write_model_file
from thyrokit.models.predictors.piecewise_network import PiecewiseNetwork
from thyrokit.panels.opinion.inputs import ARCHIVE_INTERVALS, INPUTS, input_columns
from thyrokit.panels.opinion.model import KIND, SHIPPED
from thyrokit.studies.garvan_lessons import ROW, lessons, with_free_t3
from thyrokit.studies.garvan_network import Batch, Training, choose_knots, train_network

CLASSES = tuple(public.GARVAN_CLASSES)


class Recipe(NamedTuple):
    """The defaults were chosen by forward validation within 1984-85."""

    networks: int = 8
    teacher: Training = Training((64, 48), steps=1200, rate=0.015, decay=0.1, sparsity=0.1, noise=0.5)
    trees: int = 200
    forest_share: float = 0.4
    half_life_years: float = 1.0
    lesson_rows: int = 240_000
    student: Training = Training((64, 48), steps=24_000, rate=0.006, decay=0.01)
    seed: int = 0


RECIPE = Recipe()


def build(path: Path | None = None) -> Path:
    """Train on the whole archive, and write the model to `path` or over the shipped one."""
    archive = public.load("garvan")
    content = {"classes": CLASSES, "inputs": INPUTS, "rows": archive.height, "network": train(archive)}
    write_model_file(path or SHIPPED, KIND, content)
    return path or SHIPPED


def as_panels(archive: pl.DataFrame) -> pl.DataFrame:
    """Rows of the archive as `opinions` takes them, with their own laboratory's intervals."""
    limits = {**ARCHIVE_INTERVALS, "fti": ARCHIVE_INTERVALS["ft4"]}
    treated = pl.col("on_levothyroxine")
    return archive.rename({header: name for name, header in public.RESULTS.items()}).with_columns(
        pl.when(treated | ~pl.col("query_on_levothyroxine")).then(treated),
        *(pl.lit(limits[name][0]).alias(f"{name}_low") for name in public.RESULTS),
        *(pl.lit(limits[name][1]).alias(f"{name}_high") for name in public.RESULTS),
    )


def train(archive: pl.DataFrame, recipe: Recipe = RECIPE) -> PiecewiseNetwork:
    """The student, taught on these rows of the archive. It takes one core."""
    columns, truth = input_columns(as_panels(archive)), encode(archive["class"], CLASSES)
    ids = archive["id"].to_numpy()
    years = ids // 10**7 + ids // 10**5 % 100 / 12 + ids // 10**3 % 100 / 365
    years_ago = (years.max() - years).astype(np.float32)
    weights = 0.5 ** (years_ago.astype(float) / recipe.half_life_years)
    random = np.random.default_rng(recipe.seed)
    with threadpool_limits(1):
        teacher = train_teacher(columns, truth, years_ago, weights, recipe, random)
        knots = choose_knots(columns, truth, cuts=30, quantiles=8, seed=recipe.seed)
        knots[ROW["ft3"]] = choose_knots(with_free_t3(columns), truth, 0, 8, recipe.seed)[ROW["ft3"]]
        batches = lessons(columns, weights, teacher, recipe.lesson_rows, random)
        return train_network(knots, batches, recipe.student, random)


def train_teacher(
    columns: np.ndarray,
    truth: np.ndarray,
    years_ago: np.ndarray,
    weights: np.ndarray,
    recipe: Recipe,
    random: np.random.Generator,
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from inputs by panels to classes by panels.

    The laboratory's assays and habits changed, so the networks see each row's date and answer for the last.
    """
    dated = np.vstack([columns, years_ago])
    targets = np.eye(len(CLASSES), dtype=np.float32)[:, truth]

    def batches() -> Iterator[Batch]:
        while True:
            for rows in random.choice(len(truth), (100, 128), p=weights / weights.sum()):
                yield dated[:, rows], targets[:, rows]

    networks = [
        train_network(choose_knots(dated, truth, 40, 6, int(seed)), batches(), recipe.teacher, random)
        for seed in random.integers(1 << 31, size=recipe.networks)
    ]
    forest = RandomForestClassifier(
        recipe.trees, criterion="entropy", max_features=0.4, min_samples_leaf=2, random_state=recipe.seed
    ).fit(columns.T, truth, sample_weight=weights)

    def teacher(panels: np.ndarray) -> np.ndarray:
        today = np.vstack([panels, np.zeros_like(panels[0])]).T
        mean = np.asarray(sum(network.predict_proba(today) for network in networks)) / len(networks)
        mean *= 1 - recipe.forest_share
        mean[:, forest.classes_] += recipe.forest_share * forest.predict_proba(panels.T)
        return np.asarray(mean.T)

    return teacher
