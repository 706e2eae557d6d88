"""Fitting named models to parts of a labelled table, through joblib."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from thyrokit.errors import InputError
from thyrokit.evaluation.resampling import Split
from thyrokit.learn.auto import AutoClassifier
from thyrokit.learn.base import one_thread
from thyrokit.models.predictors import Predictor
from thyrokit.workbench.catalogue import SELECTORS, make_model
from thyrokit.workbench.labelled import Labelled
from thyrokit.workbench.splits import clusters_of

Progress = Callable[[int, int, str], None]  # fits done, fits in all, and the last one's model

_WORTH_PROCESSES = 100_000  # rows to fit, below which starting processes takes longer than the work
_AUTO_ROWS = 40_000  # the least that a fit of `auto` costs, in rows fitted by another model


@dataclass(frozen=True)
class Recipe:
    """A model's name, and how its columns are selected: by a name in `SELECTORS`, and how many."""

    model: str
    seed: int = 0
    select: str | None = None
    features: int | None = None

    def __post_init__(self) -> None:
        if self.select is not None and self.select not in SELECTORS:
            raise InputError(f"--select must be {' or '.join(SELECTORS)}, not {self.select!r}.")
        if self.features is not None and self.features < 1:
            raise InputError(f"--features must be at least 1, not {self.features}.")
        if not 0 <= self.seed < 2**31:
            raise InputError(f"--seed must be from 0 to {2**31 - 1}, not {self.seed}.")


@dataclass
class Fit:
    """One model on one split. The predictor comes back only from a split with no test rows."""

    probabilities: np.ndarray | None = None  # test rows x all the table's labels
    fit_seconds: float = 0
    predict_seconds: float = 0
    predictor: Predictor | None = None
    columns: np.ndarray | None = None  # those selected
    summary: str = ""  # what the model chose for itself
    failure: str | None = None


def fit_all(
    data: Labelled, tasks: Sequence[tuple[Recipe, Split]], jobs: int | None, progress: Progress | None
) -> list[Fit]:
    """A fit for each task. With `jobs` None, joblib's active backend takes them, or every core if that pays."""
    work = sum(len(split.train) + _AUTO_ROWS * ("auto" in recipe.model) for recipe, split in tasks)
    if jobs is None and effective_n_jobs(None) == 1 and work > _WORTH_PROCESSES and len(tasks) > 1:
        jobs = min(effective_n_jobs(-1), len(tasks))
    if jobs == 0:
        raise InputError("--jobs must not be 0. Give a number of processes, or -1 for one a core.")
    fits = [Fit(failure="its process was stopped, perhaps for want of memory") for _ in tasks]
    calls = (delayed(_attempt)(at, data, recipe, split) for at, (recipe, split) in enumerate(tasks))
    report = progress or (lambda done, total, what: None)
    report(0, len(tasks), tasks[0][0].model)
    try:
        done: Iterator[tuple[int, Fit]] = Parallel(jobs, return_as="generator_unordered")(calls)
        for count, (at, fit) in enumerate(done, start=1):
            fits[at] = fit
            report(count, len(tasks), tasks[at][0].model)
    except BrokenExecutor:
        pass  # the fits that finished still stand
    return fits


def _attempt(at: int, data: Labelled, recipe: Recipe, split: Split) -> tuple[int, Fit]:
    try:
        with one_thread():  # threads would add numbers up in an order that varies
            return at, _fit(data, recipe, split)
    except Exception as error:  # one model's failure must not lose the others' results
        return at, Fit(
            failure=str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        )


def _fit(data: Labelled, recipe: Recipe, split: Split) -> Fit:
    started = time.perf_counter()
    X, y, columns = data.X[split.train], data.y[split.train], np.arange(len(data.columns))
    # Two categories go as 0 and 1, as the papers had sex.
    nominal = np.array([len(column.categories) > 2 for column in data.columns])
    if recipe.select or recipe.features:
        selector = SELECTORS[recipe.select or "hedges"](
            n_features=recipe.features, nominal=np.flatnonzero(nominal).tolist(), random_state=recipe.seed
        )
        columns = np.flatnonzero(selector.fit(X, y).get_support())
    model = make_model(recipe.model, recipe.seed, np.flatnonzero(nominal[columns]).tolist())
    if isinstance(model, AutoClassifier):
        clusters = clusters_of(data)
        model.fit(X[:, columns], y, groups=None if clusters is None else clusters[split.train])
    else:
        model.fit(X[:, columns], y)
    fit = Fit(fit_seconds=time.perf_counter() - started, columns=columns)
    if not len(split.test):
        fit.predictor, fit.summary = model.predictor_, getattr(model, "summary_", "")
        return fit
    started = time.perf_counter()
    fit.probabilities = np.zeros((len(split.test), len(data.labels)))
    fit.probabilities[:, model.classes_] = model.predictor_.predict_proba(data.X[np.ix_(split.test, columns)])
    fit.predict_seconds = time.perf_counter() - started
    if not np.isfinite(fit.probabilities).all():
        raise InputError("It gave probabilities that are not numbers.")
    return fit
