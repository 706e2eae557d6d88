"""Zhang & Berardi's network, the search for its size, and variable selection by it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from thyrokit.errors import InputError
from thyrokit.learn.base import Classifier, Nominal, Seed, Selector, check_amount, check_choice, check_count
from thyrokit.learn.inputs import TrainingSet
from thyrokit.learn.optimisers import OPTIMISERS, Objective
from thyrokit.learn.scaling import SCALINGS, learn_encoding
from thyrokit.learn.validation import folds, held_out_scores, squared_errors
from thyrokit.models.encoding import encode
from thyrokit.models.predictors.network import Network, layer

EPOCHS, DECAY, SCALING = 300, 0.05, "asinh"


class RpropClassifier(Classifier):
    """A network with one hidden layer, logistic in both layers, trained on the mean squared error.

    Parameters
    ----------
    hidden : int, default=10
        Hidden nodes.
    max_iter : int, default=300
        Epochs.
    decay : float, default=0.05
        Half this times the sum of squared weights, biases apart, is added to the summed squared error.
        It is eased by rows / (rows + 100), so that it cannot outweigh a handful of rows.
    optimiser : {"rprop", "scg", "lbfgs", "gd"}, default="rprop"
    scaling : {"asinh", "standard", "range", "none"}, default="asinh"
        "asinh" pulls in long tails before z-scoring; "standard" only z-scores.
    nominal : list of column names or positions, default=None
        Numeric columns that hold codes. Text and categorical columns are nominal anyway.
    random_state : int, RandomState or None, default=None
        Draws the starting weights.

    Attributes
    ----------
    loss_curve_ : list of float
        The mean squared error, with the decay, at the start and after each epoch.
    n_iter_ : int

    Notes
    -----
    The network of Zhang & Berardi (1998), who used no decay. Probabilities are the outputs over their sum.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> RpropClassifier(random_state=0).fit(X, y).predict([[1, 0], [1, 1]]).tolist()
    ['differ', 'same']
    """

    def __init__(
        self,
        hidden: int = 10,
        *,
        max_iter: int = EPOCHS,
        decay: float = DECAY,
        optimiser: str = "rprop",
        scaling: str = SCALING,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.hidden = hidden
        self.max_iter = max_iter
        self.decay = decay
        self.optimiser = optimiser
        self.scaling = scaling
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> Network:
        network, self.loss_curve_ = _train(self, self.hidden, data, weights)
        self.n_iter_ = len(self.loss_curve_) - 1
        return network


class RpropSearch(Classifier):
    """An `RpropClassifier` whose hidden size has the best Brier score in folds of the training rows.

    Parameters
    ----------
    hidden_sizes : sequence of int, default=(5, 10, 15, 20, 30, 40, 50)
    cv : int, default=3
        Stratified folds.
    max_iter, decay, optimiser, scaling, nominal, random_state
        As for `RpropClassifier`.

    Attributes
    ----------
    hidden_ : int
        The size chosen, and then trained on all rows.
    validation_ : list of dict
        `hidden`, `error` and `brier` of each size, on held-out rows.
    loss_curve_, n_iter_
        As for `RpropClassifier`.
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (5, 10, 15, 20, 30, 40, 50),
        *,
        cv: int = 3,
        max_iter: int = EPOCHS,
        decay: float = DECAY,
        optimiser: str = "rprop",
        scaling: str = SCALING,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.hidden_sizes = hidden_sizes
        self.cv = cv
        self.max_iter = max_iter
        self.decay = decay
        self.optimiser = optimiser
        self.scaling = scaling
        self.nominal = nominal
        self.random_state = random_state

    def _learn(self, data: TrainingSet, weights: np.ndarray) -> Network:
        if np.ndim(self.hidden_sizes) != 1 or not len(self.hidden_sizes):
            raise InputError(f"hidden_sizes is {self.hidden_sizes!r}. Give a list, such as [5, 10, 20].")
        held_out = np.empty((len(self.hidden_sizes), len(data.y), data.n_classes))
        for train, test in folds(data, self.cv, self.random_state):
            part = data.rows(train)
            for i, hidden in enumerate(self.hidden_sizes):
                held_out[i, test] = _train(self, hidden, part, weights[train])[0].predict_proba(data.X[test])
        self.validation_: list[dict[str, Any]] = [
            {"hidden": int(hidden), **held_out_scores(probabilities, data.y, weights)}
            for hidden, probabilities in zip(self.hidden_sizes, held_out, strict=True)
        ]
        self.hidden_ = min(self.validation_, key=lambda row: row["brier"])["hidden"]
        network, self.loss_curve_ = _train(self, self.hidden_, data, weights)
        self.n_iter_ = len(self.loss_curve_) - 1
        return network


