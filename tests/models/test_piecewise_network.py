import numpy as np
import pytest
from scipy.special import softmax

from thyrokit.models.predictors.piecewise_network import PiecewiseNetwork

KNOTS = [[0.0, 1.0, 3.0], [-2.0, 2.0]]


@pytest.fixture
def network():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape).astype(np.float32) for shape in ((4, 5), (3, 4))]
    return PiecewiseNetwork(KNOTS, weights, [random.normal(size=(n, 1)).astype(np.float32) for n in (4, 3)])


def test_probabilities_follow_the_definition_over_several_chunks(network):
    X = np.array([[2, 1], [-np.inf, 9], [np.nan, -1], [0.5, np.nan]])
    ramps = np.array([[1, 1, 0.5, 1, 0.75], [1, 0, 0, 1, 1], [0, 0, 0, 1, 0.25], [1, 0.5, 0, 0, 0]])
    hidden = np.maximum(network.weights[0] @ ramps.T + network.biases[0], 0)
    expected = softmax(network.weights[1] @ hidden + network.biases[1], axis=0).T
    np.testing.assert_allclose(
        network.predict_proba(np.tile(X, (700, 1))), np.tile(expected, (700, 1)), atol=1e-6
    )
    np.testing.assert_allclose(network.predict_proba(X[2:3]), expected[2:3], atol=1e-6)  # a column is absent


@pytest.mark.parametrize("knots", [[[0.0, 1.0], [-2.0, 2.0]], [[0.0, 1.0, 1.0], [-2.0, 2.0]]])
def test_knots_that_do_not_fit_or_rise_are_refused(network, knots):
    with pytest.raises(ValueError, match="knots must rise"):
        PiecewiseNetwork(knots, network.weights, network.biases)
