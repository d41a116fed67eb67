"""The compiled core's own options, against plain NumPy."""

import numpy as np
import pytest

from netsieve import _core
from netsieve._base.types import Data, Layer, Runtime, Settings, Task

ONE_THREAD = Runtime(1)


def line(weight=0.0):
    return (Layer(np.array([[weight]]), np.zeros(1)),)


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_the_absolute_error_fits_the_weighted_median_and_is_what_is_watched(solver):
    rng = np.random.default_rng(0)
    x, is_outlier = rng.normal(size=(600, 1)), np.arange(600) % 3 > 0
    y = 2 * x + 0.05 * rng.normal(size=x.shape) + 30 * is_outlier[:, None]
    rows = Data(x, y, np.where(is_outlier, 0.05, 1), "identity")
    data, held = rows.rows(np.arange(450)), rows.rows(np.arange(450, 600))
    settings = Settings(solver, 0, 0, 50, 0.02, 0.5, True, 200, 200, 0, "absolute_error")
    [([(weights, bias, *_)], errors)] = _core.train(
        [Task(line(), data, held, settings, 0)], ONE_THREAD
    )
    np.testing.assert_allclose([weights.item(), bias.item()], [2, 0], atol=0.03)
    watched = np.abs(held.features @ weights + bias - held.targets)[:, 0]
    assert min(errors) == pytest.approx(np.average(watched, weights=held.weights), rel=1e-5)


def test_the_quick_predictor_clips_and_leaves_wild_values_to_the_general_path():
    quick = _core.Predictor(line(2.0), "identity", [(1, 1.0, 4.0)], 2, [(-3.0, np.inf)])
    X = np.array([[9, -7], [9, 0], [9, 1e9]])
    np.testing.assert_allclose(quick.outputs(X)[:, 0], 2 * (X[:, 1].clip(-3) - 1) / 4)
    for wild in (np.nan, -np.inf, -1e200):
        assert quick.outputs(np.array([[0, wild]])) is None


def test_least_squares_matches_the_weighted_ridge_formula():
    rng = np.random.default_rng(0)
    X, Y, prior = rng.normal(3, 1, (500, 4)), rng.normal(size=(500, 2)), rng.normal(size=(4, 2))
    w = rng.uniform(0, 2, 500)
    weights, bias = _core.least_squares(Data(X, Y, w, "identity"), prior, 0.3, ONE_THREAD)
    moments = np.cov(X.T, Y.T, aweights=w, ddof=0)
    pull = 0.3 * moments.diagonal()[:4].mean() * np.eye(4)
    expected = np.linalg.solve(moments[:4, :4] + pull, moments[:4, 4:] + pull @ prior)
    np.testing.assert_allclose(weights, expected)
    np.testing.assert_allclose(bias, np.average(Y - X @ expected, axis=0, weights=w))
