"""An RBF regressor away from its rows."""

import copy
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

import netsieve as ns
from netsieve._base.types import Runtime
from netsieve._data.table import Table
from netsieve._estimators.rbf.process import spread_rows
from netsieve._model.model import model_of
from netsieve._network import network_of
from rbf_peers import GaussianProcess
from search_reference import gaussians

pytestmark = pytest.mark.filterwarnings("ignore:.*max_neurons")


def wave(rows, seed=0, high=1.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform([-1, 0], [high, 100], (rows, 2))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] / 50 + rng.normal(0, 0.1, rows)


def mixtures(rows, seed):
    """Clusters in a thin slice of their box, with a target that stays within ±2."""
    rng = np.random.default_rng(seed)
    X = rng.dirichlet(np.full(5, 0.5), 12)[rng.integers(12, size=rows)]
    X = X + rng.normal(0, 0.02, X.shape)
    y = np.sin(9 * X[:, 0]) + np.tanh(12 * (X[:, 1] - X[:, 2]))
    return X, y + rng.normal(0, 0.05, rows)


@pytest.fixture(scope="module")
def model():
    return ns.RBFRegressor(random_state=0).fit(*wave(400))


@pytest.mark.parametrize("options", [{}, {"extrapolate": True}, {"gamma": 0.5}], ids=str)
def test_the_deviation_grows_with_the_distance_until_nothing_is_known(options):
    X, y = wave(300)
    fit = ns.RBFRegressor(random_state=0, **options).fit(X, y)
    far = np.c_[[0.0, 1.3, 2, 1e3, 1e30], np.full(5, 50.0)]
    mean, deviation = fit.predict(far, return_std=True)
    assert (np.diff(deviation[:3]) > 0.05).all()
    assert deviation[3:].min() > y.std()
    assert (np.abs(mean - y.mean()) < 2 * deviation)[3:].all()


def test_the_deviation_grows_in_a_gap_between_clusters():
    X, y = wave(600)
    outer = np.abs(X[:, 0]) > 0.6
    fit = ns.RBFRegressor(random_state=0).fit(X[outer], y[outer])
    mean, deviation = fit.predict(X, return_std=True)
    assert deviation[np.abs(X[:, 0]) < 0.1].min() > 1.5 * np.median(deviation[outer])
    assert np.mean(np.abs(mean - y)[~outer] < 1.96 * deviation[~outer]) > 0.9


def test_intervals_hold_among_the_rows_and_beyond_them(model):
    X, y = wave(6000, seed=1, high=2.0)
    mean, deviation = model.predict(X, return_std=True)
    covered = np.abs(mean - y) < 1.96 * deviation
    assert 0.93 < covered[X[:, 0] < 1].mean() < 0.97
    assert covered[X[:, 0] > 1].mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_does_not_overshoot_between_clusters(seed):
    X, y = mixtures(400, seed)
    fit = ns.RBFRegressor(random_state=0).fit(X[:300], y[:300])
    shares = np.random.default_rng(0).uniform(-0.3, 1.3, (20_000, 5)).clip(0, 1)
    values = fit.predict(X.min(axis=0) + shares * np.ptp(X, axis=0))
    assert y.min() - y.std() < values.min() < values.max() < y.max() + y.std()
    assert fit.score(X[300:], y[300:]) > 0.96


def test_a_trend_that_the_rows_bear_out_still_reaches_the_corners():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 5))
    fit = ns.RBFRegressor(random_state=0).fit(X, X.sum(axis=1))
    assert X.sum(axis=1).max() < 4
    assert fit.predict(np.full((1, 5), 0.98))[0] == pytest.approx(4.9, abs=0.05)


def test_deviations_follow_the_formats_formula_with_scikit_learns_process(tmp_path):
    (X, y), weights = wave(300), np.linspace(1, 3, 300)
    network = ns.RBFRegressor(random_state=0).fit(X, np.c_[y, y**2], weights).network_
    network.save(tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())
    posterior, (radial, linear) = saved["posterior"], saved["layers"]
    process = {name: np.array(value) for name, value in posterior["process"].items()}
    offset, scale, bounds = (
        np.array([column[key] for column in saved["inputs"]])
        for key in ("offset", "scale", "bounds")
    )
    new = wave(500, seed=1, high=3.0)[0]
    point, clipped = (new - offset) / scale, (new.clip(*bounds.T) - offset) / scale
    units = gaussians(clipped @ radial["weights"], np.array(radial["centers"]), 1.0)
    doubt = np.sum((np.c_[units, np.ones(500)] @ posterior["factor"]) ** 2, axis=1)
    own, outputs = np.outer(1 + doubt, posterior["noise"]), units @ linear["weights"]

    kernel = Matern(np.sqrt(3) / process["reach"], nu=1.5)
    noises = process["noise"] / process["weights"] + 1e-8
    exact = GaussianProcessRegressor(kernel, alpha=noises, optimizer=None)
    exact.fit(process["rows"], 0 * noises)
    share = exact.predict(point, return_std=True)[1][:, None] ** 2
    explored, variance = process["explored"], process["variance"]
    strange = np.clip((share - explored) / min(explored, 1 - explored), 0, 1)
    away = share * (variance + (outputs + linear["bias"]) ** 2) + process["noise"] * variance
    drift = 2 * (1 - kernel(point, clipped).diagonal()[:, None]) * variance
    expected = np.sqrt(own + strange * np.maximum(away - own, 0) + drift) * saved["output"]["scale"]
    assert {0, 1} < set(strange.ravel())
    np.testing.assert_allclose(network.predict(new, return_std=True)[1], expected, rtol=1e-6)


