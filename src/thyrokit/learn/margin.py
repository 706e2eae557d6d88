"""The widest-margin plane between two classes, found by scikit-learn's SVC on a few hundred rows.

SVC takes time quadratic in the rows. But rows of one class on one side of the margin act exactly as their
weighted mean does, so it is given such means, and any group that turns out to straddle the margin is split.
When none does, the plane is the optimum for all the rows.
"""

import numpy as np
from scipy.sparse import csc_array
from sklearn import config_context
from sklearn.svm import SVC

GAP = 1e-6  # the share of the objective that grouping may hide


def widest_margin(columns: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Coefficients v, then the intercept, that minimise |v|² / 2 + the sum of cost times hinge loss."""
    n = len(positive)
    signed = np.vstack([columns, np.ones(n)]) * np.where(
        positive, 1, -1
    )  # plane @ signed is each row's margin
    weighted = np.ascontiguousarray((signed * costs).T)
    groups = 2 * _first_groups(signed, costs) + positive
    while True:
        groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
        sums = csc_array((np.ones(n), groups, np.arange(n + 1))) @ weighted
        with config_context(assume_finite=True, skip_parameter_validation=True):
            solver = SVC(kernel="linear", tol=1e-4, max_iter=10_000_000, random_state=0)
            solver.fit(sums[:, :-1] / sums[:, -1:], sums[:, -1] > 0, np.abs(sums[:, -1]))
        plane = np.append(solver.coef_, solver.intercept_)
        shortfall = 1 - plane @ signed
        loss = costs @ np.maximum(shortfall, 0)
        hidden = loss - np.maximum(np.bincount(groups, costs * shortfall), 0).sum()
        if hidden <= GAP * (loss + plane[:-1] @ plane[:-1] / 2):
            return plane
        groups = 2 * groups + (shortfall > 0)


def _first_groups(signed: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Rows near a rough plane's margin stay single, and the others form bands. Only speed depends on this."""
    width, n = signed.shape
    single = int(2.5 * np.sqrt(n)) + width
    if n <= 2 * single:
        return np.arange(n)
    shortfall = expected = np.ones(n)
    for step in range(15):  # reweighted least squares, looking ahead
        size = np.maximum(np.abs(expected), 0.01)
        weights = costs / (2 * size)
        ridge = np.diag(np.append(np.ones(width - 1), 0) + 1e-10 * weights.sum())
        plane = np.linalg.solve((signed * weights) @ signed.T + ridge, signed @ (weights * (1 + size)))
        previous, shortfall = shortfall, 1 - plane @ signed
        expected = shortfall + 0.7 * (shortfall - previous) * (step > 0)
    groups = np.empty(n, dtype=np.intp)
    groups[np.argsort(shortfall)] = 4 * np.arange(n) // n
    groups = 2 * groups + (shortfall > 0)
    groups[np.argpartition(np.abs(shortfall), single)[:single]] = 8 + np.arange(single)
    return groups
