"""Learns from the training rows how to fill, one-hot code and scale the columns."""

import numpy as np

from thyrokit.learn.inputs import TrainingSet
from thyrokit.models.encoding import Encoding, expand

SCALINGS = ("asinh", "standard", "range", "none")
KNEE = 3  # "asinh" is near linear within this many typical distances of the median, and logarithmic beyond


def one_hot(data: TrainingSet, columns: np.ndarray | None = None) -> Encoding:
    """An encoding of `columns` (default: all) that only codes states. Two states share one 0/1 column."""
    pairs = [
        (j, state)
        for j, states in enumerate(data.states)
        if columns is None or j in columns
        for state in ([-1] if states is None else range(len(states)) if len(states) > 2 else [1])
    ]
    source, state = np.array(pairs, dtype=np.int64).T.copy()
    fill, pivot, knee, offset = np.zeros((4, len(pairs)))
    return Encoding(
        states=data.states, source=source, state=state,
        fill=fill, pivot=pivot, knee=knee, offset=offset, scale=np.ones(len(pairs)),
    )  # fmt: skip


def learn_encoding(
    data: TrainingSet, weights: np.ndarray, scaling: str, columns: np.ndarray | None = None
) -> Encoding:
    """A missing value becomes the mean (the median under "asinh") or the commonest state.

    "asinh" only centres a column of two values, and sets them 1 apart:
    z-scored, a rare flag would dwarf the other columns.
    """
    encoding = one_hot(data, columns)
    values = expand(encoding, data.X)
    missing = np.isnan(values)
    low, high = np.nan_to_num([np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)])
    values[missing] = 0
    fill = np.clip(values @ weights / np.maximum(~missing @ weights, np.finfo(float).tiny), low, high)
    for j in np.unique(encoding["source"][encoding["state"] >= 0]):
        marks = np.flatnonzero(encoding["source"] == j)
        fill[marks] = fill[marks] > 0.5 if len(marks) == 1 else marks == marks[fill[marks].argmax()]
    two_valued = np.zeros(len(values), dtype=bool)
    if scaling == "asinh":
        two_valued = ((values == low[:, None]) | (values == high[:, None]) | missing).all(axis=1)
        for j in np.flatnonzero(~two_valued):
            fill[j], encoding["knee"][j] = _middle(values[j, ~missing[j]], weights[~missing[j]])
            encoding["pivot"][j] = fill[j]
    encoding["fill"] = fill
    if scaling == "range":
        encoding["offset"], encoding["scale"] = low, high - low
    elif scaling != "none":
        np.copyto(values, fill[:, None], where=missing)
        for j in np.flatnonzero(encoding["knee"]):
            values[j] = np.arcsinh((values[j] - fill[j]) / encoding["knee"][j])
        encoding["offset"], deviation = _moments(values, weights / weights.sum())
        encoding["scale"] = np.where(two_valued, high - low, deviation)
    # A column that never varied in training must not sway a prediction when it does.
    encoding["scale"] = np.where(high > low, np.maximum(encoding["scale"], 1e-300), 1e300)
    encoding["offset"] = np.where(high > low, encoding["offset"], low)
    return encoding


def _middle(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The median, and the median distance from it of the values that differ from it."""
    median = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    gaps = np.abs(values - median)
    typical = np.quantile(gaps[gaps > 0], 0.5, weights=weights[gaps > 0], method="inverted_cdf")
    return float(median), float(max(KNEE * typical, gaps.max() * 1e-200))


def _moments(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean and standard deviation, however small its unit."""
    mean = values @ shares
    gaps = values - mean[:, None]
    size = np.maximum(np.abs(gaps).max(axis=1), 1e-300)
    return mean, size * np.sqrt((gaps / size[:, None]) ** 2 @ shares)