def test_the_processs_means_are_scikit_learns(model):
    process, rng = model_of(model.network_).posterior.process, np.random.default_rng(0)
    targets, points = rng.normal(size=(len(process.rows), 3)), rng.normal(size=(300, 2))
    kernel = Matern(np.sqrt(3) / process.reach, nu=1.5)
    exact = GaussianProcessRegressor(kernel, alpha=process.noise + 1e-8, optimizer=None)
    found = process.factored(Runtime(1), targets).predict(points, Runtime(1))
    expected = exact.fit(process.rows, targets).predict(points)
    np.testing.assert_allclose(found[:, 1:], expected, atol=1e-8)


def test_a_deviation_is_the_same_in_any_batch_copy_or_column_order(tmp_path):
    X, y = wave(900, high=2.0)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(c=np.where(y > 1, "high", "low"))
    near = X[:, 0] < 0
    network = ns.RBFRegressor(8, random_state=0).fit(frame[near], y[near]).network_
    expected = network.predict(frame, return_std=True)[1]
    network.save(tmp_path / "model.json")
    copies = ns.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(network))
    for other in (*copies, copy.deepcopy(network)):
        np.testing.assert_array_equal(other.predict(frame, return_std=True, n_jobs=3)[1], expected)
    assert b"netsieve._" not in pickle.dumps(network)
    for row in range(5):
        assert network.predict(frame[row : row + 1], return_std=True)[1] == expected[row]
    turned = network_of(model_of(network).aligned(Table.of(frame[["c", "b", "a"]])))
    np.testing.assert_allclose(turned.predict(frame, return_std=True)[1], expected)


def test_rows_of_next_to_no_weight_explore_nothing():
    X, y = wave(400, high=2.0)
    weights = np.where(X[:, 0] < 1, 1e6, 1e-3)
    fit = ns.RBFRegressor(random_state=0).fit(X, y, weights)
    inside, outside = fit.predict([[0, 50], [1.9, 50]], return_std=True)[1]
    assert inside == pytest.approx(0.1, rel=0.2)
    assert outside > 3 * inside


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("rows", [[0.0, 0.0]]),
        ("reach", [1.0]),
        ("variance", [-1.0]),
        ("variance", [1.0, 1.0]),
        ("noise", -1),
        ("explored", 2),
        ("weights", [0.0] * 256),
    ],
)
def test_a_damaged_process_is_refused(model, field, value, tmp_path):
    model.network_.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    saved["posterior"]["process"][field], saved["checksum"] = value, "none"
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="process"):
        ns.load(path)


def test_spread_rows_are_distinct_and_reach_every_outpost():
    rng = np.random.default_rng(0)
    points = np.vstack([10 * np.eye(3), rng.normal(size=(10, 3)).repeat(100, axis=0)])
    chosen = spread_rows(points, 40, rng)
    assert len(set(chosen)) == 40
    assert len(np.unique(points[chosen], axis=0)) == 13


@pytest.mark.parametrize("kind", [ns.RBFRegressor, ns.RBFClassifier, ns.SAOCIFRegressor])
def test_only_a_fit_that_max_neurons_cuts_short_warns(kind):
    X, y = ns.datasets.friedman(300, random_state=0)
    y = y > np.median(y) if kind is ns.RBFClassifier else y
    with pytest.warns(ConvergenceWarning, match="max_neurons=2 and was still improving"):
        kind(max_neurons=2, random_state=0).fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        kind(2, random_state=0).fit(X, y)
        X, y = wave(1000)
        kind(random_state=0).fit(X, y > 1 if kind is ns.RBFClassifier else y)


def test_the_benchmarks_process_is_scikit_learns():
    X, y = wave(60)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    theirs = GaussianProcessRegressor(ConstantKernel() * RBF([1, 1]) + WhiteKernel()).fit(X, y)
    found = GaussianProcess().fit(X, y).predict(X + 0.3, return_std=True)
    np.testing.assert_allclose(found, theirs.predict(X + 0.3, return_std=True), atol=0.01)
