import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import netsieve as ns
from reference import WEIGHT_CHECKS

BATCHES_DIFFER = dict.fromkeys(
    WEIGHT_CHECKS,
    "repeating a row changes the batches, the held-out rows and the automatic penalties",
)


@parametrize_with_checks(
    [ns.MLPRegressor((16,)), ns.MLPClassifier((16,))],
    expected_failed_checks=lambda estimator: BATCHES_DIFFER,
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def curved(rows, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, 3))
    return X * [1e-4, 1, 1e3] + 50, 1e6 + 300 * (np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2])


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "sgd"])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_every_solver_learns_a_curve_from_unscaled_data(solver, activation):
    model = ns.MLPRegressor((24, 12), activation, solver=solver, random_state=0)
    assert model.fit(*curved(600)).score(*curved(500, 1)) > 0.95


@pytest.mark.parametrize("hidden", [(), (3,)])
def test_a_linear_network_reaches_the_weighted_least_squares_fit(hidden):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 4)), rng.uniform(0, 3, 200)
    y = X @ rng.normal(size=(4, 2)) + rng.normal(size=(200, 2))
    plain = {"alpha": 0, "input_penalty": 0, "early_stopping": False, "tol": 0}
    model = ns.MLPRegressor(hidden, "identity", solver="lbfgs", random_state=0, **plain)
    expected = Ridge(alpha=1e-12).fit(X, y, weights).predict(X)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), expected, atol=1e-5)


@pytest.mark.parametrize("labels", [["no", "yes"], [10, -3, 7]])
def test_without_hidden_layers_a_classifier_is_logistic_regression_with_the_same_alpha(labels):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3))
    X = (X - X.mean(0)) / X.std(0)
    y = np.array(labels)[(X[:, : len(labels)] + rng.gumbel(size=(300, len(labels)))).argmax(1)]
    plain = {"input_penalty": 0, "early_stopping": False, "tol": 0}
    model = ns.MLPClassifier((), solver="lbfgs", alpha=5.0, random_state=0, **plain).fit(X, y)
    expected = LogisticRegression(C=0.2, tol=1e-10).fit(X, y)
    assert model.classes_.tolist() == expected.classes_.tolist()
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    ratio = d2_log_loss_score(y, model.predict_proba(X))
    assert model.network_.performance(X, y) == pytest.approx(ratio)


def test_momentum_takes_the_textbook_steps():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    X, y = (X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std()
    settings = {"solver": "sgd", "batch_size": 40, "learning_rate": "constant", "momentum": 0.5}
    settings |= {"alpha": 0, "input_penalty": 0, "early_stopping": False, "random_state": 0}

    def weights_after(steps):
        network = ns.MLPRegressor((), max_iter=steps, **settings).fit(X, y).network_
        return np.append(network.weights[0], network.biases[0])

    before, now, after = map(weights_after, (2, 3, 4))
    A = np.column_stack([X, np.ones(40)])
    expected = now + 0.5 * (now - before) - 0.01 * A.T @ (A @ now - y) / 40
    np.testing.assert_allclose(after, expected, atol=1e-12)


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "sgd"])
def test_early_stopping_keeps_the_weights_with_the_least_validation_error(solver):
    rng = np.random.default_rng(3)
    X, X_held = rng.normal(size=(2, 80, 5))
    y, y_held = X[:, 0] + rng.normal(size=80), X_held[:, 0] + rng.normal(size=80)
    model = ns.MLPRegressor(solver=solver, alpha=0, input_penalty=0, max_iter=3000, random_state=0)
    model.fit(X, y, validation_data=(X_held, y_held))
    error = np.mean((model.predict(X_held) - y_held) ** 2) / (2 * y.var())
    assert model.n_iter_ < 3000
    assert error == pytest.approx(min(model.loss_curve_), rel=1e-4)
    assert error < model.loss_curve_[-1]


def test_rows_without_weight_teach_nothing():
    X, y = curved(1200)
    weights = np.arange(1200) % 2
    model = ns.MLPRegressor(random_state=0).fit(X, np.where(weights, y, -1e9), weights)
    assert model.score(*curved(500, 1)) > 0.95


def test_outputs_of_very_different_size_are_all_learned():
    X, y = curved(800)
    model = ns.MLPRegressor(random_state=0).fit(X, np.column_stack([y, 1e-9 * X[:, 1]]))
    X, y = curved(300, 1)
    expected = np.column_stack([y, 1e-9 * X[:, 1]])
    assert r2_score(expected, model.predict(X), multioutput="raw_values").min() > 0.95


def test_a_constant_target_is_predicted():
    X, _ = curved(100)
    predictions = ns.MLPRegressor(random_state=0).fit(X, np.full(100, 1e-7)).predict(X)
    np.testing.assert_allclose(predictions, 1e-7, rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": (10**6, 10**6)}, "limit is 20,000,000"),
        ({"solver": "newton"}, "solver"),
        ({"alpha": -1}, "alpha"),
        ({"validation_fraction": 1}, "validation_fraction"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"solver": "sgd", "learning_rate_init": 1e6}, "diverged"),
    ],
)
def test_a_bad_option_is_named_and_the_fitted_model_stays(options, message):
    X, y = curved(60)
    model = ns.MLPRegressor(4, max_iter=50, random_state=0).fit(X, y)
    before = model.network_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, y)
    assert model.network_ is before


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (np.ones(20), None, "one class"),
        (np.arange(19) % 2, None, "20 rows, but its y has 19"),
        ([0, 1] * 9 + [1, np.nan], None, "missing"),
        (["a", "b"] * 9 + ["a", None], None, "missing"),
        ([0, 1] * 10, [1, 0] * 10, "one class"),
        ([0, 1] * 10, [1, -1] * 10, "negative"),
    ],
)
def test_bad_labels_and_weights_are_refused(y, weights, message):
    with pytest.raises(ValueError, match=message):
        ns.MLPClassifier().fit(curved(20)[0], y, weights)


def test_the_defaults_find_a_signal_in_the_difference_of_near_duplicates():
    rng = np.random.default_rng(0)
    level, y = rng.normal(size=(2, 1200))
    X = level[:, None] + 0.012 * np.outer(y, np.linspace(-1, 1, 12))
    penalised, default = (
        ns.MLPRegressor(input_penalty=penalty, random_state=0).fit(X[:200], y[:200])
        for penalty in (0.008, "auto")
    )
    assert penalised.score(X[200:], y[200:]) < 0.5
    assert default.score(X[200:], y[200:]) > 0.95


def test_the_defaults_find_three_inputs_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 200))
    y = 2 * X[:, 0] + X[:, 1] - 1.5 * X[:, 2] + 0.3 * rng.normal(size=600)
    assert ns.MLPRegressor(random_state=0).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9
