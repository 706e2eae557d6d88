"""Training a piecewise-linear network on probabilities, for the second opinion's teachers and its student."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from thyrokit.models.predictors.piecewise_network import PiecewiseNetwork

Batch = tuple[np.ndarray, np.ndarray]  # columns by rows, and the target probabilities as classes by rows


@dataclass(frozen=True)
class Training:
    hidden: tuple[int, ...]
    steps: int
    rate: float  # Adam's step, which falls linearly to zero
    decay: float = 0  # decoupled weight decay
    sparsity: float = 0  # an L1 penalty on the first layer
    noise: float = 0  # the width of uniform noise on the ramps


def choose_knots(
    columns: np.ndarray, truth: np.ndarray, cuts: int, quantiles: int, seed: int
) -> list[list[float]]:
    """Quantiles of each column, and a knot on either side of the `cuts` that gain most in a small forest.

    A laboratory comments by thresholds. Two close knots make a step, which quantiles alone would smear.
    """
    seen = [column[~np.isnan(column)] for column in columns]
    levels = [np.unique(values) for values in seen]
    forest = RandomForestClassifier(
        8, criterion="entropy", max_features=0.6, min_samples_leaf=3, random_state=seed
    ).fit(columns.T, truth)
    gains: Counter[tuple[int, int]] = Counter()
    for tree in (estimator.tree_ for estimator in forest.estimators_):
        loss = tree.weighted_n_node_samples * tree.impurity
        gain = loss - loss[tree.children_left] - loss[tree.children_right]
        for node in np.flatnonzero((tree.feature >= 0) & np.isfinite(tree.threshold)):
            column = tree.feature[node]
            if len(levels[column]) > 2:
                gains[column, int(np.searchsorted(levels[column], tree.threshold[node]))] += gain[node]
    shares = np.linspace(0.002, 0.998, quantiles)
    knots = [
        set(np.quantile(values, shares, method="nearest")) if len(distinct) > 2 else {0.0, 1.0}
        for values, distinct in zip(seen, levels, strict=True)
    ]
    for (column, above), _ in gains.most_common(cuts):
        knots[column].update(levels[column][max(above - 1, 0) : above + 1])
    return [sorted({round(float(knot), 4) for knot in chosen}) for chosen in knots]


def train_network(
    knots: list[list[float]], batches: Iterator[Batch], how: Training, random: np.random.Generator
) -> PiecewiseNetwork:
    """Minimise cross-entropy by Adam, one batch a step."""
    columns, targets = next(batches)
    sizes = [sum(map(len, knots)), *how.hidden, len(targets)]
    start = [random.normal(0, 1 / math.sqrt(inputs), (units, inputs)) for inputs, units in pairwise(sizes)]
    start += [np.zeros((units, 1)) for units in sizes[1:]]
    flat = np.concatenate(start, axis=None, dtype=np.float32)  # one vector, so that a step is a few calls
    ends = np.cumsum([part.size for part in start])
    parts = [view.reshape(part.shape) for view, part in zip(np.split(flat, ends[:-1]), start, strict=True)]
    depth = len(sizes) - 1
    network = PiecewiseNetwork(knots, parts[:depth], parts[depth:])

    centre = network.ramps(columns).mean(axis=1, keepdims=True)
    mean, square = np.zeros_like(flat), np.full_like(flat, 1e-16)
    for step, (columns, targets) in enumerate(islice(batches, how.steps), start=1):
        ramps = network.ramps(columns) - centre
        if how.noise:
            ramps += how.noise * (random.random(ramps.shape, dtype=np.float32) - 0.5)
        gradient = np.concatenate(gradients(network, ramps, targets), axis=None)
        gradient += 1e-12  # an idle unit's averages would sink to subnormal numbers, which are slow
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        rate = how.rate * min(step / 50, 1) * (1 - step / how.steps)
        flat[: ends[depth - 1]] *= 1 - rate * how.decay
        flat -= rate * math.sqrt(1 - 0.99**step) * mean / (np.sqrt(square) + 1e-8)
        parts[0] -= parts[0].clip(-rate * how.sparsity, rate * how.sparsity)
    network.biases[0] -= network.weights[0] @ centre
    flat[np.abs(flat) < 1e-8] = 0
    return network


def gradients(network: PiecewiseNetwork, ramps: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    """The mean cross-entropy's gradient for each weight matrix, then for each bias."""
    *layers, probabilities = network.layers(ramps, network.weights)
    error = (probabilities - targets) / targets.shape[1]
    of_weights: list[np.ndarray] = []
    of_biases: list[np.ndarray] = []
    for depth in reversed(range(len(layers))):
        of_weights.insert(0, error @ layers[depth].T)
        of_biases.insert(0, error.sum(axis=1, keepdims=True))
        if depth:
            error = network.weights[depth].T @ error
            error *= layers[depth] > 0
    return [*of_weights, *of_biases]
