"""Arrays and data frames as a matrix of numbers, and labels and weights checked beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from thyrokit.errors import InputError

LARGEST_VALUE = 1e100  # far above any measurement, and its square is finite
MOST_STATES = 1000


@dataclass
class TrainingSet:
    """Checked rows. What is worked out from them once is kept, for the next round of boosting."""

    X: np.ndarray  # float64, column by column in memory; NaN is missing
    y: np.ndarray  # positions in classes_
    n_classes: int
    states: list[np.ndarray | None]  # the sorted values of each nominal column

    @cached_property
    def values(self) -> list[np.ndarray]:
        """Each column's sorted distinct values."""
        ordered = np.sort(self.X.T)
        first = ~np.isnan(ordered)
        first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        return [column[keep] for column, keep in zip(ordered, first, strict=True)]

    @cached_property
    def distinct(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each column's `values`, and each row's position in them: one past the last if it is missing."""
        return [(v, np.searchsorted(v, column)) for v, column in zip(self.values, self.X.T, strict=True)]

    def rows(self, chosen: np.ndarray) -> "TrainingSet":
        return TrainingSet(np.asfortranarray(self.X[chosen]), self.y[chosen], self.n_classes, self.states)


def read_training_set(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingSet, np.ndarray]:
    """The rows with a positive weight, and their weights. Sets the estimator's description of its input."""
    matrix = read_matrix(estimator, X, fitting=True)
    labels, weights = read_labels(y, sample_weight, len(matrix))
    if not weights.all():
        matrix, labels, weights = (
            np.asfortranarray(matrix[weights > 0]),
            labels[weights > 0],
            weights[weights > 0],
        )
    estimator.classes_, codes = np.unique(labels, return_inverse=True)
    states: list[np.ndarray | None] = [None] * matrix.shape[1]
    for j in {*estimator.categories_, *_declared(estimator)}:
        states[j] = values = np.unique(matrix[~np.isnan(matrix[:, j]), j])
        if len(values) > MOST_STATES:
            raise InputError(
                f"Column {_name(estimator, j)} is nominal and has {len(values)} different values, "
                f"over the limit of {MOST_STATES}. Drop it if it is an identifier, or convert it to numbers."
            )
    return TrainingSet(matrix, codes, len(estimator.classes_), states), weights


def read_labels(y: Any, sample_weight: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A label and a weight for each row."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows and y has {len(labels)}: inconsistent numbers of samples.")
    if labels.dtype.kind in "Of" and (absent := _absent(labels)).any():
        raise InputError(
            f"Input y contains NaN or no label in row {absent.argmax()} (from 0). Drop such rows."
        )
    if labels.dtype.kind not in "biuU":
        with np.errstate(invalid="ignore"):  # it casts an infinite label before it refuses it
            check_classification_targets(labels)
    weights = np.ones(n_rows) if sample_weight is None else np.array(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {n_rows} rows."
        )
    if not np.all((weights >= 0) & (weights <= LARGEST_VALUE)) or not weights.any():
        raise InputError("sample_weight must hold finite weights, none negative and not all zero.")
    counted = labels[weights > 0]
    if np.all(counted == counted[0]):
        raise InputError(
            f"The training rows hold only one class, {counted[0]}. At least two classes are needed."
        )
    return labels, weights


def read_matrix(estimator: Any, X: Any, *, fitting: bool) -> np.ndarray:
    """`X` as numbers. Text becomes its position in `categories_`, or NaN if training never saw it."""
    if not hasattr(X, "iloc") and not hasattr(X, "iter_columns"):
        if isinstance(X, list | tuple):
            X = np.array(X, dtype=object)  # keeps numbers beside text as numbers
        if type(X) is not np.ndarray or X.dtype.kind not in "fO" or X.ndim != 2 or not X.size:
            X = check_array(X, dtype=np.float64, ensure_all_finite=False, estimator=estimator, input_name="X")
    elif len(X.shape) != 2:
        raise InputError("X is a single series. Reshape your data into a table, with .to_frame().")
    elif 0 in X.shape:
        raise InputError(
            f"The table has {X.shape[0]} rows and {X.shape[1]} columns. At least one of each is needed."
        )
    validate_data(estimator, X, reset=fitting, skip_check_array=True)
    if fitting:
        estimator.categories_ = {}
    if isinstance(X, np.ndarray) and X.dtype != object and not estimator.categories_:
        matrix = np.asfortranarray(X, dtype=np.float64)
    else:
        matrix = np.empty(X.shape, order="F")
        for j, (cells, categorical) in enumerate(_columns(X)):
            matrix[:, j] = _numbers(estimator, j, cells, categorical, fitting)
    if max(np.fmax.reduce(matrix, axis=None), -np.fmin.reduce(matrix, axis=None)) > LARGEST_VALUE:
        row, j = np.argwhere(np.abs(matrix) > LARGEST_VALUE)[0].tolist()
        raise InputError(
            f"Column {_name(estimator, j)}, row {row} (from 0): {matrix[row, j]} is infinite or beyond "
            f"±{LARGEST_VALUE}. Correct it, or write NaN if it is missing."
        )
    return matrix


def _columns(X: Any) -> Iterator[tuple[np.ndarray, bool]]:
    """Each column's cells, and whether its type says that it is categorical."""
    if isinstance(X, np.ndarray):
        yield from ((column, False) for column in X.T)
        return
    for column in X.iter_columns() if hasattr(X, "iter_columns") else (cells for _, cells in X.items()):
        categorical = str(column.dtype).lower().startswith(("categor", "enum"))
        yield np.asarray(column.to_numpy(), dtype=object if categorical else None), categorical


def _numbers(estimator: Any, j: int, cells: np.ndarray, categorical: bool, fitting: bool) -> np.ndarray:
    if cells.dtype.kind not in "biufO":
        raise InputError(
            f"Column {_name(estimator, j)} has the type {cells.dtype}. Convert it to numbers or text."
        )
    if cells.dtype != object and j not in estimator.categories_:
        return cells
    present = ~_absent(cells)
    given, numbers = cells[present].tolist(), np.full(len(cells), np.nan)
    text = next((cell for cell in given if isinstance(cell, str)), None)
    if fitting and (categorical or text is not None):
        estimator.categories_[j] = sorted(set(given), key=lambda cell: (str(cell), type(cell).__name__))
    if j in estimator.categories_:
        codes = {state: code for code, state in enumerate(estimator.categories_[j])}
        if given and text is None and codes and all(isinstance(state, str) for state in codes):
            raise InputError(
                f"Column {_name(estimator, j)} held text in training and now holds {given[0]!r}."
            )
        numbers[present] = [codes.get(cell, np.nan) for cell in given]
    elif text is not None:
        raise InputError(
            f"Column {_name(estimator, j)} held numbers in training and now holds the text {text!r}. "
            "Convert it to numbers, with NaN for a missing value."
        )
    else:
        numbers[present] = [float(cell) for cell in given]
    return numbers


def _absent(cells: np.ndarray) -> np.ndarray:
    """Where the cells are None, NaN or pandas' NA."""
    if cells.dtype != object:
        return cells != cells
    return np.array([c is None or type(c).__name__ == "NAType" or c != c for c in cells.tolist()], dtype=bool)


def _declared(estimator: Any) -> Iterator[int]:
    names = list(getattr(estimator, "feature_names_in_", ()))
    declared: Any = () if estimator.nominal is None else estimator.nominal
    for column in declared if np.ndim(declared) else [declared]:
        if column in names:
            yield names.index(column)
        elif not isinstance(column, bool | np.bool_) and column in range(estimator.n_features_in_):
            yield int(column)
        else:
            raise InputError(f"nominal holds {column!r}, which is neither a column's name nor its position.")


def _name(estimator: Any, j: int) -> str:
    return repr(str(estimator.feature_names_in_[j])) if hasattr(estimator, "feature_names_in_") else str(j)
