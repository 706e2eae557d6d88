"""Dividing a labelled table so that no row, and no patient, is on both sides."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from thyrokit.errors import InputError
from thyrokit.evaluation.resampling import Split, duplicate_groups, fixed_split, stratified_folds, time_folds
from thyrokit.workbench.labelled import Labelled

FOLDS = 5
_DISTINCT_ENOUGH = 0.25  # where a smaller share of rows is distinct, rows repeat by chance and not by copying


@dataclass
class Validation:
    method: str  # in words
    splits: list[Split]
    clusters: np.ndarray | None = None  # for each row of the table; rows of one cluster are not independent
    shared: np.ndarray | None = None  # which scored rows are also training rows

    @property
    def rows(self) -> np.ndarray:
        """The rows that are scored, in the order of the splits."""
        return np.concatenate([split.test for split in self.splits])


def on_test_rows(data: Labelled) -> Validation:
    """The training table against the test table."""
    (split,) = _apart(data, fixed_split(data.n_train, len(data.y) - data.n_train))
    shared = _shared(data, [split])
    return Validation("a fixed split", [split], data.groups, shared)


def in_folds(data: Labelled, folds: int | None, seed: int) -> Validation:
    """Cross-validation of the training rows: forward in time, or stratified with copies and groups kept whole."""
    folds, y = FOLDS if folds is None else folds, data.y[: data.n_train]
    if data.times is not None:
        splits = _apart(data, time_folds(data.times, folds))
        if any(len(np.unique(y[split.train])) < 2 for split in splits):
            raise InputError(f"The earliest rows by {data.time!r} all have one label. Use fewer folds.")
        method = f"{folds} folds forward in {data.time!r}"
        return Validation(method, splits, data.groups, _shared(data, splits))
    clusters = clusters_of(data)
    if (first := _copies(data.X[: data.n_train])) is not None:
        copies = len(first) - len(np.unique(first))
        data.notes.append(
            f"Duplicate rows, with the inputs of an earlier row: {copies:,}. They share its fold."
        )
    if clusters is None or data.groups is not None:
        splits = stratified_folds(y, folds, seed, clusters)
    else:  # dividing the distinct rows, each followed by its copies, is a hundred times quicker
        distinct = np.unique(clusters)
        tested = (np.isin(clusters, distinct[test]) for _, test in stratified_folds(y[distinct], folds, seed))
        splits = [Split(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]
    for split in splits:
        if len(left := np.unique(y[split.train])) < 2:
            raise InputError(
                f"One fold leaves only {data.labels[left[0]]!r} to learn from. "
                "Each label needs rows of at least two different cases."
            )
    counts = np.bincount(y, minlength=len(data.labels))
    if small := [f"{label!r} ({n})" for label, n in zip(data.labels, counts, strict=True) if 0 < n < folds]:
        data.notes.append(
            f"Warning: too few rows for {folds} folds in the class {', '.join(small)}. "
            "Some folds lack it, and its figures mean little: merge it with another, or use fewer folds."
        )
    by = f", grouped by {data.group!r}" if data.group else ""
    return Validation(f"{folds} stratified folds{by}, seed {seed}", splits, clusters)


def _copies(X: np.ndarray) -> np.ndarray | None:
    """For each row, the first with the same inputs; None if no row is a copy of another."""
    first = duplicate_groups(pl.DataFrame(X, orient="row", nan_to_null=True))
    distinct = np.count_nonzero(first == np.arange(len(X)))
    measured = any(len(np.unique(column)) > 20 for column in X.T)
    return first if distinct < len(X) and (measured or distinct >= _DISTINCT_ENOUGH * len(X)) else None


def clusters_of(data: Labelled) -> np.ndarray | None:
    """For each training row, a code that it shares with its copies and its group; None if all stand alone."""
    n = data.n_train
    groups, first = None if data.groups is None else data.groups[:n], _copies(data.X[:n])
    if first is None:
        return groups
    if groups is None:
        return first
    _, earliest, place = np.unique(groups, return_index=True, return_inverse=True)
    ends = (np.tile(np.arange(n), 2), np.concatenate([first, earliest[place]]))
    return connected_components(coo_array((np.ones(2 * n), ends), shape=(n, n)), directed=False)[1]


def _apart(data: Labelled, splits: list[Split]) -> list[Split]:
    """The splits without the training rows whose group is also tested."""
    if data.groups is None:
        return splits
    kept = [Split(train[~np.isin(data.groups[train], data.groups[test])], test) for train, test in splits]
    if not all(len(split.train) for split in kept):
        raise InputError(f"Every {data.group!r} among the training rows is also among the rows to test.")
    if lost := max(len(a.train) - len(b.train) for a, b in zip(splits, kept, strict=True)):
        data.notes.append(
            f"Up to {lost:,} rows are left out of training, as their {data.group!r} is also tested."
        )
    return kept


def _shared(data: Labelled, splits: list[Split]) -> np.ndarray | None:
    if (first := _copies(data.X)) is None:
        return None
    shared = np.concatenate([np.isin(first[test], first[train]) for train, test in splits])
    if not shared.any():
        return None
    data.notes.append(
        f"Warning: {shared.sum():,} of the {len(shared):,} test rows are duplicates of training rows. "
        "Rows shared by train and test flatter a model, so errors are also counted without them."
    )
    return shared
