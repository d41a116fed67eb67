"""Many outputs, for which widths and centres are learned on a few mixes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import netsieve as ns
from netsieve._base.runtime import runtime_for
from netsieve._base.types import Data
from netsieve._estimators.rbf import sketch


def waves(rows, outputs, seed=0):
    """The noise grows from the first output to the last."""
    rng, times = np.random.default_rng(seed), np.linspace(0, 1, outputs)
    X = rng.uniform(-1, 1, (rows, 3))
    y = np.sin((4 + X[:, :1]) * times + X[:, 1:2])
    return X, y + np.linspace(0.03, 0.15, outputs) * rng.normal(size=y.shape)


def mixes(targets, seed):
    data = Data(np.zeros((len(targets), 1)), targets, None, "identity")
    return targets @ sketch.output_sketch(data, np.random.default_rng(seed), runtime_for(1))


def test_mixes_of_low_rank_outputs_keep_every_product_of_rows():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(40, 9)) @ rng.normal(size=(9, 300))
    found = mixes(targets, 0)
    assert_allclose(found @ found.T, targets @ targets.T, atol=1e-8)


def test_mixes_of_any_outputs_keep_the_products_on_average():
    targets = np.random.default_rng(0).normal(size=(30, 60))
    products = np.mean([(found := mixes(targets, seed)) @ found.T for seed in range(400)], axis=0)
    assert_allclose(products, targets @ targets.T, atol=2.5)


def test_the_mixes_cost_no_accuracy_and_each_output_keeps_its_own_error_bar(monkeypatch):
    (X, y), (X_new, y_new) = waves(300, 60), waves(2000, 60, seed=1)
    mean, deviation = ns.RBFRegressor(random_state=0).fit(X, y).predict(X_new, return_std=True)
    monkeypatch.setattr(sketch, "_MIXES", 60)
    plain = ns.RBFRegressor(random_state=0).fit(X, y).predict(X_new)
    assert np.mean((mean - y_new) ** 2) < 1.03 * np.mean((plain - y_new) ** 2)
    inside = np.abs(mean - y_new) < 1.96 * deviation
    for outputs in np.split(inside, 3, axis=1):
        assert 0.93 < outputs.mean() < 0.975


def test_the_search_still_reports_the_error_of_all_outputs():
    X, y = waves(120, 40)
    y = (y - y.mean(axis=0)) / y.std(axis=0)
    options = {"gamma": 2.0, "alpha": 0, "criterion": "sse", "scaling": None, "candidates": "rows"}
    path = ns.RBFRegressor(8, random_state=0, extrapolate=True, **options).fit(X, y).path_
    design = np.c_[np.exp(-2 * cdist(X, X[path.subset(8)], "sqeuclidean")), np.ones(len(X))]
    assert path.sse(8) == pytest.approx(np.linalg.lstsq(design, y)[1].sum())


def test_many_classes_are_learned_alike_on_any_number_of_threads():
    rng, y = np.random.default_rng(0), np.arange(1200) % 40
    X = rng.normal(size=(40, 6))[y] + rng.normal(0, 0.2, (len(y), 6))
    one, two = (ns.RBFClassifier(random_state=0, n_jobs=n).fit(X[:400], y[:400]) for n in (1, 2))
    assert one.score(X[400:], y[400:]) > 0.95
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))
