"""Nearest neighbours on range-scaled columns, with every tied neighbour voting. Holds the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from thyrokit.models.encoding import FARTHEST, state_codes
from thyrokit.models.predictors import Predictor
from thyrokit.models.probability import in_blocks

TIE = 1e-9  # squared distances within this share of each other differ by rounding alone
MOST_STATES_IN_TREE = 64  # each state costs the search tree a dimension


@dataclass(eq=False)
class Neighbours(Predictor):
    states: list[np.ndarray | None]  # of each nominal column
    low: np.ndarray
    span: np.ndarray  # 0 for a column that does not count
    rows: np.ndarray  # the distinct training rows
    copies: np.ndarray  # how many times each occurs
    votes: np.ndarray  # rows x classes: their summed weights
    k: int

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        votes = in_blocks(self._votes, X, (self.k + 1) * (len(self.span) + self.votes.shape[1]))
        n, classes = self.copies.sum(), self.votes.shape[1]
        return (1 / n + votes) / (classes / n + votes.sum(axis=1, keepdims=True))

    def _votes(self, X: np.ndarray) -> np.ndarray:
        """A search tree proposes neighbours. Rows that it cannot settle meet every training row."""
        points, votes = self._place(X), np.zeros((len(X), self.votes.shape[1]))
        unsettled = np.ones(len(X), dtype=bool)
        tree, complete, incomplete = self._search
        for wanted in (self.k + 1, 8 * (self.k + 1)):
            asked = np.flatnonzero(unsettled & ~np.isnan(points).any(axis=1))
            if tree is None or wanted > tree.n or not len(asked):
                break
            distances, found = tree.query(self._embed(points[asked]), wanted)
            votes[asked], reach = self._count(distances**2, complete[found])
            # A training row with a missing value is at least 0.5 away from everything.
            nearest_unseen = np.minimum(distances[:, -1] ** 2, 0.25 if incomplete else np.inf)
            unsettled[asked] = nearest_unseen <= reach
        if unsettled.any():
            votes[unsettled] = in_blocks(self._votes_of_all, points[unsettled], 2 * len(self.rows))
        return votes

    def _count(self, squares: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The votes of `rows`, which come nearest first, and the squared distance up to which they count."""
        last = (self.copies[rows].cumsum(axis=1) < self.k).sum(axis=1).clip(max=rows.shape[1] - 1)
        reach = squares[np.arange(len(rows)), last] * (1 + TIE)
        return np.einsum("nr,nrk->nk", squares <= reach[:, None], self.votes[rows]), reach

    def _votes_of_all(self, points: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        nominal = np.array([states is not None for states in self.states])
        here, here_missing, here_extra = _filled(points[:, ~nominal])
        there, there_parts = self._filled_rows
        squares = cdist(here, there, "sqeuclidean")
        squares += np.hstack([here_missing, here_extra]) @ there_parts
        for j in np.flatnonzero(nominal):
            squares += points[:, j, None] != self._points[:, j]
        k = min(self.k, len(self.rows))
        nearest = np.argpartition(squares, k - 1, axis=1)[:, :k]
        nearest = np.take_along_axis(nearest, np.take_along_axis(squares, nearest, axis=1).argsort(), axis=1)
        _, reach = self._count(np.take_along_axis(squares, nearest, axis=1), nearest)
        return (squares <= reach[:, None]) @ self.votes

    def _place(self, X: np.ndarray) -> np.ndarray:
        """Numbers scaled by the training range, states as codes, and 0 for columns that do not count."""
        with np.errstate(over="ignore"):
            points = np.clip((X - self.low) / np.where(self.span, self.span, 1), -FARTHEST, FARTHEST)
        for j, states in enumerate(self.states):
            if states is not None:
                codes = state_codes(X[:, j], states)
                points[:, j] = np.where(codes < len(states), codes, np.nan)
        points[:, self.span == 0] = 0
        return points

    def _embed(self, points: np.ndarray) -> np.ndarray:
        """Coordinates in which different states of a nominal column are 1 apart."""
        return np.hstack(
            [
                points[:, [j]] if states is None else (points[:, [j]] == np.arange(len(states))) * 0.5**0.5
                for j, states in enumerate(self.states)
            ]
        )

    @cached_property
    def _points(self) -> np.ndarray:
        return np.asfortranarray(self._place(self.rows))

    @cached_property
    def _filled_rows(self) -> tuple[np.ndarray, np.ndarray]:
        filled, missing, extra = _filled(self._points[:, [states is None for states in self.states]])
        return filled, np.hstack([extra, missing]).T

    @cached_property
    def _search(self) -> tuple[Any, np.ndarray, bool]:
        """A tree (or None) of the complete training rows, which those are, and whether there are others."""
        from scipy.spatial import KDTree

        complete = np.flatnonzero(~np.isnan(self._points).any(axis=1))
        if sum(len(states) for states in self.states if states is not None) > MOST_STATES_IN_TREE:
            return None, complete, True
        tree = KDTree(self._embed(self._points[complete]), leafsize=32, balanced_tree=False)
        return tree, complete, len(complete) < len(self.rows)


def _filled(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers with 1/2 where missing; where that is; and what each adds if its partner is missing.

    A missing value is max(u, 1 - u) from u, whose square is (u - 1/2)² + |u - 1/2| + 1/4. Two are 1 apart.
    """
    missing = np.isnan(numbers)
    filled = np.ascontiguousarray(np.where(missing, 0.5, numbers))
    return filled, missing, np.abs(filled - 0.5) + (1 + missing) / 4
