"""A forest of binary decision trees, whose leaves' class distributions are averaged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thyrokit.models.encoding import Encoding, expand
from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks

_LARGEST = np.finfo(np.float64).max


@dataclass(eq=False)
class Trees(Predictor):
    """The nodes of all trees lie end to end, each after its parent."""

    roots: np.ndarray
    feature: np.ndarray  # -1 at a leaf
    threshold: np.ndarray  # a value up to this goes left
    left: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray  # nodes x classes
    encoding: Encoding | None = None  # turns nominal columns into 0/1 columns

    def __post_init__(self) -> None:
        n = len(self.feature)
        columns = (self.threshold, self.left, self.right, self.missing_left, self.value)
        if any(len(column) != n for column in columns):
            raise ValueError("The trees' arrays do not fit together.")
        splits = np.flatnonzero(np.asarray(self.feature) >= 0)
        for nodes, parents in ((self.left[splits], splits), (self.right[splits], splits), (self.roots, -1)):
            if nodes.dtype.kind not in "iu" or not np.all((nodes > parents) & (nodes < n)):
                raise ValueError("Each node of a tree must come after its parent.")  # so every walk ends

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        width = X.shape[1] if self.encoding is None else len(self.encoding["source"])
        return in_blocks(self._average, X, 8 * len(self.roots) + 2 * width)

    def _average(self, X: np.ndarray) -> np.ndarray:
        leaves = self._leaves(X if self.encoding is None else expand(self.encoding, X).T)
        return self.value.take(leaves, axis=0).mean(axis=0)

    def _leaves(self, X: np.ndarray) -> np.ndarray:
        """Trees x rows: walks every row down every tree at once, setting finished walks aside."""
        column, threshold, child, is_split = self._steps
        if self.feature.max() >= X.shape[1]:
            raise ValueError(f"The trees need more than {X.shape[1]} columns.")
        # Each value twice: missing is lowest in the first copy and highest in the second.
        X = np.clip(X, -_LARGEST, _LARGEST)
        cells = np.stack([np.fmax(X, -np.inf), np.fmin(X, np.inf)], axis=2).ravel()
        at = np.repeat(2 * self.roots.astype(np.intp), len(X))
        start = np.tile(2 * X.shape[1] * np.arange(len(X)), len(self.roots))
        walks, leaves = np.arange(len(at)), np.empty_like(at)
        while len(at):
            for _ in range(3):
                where = column.take(at, mode="wrap")
                where += start
                at += cells.take(where, mode="wrap") > threshold.take(at, mode="wrap")
                at = child.take(at, mode="wrap")
            leaves[walks] = at
            going = np.flatnonzero(is_split.take(at, mode="wrap"))
            at, start, walks = (a.take(going, mode="wrap") for a in (at, start, walks))
        return (leaves >> 1).reshape(len(self.roots), len(X))

    @cached_property
    def _steps(self) -> tuple[np.ndarray, ...]:
        """Tables in which node i is at 2i, with its right child at 2i + 1. A leaf leads to itself."""
        is_split = self.feature >= 0
        column = np.where(is_split, 2 * self.feature.astype(np.intp) + (self.missing_left == 0), 0)
        threshold = np.clip(self.threshold.astype(np.float64), -_LARGEST, _LARGEST)
        child = np.where(is_split, [self.left, self.right], np.arange(len(is_split))).astype(np.intp)
        return column.repeat(2), threshold.repeat(2), 2 * child.T.ravel(), is_split.repeat(2)
