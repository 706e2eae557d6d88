"""Supervised bins by minimum description length (Fayyad & Irani 1993), as Weka cuts them."""

from itertools import pairwise

import numpy as np

from thyrokit.learn.inputs import TrainingSet


def mdl_cuts(data: TrainingSet, weights: np.ndarray) -> list[np.ndarray]:
    """Each column's sorted cuts; none for a nominal column.

    The distinct values of all columns lie end to end, and each pass tries to cut every open segment at once.
    """
    tables: list[np.ndarray] = [np.zeros((data.n_classes, 1))]
    copies = [np.zeros(1, dtype=np.intp)]
    for values, codes in data.distinct:
        size = len(values) + 1  # the last place gathers the missing values, and belongs to no segment
        tables.append(np.bincount(data.y * size + codes, weights, data.n_classes * size).reshape(-1, size))
        copies.append(np.bincount(codes, minlength=size))
    weight_before, rows_before = np.hstack(tables).cumsum(axis=1), np.concatenate(copies).cumsum()
    edges = np.cumsum([len(column) for column in copies]) - 1
    numeric = np.array([states is None for states in data.states])
    starts, stops, found = edges[:-1][numeric], edges[1:][numeric] - 1, [np.empty(0, dtype=np.intp)]
    while (divisible := stops - starts > 1).any():
        starts, stops = starts[divisible], stops[divisible]
        at, pays = _best_cuts(weight_before, rows_before, starts, stops)
        found.append(at[pays])
        starts, stops = np.append(starts[pays], at[pays]), np.append(at[pays], stops[pays])
    places = np.sort(np.concatenate(found))
    line = np.concatenate([np.append(values, np.nan) for values, _ in data.distinct])
    cuts = midpoints(line[places - 1], line[places])
    bounds = np.searchsorted(places, edges).tolist()
    return [cuts[start:stop] for start, stop in pairwise(bounds)]


def midpoints(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Thresholds that keep `below` on their lower side and `above` off it, even for neighbouring floats."""
    middle = (below + above) / 2
    return np.where(middle < above, middle, below)


def _best_cuts(
    weight_before: np.ndarray, rows_before: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each segment, the lowest place that leaves the least entropy, and whether cutting there pays."""
    counts = stops - starts - 1
    firsts = counts.cumsum() - counts
    segment = np.arange(len(counts)).repeat(counts)
    places = np.arange(len(segment)) + (starts + 1 - firsts)[segment]
    here = weight_before.take(places, axis=1)
    left = here - weight_before.take(starts[segment], axis=1)
    right = weight_before.take(stops[segment], axis=1) - here
    whole = weight_before[:, stops] - weight_before[:, starts]
    remaining = _bits(left) + _bits(right)
    least = np.minimum.reduceat(remaining, firsts) + 1e-12 * whole.sum(axis=0)
    tied = np.flatnonzero(remaining <= least[segment])
    best = tied[np.searchsorted(tied, firsts)]
    parts = np.stack([whole, left[:, best], right[:, best]], axis=1)
    bits, classes = _bits(parts), (parts > 0).sum(axis=0)
    spread = classes * bits / np.maximum(parts.sum(axis=0), 1e-300)
    gain = bits[0] - bits[1] - bits[2]
    coding = classes[0] * np.log2(3) + np.log2(1 - 2 * 3.0 ** -np.maximum(classes[0], 1))  # log2(3^k - 2)
    cost = np.log2(rows_before[stops] - rows_before[starts] - 1) + coding - spread[0] + spread[1] + spread[2]
    return places[best], (gain > 0) & (gain > cost) & (classes[0] > 1)


def _bits(counts: np.ndarray) -> np.ndarray:
    """Total weight times entropy, of class weights along the first axis."""
    total = counts.sum(axis=0)
    return total * np.log2(np.maximum(total, 1e-300)) - (counts * np.log2(np.maximum(counts, 1e-300))).sum(
        axis=0
    )
