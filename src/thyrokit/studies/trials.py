"""Fit many models side by side, and keep what each said of every row."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config

from thyrokit.evaluation.metrics import Scores, confusion, score
from thyrokit.evaluation.resampling import Split
from thyrokit.studies.study import Progress

SEEDS = range(5)
_MOST_WORKERS = 8  # more would spend longer starting than working


@dataclass(frozen=True)
class Trial:
    """An unfitted model and its data. `y` holds class codes, and the training rows have every class."""

    model: Any
    X: np.ndarray
    y: np.ndarray
    split: Split


@dataclass(frozen=True)
class Outcome:
    """A fitted model, its probabilities for all rows, training ones too, and the CPU time of its fit."""

    model: Any
    probabilities: np.ndarray
    y: np.ndarray
    split: Split
    seconds: float

    @cached_property
    def test(self) -> Scores:
        """The scores on the held-out rows."""
        return score(self.y[self.split.test], self.probabilities[self.split.test])

    def confusion(self, rows: np.ndarray | slice) -> np.ndarray:
        """The confusion matrix of some rows."""
        return confusion(self.y[rows], self.probabilities[rows].argmax(axis=1), self.probabilities.shape[1])

    def ranking(self, code: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One class against the rest, as a ROC plot takes it."""
        return self.y[rows] == code, self.probabilities[rows, code]


Trials = Mapping[str, Sequence[Trial]]
Outcomes = Mapping[str, Sequence[Outcome]]


def run_trials(trials: Trials, progress: Progress) -> Outcomes:
    """Fit each named group of trials, in the order given: put the slow ones first."""
    names = [name for name, group in trials.items() for _ in group]
    outcomes: dict[str, list[Outcome]] = {name: [] for name in trials}
    progress(0, len(names), names[0])
    with parallel_config("loky", n_jobs=min(cpu_count(), _MOST_WORKERS), inner_max_num_threads=1):
        jobs = (delayed(_fit)(trial) for group in trials.values() for trial in group)
        results = Parallel(return_as="generator", batch_size=1, max_nbytes=None)(jobs)
        for done, (outcome, name) in enumerate(zip(results, names, strict=True), start=1):
            outcomes[name].append(outcome)
            progress(done, len(names), name)
    return outcomes


def _fit(trial: Trial) -> Outcome:
    start = time.process_time()
    model = trial.model.fit(trial.X[trial.split.train], trial.y[trial.split.train])
    seconds = time.process_time() - start
    return Outcome(model, model.predict_proba(trial.X), trial.y, trial.split, seconds)
