"""The arithmetic of training fuzzy rules: where they start, their loss and its gradients."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from thyrokit.learn.base import Seed, check_amount, check_choice, check_count
from thyrokit.learn.inputs import TrainingSet
from thyrokit.learn.optimisers import OPTIMISERS, Objective
from thyrokit.learn.scaling import learn_encoding
from thyrokit.models.encoding import encode, expand
from thyrokit.models.predictors.neuro_fuzzy import LANDMARKS, NeuroFuzzy, powers, relative_firing

LARGEST_LOG = 20  # of a width or a hedge, either way: beyond it a membership is a spike or flat


@dataclass(frozen=True)
class Training:
    max_iter: int
    optimiser: str
    scaling: str
    decay: float = 0

    def __post_init__(self) -> None:
        check_count("max_iter", self.max_iter, least=0)
        check_amount("decay", self.decay, zero=True)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        check_choice(
            "scaling", self.scaling, ("asinh", "standard", "range")
        )  # `powers` needs centred columns


def train_rules(
    data: TrainingSet,
    weights: np.ndarray,
    rules_per_class: int,
    training: Training,
    seed: Seed,
    columns: np.ndarray | None = None,
) -> tuple[NeuroFuzzy, list[float], list[float]]:
    """Rules over `columns` (default: all); and the loss by iteration, with and without the decay."""
    check_count("rules_per_class", rules_per_class)
    encoding = learn_encoding(data, weights, training.scaling, columns)
    encoded = encode(encoding, data.X)
    centres, widths, rule_weights = first_rules(encoded, data, weights, rules_per_class, seed)
    start = np.stack([centres, np.log(widths), np.zeros_like(widths)])
    objective, undecayed = rule_objective(encoded, data.y, weights, rule_weights, training.decay)
    theta, losses = OPTIMISERS[training.optimiser](objective, start.ravel(), training.max_iter)
    landmarks = np.quantile(encoded, LANDMARKS, axis=1)
    raw = expand(encoding, data.X)
    yes_no = ((raw == 0) | (raw == 1) | np.isnan(raw)).all(axis=1)
    rules = NeuroFuzzy(encoding, *_unpack(theta, len(centres)), rule_weights, landmarks, yes_no)
    return rules, losses, [undecayed[loss] for loss in losses]


def column_hedges(
    data: TrainingSet, weights: np.ndarray, training: Training
) -> tuple[np.ndarray, list[float]]:
    """Classes x input columns: the hedges of one rule a class, trained alone. Also the loss by iteration."""
    encoding = learn_encoding(data, weights, training.scaling)
    encoded = encode(encoding, data.X)
    centres, widths, rule_weights = first_rules(encoded, data, weights, 1, None)
    objective = hedge_objective(encoded, data.y, weights, rule_weights, centres, widths)
    theta, losses = OPTIMISERS[training.optimiser](objective, np.full(centres.size, 1e-4), training.max_iter)
    hedges = np.zeros((data.n_classes, data.X.shape[1]))
    cells = np.ix_(rule_weights.argmax(axis=1), encoding["source"])
    np.maximum.at(hedges, cells, np.clip(theta, 0, 1).reshape(centres.shape))
    return hedges, losses


def first_rules(
    encoded: np.ndarray, data: TrainingSet, weights: np.ndarray, rules_per_class: int, seed: Seed
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres, widths and class weights of the clusters that k-means finds in each class."""
    overall = _centre_and_width(encoded.T, weights)[1]
    overall[overall < 1e-9] = 1
    rules = []
    for label in np.unique(data.y):
        rows, w = encoded.T[data.y == label], weights[data.y == label]
        clusters = np.zeros(len(rows), dtype=int)
        if (count := min(rules_per_class, len(rows))) > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # too few distinct rows: fewer rules
                clusters = KMeans(count, n_init=3, random_state=seed).fit(rows, sample_weight=w).labels_
        for cluster in np.unique(clusters):
            centre, width = _centre_and_width(rows[clusters == cluster], w[clusters == cluster])
            share = np.eye(data.n_classes)[label] * w[clusters == cluster].sum() / w.sum()
            rules.append((centre, np.where(width > 1e-6 * overall, width, overall), share))
    centres, widths, rule_weights = map(np.array, zip(*rules, strict=True))
    return centres, widths, rule_weights


def _centre_and_width(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and sample standard deviation (0 for one row)."""
    shares = weights / weights.sum()
    centre = shares @ rows
    return centre, np.sqrt(shares @ (rows - centre) ** 2 * len(rows) / max(len(rows) - 1, 1))


def _unpack(theta: np.ndarray, n_rules: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    parts = theta.reshape(3, n_rules, -1)
    widths, hedges = np.exp(np.clip(parts[1:], -LARGEST_LOG, LARGEST_LOG))
    return parts[0], widths, hedges


def rule_objective(
    encoded: np.ndarray, y: np.ndarray, weights: np.ndarray, rule_weights: np.ndarray, decay: float
) -> tuple[Objective, dict[float, float]]:
    """The loss and gradient in the centres, log widths and log hedges, laid end to end.

    The dictionary gathers each loss returned, and what it would have been without the decay.
    """
    undecayed: dict[float, float] = {}
    loss_of = _loss(encoded, y, weights, rule_weights)

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        centres, widths, hedges = _unpack(theta, len(rule_weights))
        sharpness = hedges / widths**2
        loss, d_centres, d_sharpness = loss_of(centres, sharpness)
        costs = decay * np.sqrt(sharpness / len(y))
        total = loss + float(costs.sum())
        undecayed[total] = loss
        d_log = sharpness * d_sharpness + costs / 2
        gradient = np.concatenate([d_centres, -2 * d_log, d_log]).ravel()
        gradient[centres.size :][np.abs(theta[centres.size :]) > LARGEST_LOG] = 0
        return total, gradient

    return objective, undecayed


def hedge_objective(
    encoded: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rule_weights: np.ndarray,
    centres: np.ndarray,
    widths: np.ndarray,
) -> Objective:
    """The loss and gradient in the hedges themselves, with centres and widths held fixed."""
    loss_of = _loss(encoded, y, weights, rule_weights)

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        loss, _, d_sharpness = loss_of(centres, theta.reshape(centres.shape) / widths**2)
        return loss, (d_sharpness / widths**2).ravel()

    return objective


def _loss(
    encoded: np.ndarray, y: np.ndarray, weights: np.ndarray, rule_weights: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]:
    """Half the mean summed squared error, and its gradients in the centres and in hedge / width²."""
    terms, shares, d = powers(encoded), weights / weights.sum(), len(encoded)
    targets = (y == np.arange(rule_weights.shape[1])[:, None]).astype(np.float64)

    def loss_of(centres: np.ndarray, sharpness: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        firing = relative_firing(terms, centres, sharpness)
        outputs = rule_weights.T @ firing
        inverse = 1 / outputs.sum(axis=0)
        outputs *= inverse
        errors = outputs - targets
        loss = float(np.einsum("kn,kn->n", errors, errors) @ shares) / 2
        errors -= np.einsum("kn,kn->n", errors, outputs)
        errors *= shares * inverse
        firing *= rule_weights @ errors
        moments = firing @ terms.T
        second, first, mass = moments[:, :d], moments[:, d:-1], moments[:, -1:]
        d_sharpness = -(second - 2 * centres * first + mass * centres**2) / 2
        return loss, sharpness * (first - mass * centres), d_sharpness

    return loss_of
