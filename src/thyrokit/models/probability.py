"""Arithmetic that several predictors share."""

from collections.abc import Callable

import numpy as np

BLOCK_CELLS = 1 << 19


def softmax(scores: np.ndarray) -> np.ndarray:
    """Rows of log-scores as rows of probabilities."""
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def in_blocks(function: Callable[[np.ndarray], np.ndarray], X: np.ndarray, cells_a_row: int) -> np.ndarray:
    """`function(X)`, a few rows at a time, so that its working arrays hold about `BLOCK_CELLS` cells."""
    X = np.asarray(X, dtype=np.float64)
    rows = max(1, BLOCK_CELLS // max(1, cells_a_row))
    if len(X) <= rows:
        return function(X)
    return np.concatenate([function(X[start : start + rows]) for start in range(0, len(X), rows)])