class NetworkSelector(Selector):
    """Keeps the columns without which a trained network does worse on held-out rows.

    Parameters
    ----------
    n_features : int or None, default=None
        How many columns to keep. None keeps those whose score is over two standard errors above 0.
    cv : int, default=3
        Stratified folds; a network is trained for each.
    hidden, max_iter, decay, optimiser, scaling, nominal, random_state
        As for `RpropClassifier`.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features_in_,)
        The rise in the held-out Brier score when the column is hidden from the network, as if missing.
    standard_errors_ : ndarray of shape (n_features_in_,)
    support_ : ndarray of bool
    n_iter_ : int
        The epochs of the last fold's network.
    """

    def __init__(
        self,
        n_features: int | None = None,
        *,
        cv: int = 3,
        hidden: int = 10,
        max_iter: int = EPOCHS,
        decay: float = DECAY,
        optimiser: str = "rprop",
        scaling: str = SCALING,
        nominal: Nominal = None,
        random_state: Seed = None,
    ) -> None:
        self.n_features = n_features
        self.cv = cv
        self.hidden = hidden
        self.max_iter = max_iter
        self.decay = decay
        self.optimiser = optimiser
        self.scaling = scaling
        self.nominal = nominal
        self.random_state = random_state

    def _score(self, data: TrainingSet, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rises = np.empty(data.X.shape)
        for train, test in folds(data, self.cv, self.random_state):
            network, losses = _train(self, self.hidden, data.rows(train), weights[train])
            X, y = data.X[test], data.y[test]
            with_all = squared_errors(network.predict_proba(X), y)
            for j in range(X.shape[1]):
                without = np.where(np.arange(X.shape[1]) == j, np.nan, X)
                rises[test, j] = squared_errors(network.predict_proba(without), y) - with_all
        self.n_iter_ = len(losses) - 1
        shares = weights / weights.sum()
        scores = shares @ rises
        self.standard_errors_ = np.sqrt(shares**2 @ (rises - scores) ** 2)
        return scores, scores > 2 * self.standard_errors_


def _train(
    settings: RpropClassifier | RpropSearch | NetworkSelector,
    hidden: int,
    data: TrainingSet,
    weights: np.ndarray,
) -> tuple[Network, list[float]]:
    check_count("hidden", hidden)
    check_count("max_iter", settings.max_iter, least=0)
    check_amount("decay", settings.decay, zero=True)
    check_choice("optimiser", settings.optimiser, OPTIMISERS)
    check_choice("scaling", settings.scaling, SCALINGS)
    encoding = learn_encoding(data, weights, settings.scaling)
    # Rprop reads only the gradient's signs, so half the digits serve it, at twice the speed.
    inputs = encode(encoding, data.X).astype(np.float32 if settings.optimiser == "rprop" else np.float64)
    size = hidden * (len(inputs) + 1) + data.n_classes * (hidden + 1)
    start = check_random_state(settings.random_state).uniform(-0.5, 0.5, size)
    objective = network_objective(inputs, data.y, data.n_classes, weights, hidden, settings.decay)
    theta, losses = OPTIMISERS[settings.optimiser](objective, start, settings.max_iter)
    return Network(encoding, *_layers(theta, hidden, data.n_classes)), losses


def _layers(theta: np.ndarray, hidden: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    split = n_classes * (hidden + 1)
    return theta[:-split].reshape(hidden, -1), theta[-split:].reshape(n_classes, -1)


def network_objective(
    inputs: np.ndarray, y: np.ndarray, n_classes: int, weights: np.ndarray, hidden: int, decay: float
) -> Objective:
    """The weighted mean squared error plus the decay, and its gradient. `inputs` has a row a column."""
    dtype = inputs.dtype
    targets = (y == np.arange(n_classes)[:, None]).astype(dtype)
    relative = (weights / weights.mean()).astype(dtype)
    ones = np.ones(len(y), dtype)
    by_row = np.column_stack([inputs.T, ones])
    penalty = np.full(
        hidden * (len(inputs) + 1) + n_classes * (hidden + 1), decay / 2 * len(y) / (len(y) + 100)
    )
    for part in _layers(penalty, hidden, n_classes):
        part[:, -1] = 0

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        first, second = _layers(theta.astype(dtype), hidden, n_classes)
        middle = layer(first, inputs)
        outputs = layer(second, middle)
        errors = outputs - targets
        delta = errors * relative
        loss = float(np.vdot(delta, errors)) + (penalty * theta) @ theta
        delta *= outputs * (1 - outputs)
        gradient = np.empty_like(theta)
        d_first, d_second = _layers(gradient, hidden, n_classes)
        d_second[:, :-1], d_second[:, -1] = delta @ middle.T, delta @ ones
        back = second[:, :-1].T @ delta
        back *= middle
        back *= np.subtract(1, middle, out=middle)
        d_first[:] = back @ by_row
        return loss / targets.size, (gradient + penalty * theta) * (2 / targets.size)

    return objective
