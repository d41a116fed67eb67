import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import netsieve as ns
from netsieve import _core
from netsieve._base.types import Runtime
from netsieve._model.model import model_of
from reference import WEIGHT_CHECKS
from search_reference import Refit, gaussians

PAPER = {
    "candidates": "rows",
    "criterion": "sse",
    "alpha": 0,
    "scaling": "range",
    "fit_intercept": False,
}


def surface(rows, seed=0, noise=0.1):
    """Inputs 0 and 1 matter, at scales far apart; 2 and 3 do not."""
    rng = np.random.default_rng(seed)
    Z = rng.uniform(-1, 1, (rows, 4))
    y = np.sin(4 * Z[:, 0]) + Z[:, 0] * Z[:, 1] + rng.normal(0, noise, rows)
    return Z * [1e3, 1e-2, 1, 5] + [0, 1, -7, 0], 50 * y + 200


@pytest.fixture(scope="module")
def model():
    return ns.RBFRegressor(random_state=0).fit(*surface(500))


@pytest.mark.parametrize("strategy", ["forward", ns.PTA(2, 1), "sffs", ns.PTA(1, 2)], ids=str)
def test_the_papers_setting_is_the_search_on_its_design_matrix(strategy):
    X, y = surface(80)
    Z = 2 * (X - X.min(0)) / np.ptp(X, axis=0) - 1
    A = gaussians(Z, Z, 1 / 1.2)
    fit = ns.RBFRegressor(20, strategy=strategy, gamma=1 / 1.2, **PAPER).fit(X, y)
    path = ns.select_columns(A, y, 20, strategy=strategy, fit_intercept=False)
    assert fit.path_.subset(20).tolist() == path.subset(20).tolist()
    np.testing.assert_allclose(fit.centers_, X[path.subset(20)])
    assert fit.path_.sse(20) == pytest.approx(path.sse(20))
    assert np.sum((fit.predict(X) - y) ** 2) == pytest.approx(path.sse(20))


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("strategy", ["forward", "sffs"])
def test_the_network_fits_a_smooth_target_to_nine_digits(dimensions, strategy):
    X = np.random.default_rng(1).uniform(-1, 1, (1000, dimensions))
    y = np.sin(2 * np.pi * X[:, 0]) * np.exp(X[:, -1])
    gamma = 1 / (0.3 * dimensions)
    fit = ns.RBFRegressor(150, strategy=strategy, gamma=gamma, **PAPER).fit(X, y)
    error = np.sum((fit.predict(X) - y) ** 2)
    assert error < 1e-9 * (y @ y)
    assert fit.path_.sse(fit.n_neurons_) == pytest.approx(error, rel=0.01)


@pytest.mark.parametrize("criterion", ["evidence", "loo"])
def test_scores_and_deviations_match_direct_formulas_in_raw_units(criterion):
    (X, y), weights = surface(40), np.linspace(0.5, 4, 40)
    gamma = np.array([3e-6, 5e3, 0.1, 0.0])
    options = {"criterion": criterion, "gamma": gamma, "scaling": None, "alpha": 0.05}
    fit = ns.RBFRegressor(max_neurons=12, candidates="rows", **options).fit(X, y, weights)
    size, cost = fit.n_neurons_, Refit(gaussians(X, X, gamma), y[:, None], weights, criterion, 0.05)
    subset = fit.path_.subset(size)
    assert size == fit.path_.best_size
    assert fit.path_.score(size) == pytest.approx(cost(subset))

    columns, (solution, _) = cost.columns(cost.A, subset), cost.solve(subset, weights)
    gram = columns.T @ (columns * weights[:, None])
    inverse = np.linalg.inv(gram + np.diag([0.05] * size + [0]))
    noise = weights @ (y - columns @ solution[:, 0]) ** 2 / (40 - np.trace(inverse @ gram))
    variance = noise * (1 / weights.mean() + np.sum(columns @ inverse * columns, axis=1))
    mean, deviation = fit.predict(X, return_std=True)
    np.testing.assert_allclose(mean, columns @ solution[:, 0])
    np.testing.assert_allclose(deviation**2, variance)


def test_defaults_reach_the_noise_and_widen_idle_inputs(model):
    X, y = surface(3000, seed=1)
    mean, deviation = model.predict(X, return_std=True)
    assert np.std(mean - y) < 1.1 * 5
    assert 0.92 < np.mean(np.abs(mean - y) < 1.96 * deviation) < 0.98
    assert model.gamma_[2:].max() < 0.01 * model.gamma_[0]


def test_the_attributes_describe_the_network(model):
    X, y = surface(500)
    values = gaussians(X / X.std(0), model.centers_ / X.std(0), model.gamma_)
    outputs = values @ model.network_.weights[1] + model.network_.biases[1]
    np.testing.assert_allclose(outputs[:, 0] * y.std() + y.mean(), model.predict(X))
    assert model.network_.n_parameters == 5 * model.n_neurons_ + 4 + 1


def test_refinement_moves_a_centre_to_where_no_row_is():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    X = X[np.hypot(*X.T) > 0.5]
    y = np.exp(-2 * np.sum(X**2, axis=1))
    fit = ns.RBFRegressor(1, gamma=1.0, scaling=None, refine=True, random_state=0).fit(X, y)
    np.testing.assert_allclose(fit.centers_, [[0, 0]], atol=1e-3)
    np.testing.assert_allclose(fit.gamma_, 2, rtol=1e-2)


def test_pure_noise_is_not_learned():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1150, 5)), rng.normal(size=1150)
    assert ns.RBFRegressor(random_state=0).fit(X[:150], y[:150]).score(X[150:], y[150:]) > -0.15


def test_a_fast_wave_gets_narrow_neurons():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 1))
    y = np.sin(40 * X[:, 0])
    assert ns.RBFRegressor(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.999


@pytest.mark.parametrize(
    "options",
    [
        {"candidates": "rows"},
        {"candidates": "kmeans"},
        {"candidates": "random"},
        {"candidates": surface(100, seed=5)[0]},
        {"criterion": "loo"},
        {"criterion": "validation"},
        {"strategy": ns.Swap(5)},
        {"strategy": "backward", "max_candidates": 80},
        {"gamma": "shared"},
        {"fit_intercept": False},
        {"alpha": 0, "criterion": "sse", "n_neurons": 15},
    ],
    ids=lambda options: str(options)[:40],
)
def test_every_option_generalises_to_two_outputs(options):
    (X, y), (X_test, y_test) = surface(300), surface(500, seed=1)
    fit = ns.RBFRegressor(random_state=0, **options).fit(X, np.c_[y, X[:, 1] ** 2])
    assert fit.score(X_test, np.c_[y_test, X_test[:, 1] ** 2]) > 0.9
    assert fit.predict(X_test, return_std=True)[1].shape == (500, 2)


def test_given_candidates_stay_where_they_are():
    (X, y), candidates = surface(200), surface(30, seed=3)[0]
    fit = ns.RBFRegressor(8, candidates=candidates, random_state=0).fit(X, y)
    np.testing.assert_allclose(fit.centers_, candidates[fit.path_.subset(8)])


def test_the_three_nearest_rows_are_those_of_a_full_sort():
    points, rows = np.split(np.random.default_rng(0).normal(size=(400, 5)), [300])
    expected = np.argsort(((points[:, None] - rows) ** 2).sum(axis=2))[:, :3]
    assert _core.nearest_three(points, rows, Runtime(2)) == expected.tolist()


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"gamma": 0.5}, {"max_candidates": 1}, {"candidates": "kmeans", "refine": False}],
    ids=str,
)
def test_a_network_holds_no_training_row_unless_asked(options, copies):
    X, y = surface(120)
    X[0] = [2e3, 1.02, -5, 10]  # alone in its corner
    X, y = X.repeat(copies, axis=0), y.repeat(copies)

    def gap(points):
        return np.abs((points[:, None] - X) / X.std(axis=0)).max(axis=2).min()

    fit = ns.RBFRegressor(random_state=0, **options).fit(X, y)
    stored = model_of(fit.network_).posterior.process.rows * X.std(axis=0) + X.mean(axis=0)
    classifier = ns.RBFClassifier(random_state=0, **options).fit(X, y > 200)
    assert min(gap(fit.centers_), gap(stored), gap(classifier.centers_)) > 0.01
    assert gap(ns.RBFRegressor(5, candidates="rows", gamma=0.5).fit(X, y).centers_) < 1e-9


def test_kmeans_candidates_are_means_of_clusters():
    X = np.array([[0.0], [1], [2], [100], [101], [105]])
    options = {"candidates": "kmeans", "max_candidates": 2, "gamma": 1.0, "fit_intercept": False}
    fit = ns.RBFRegressor(2, random_state=0, **options).fit(X, X[:, 0], [1, 1, 2, 1, 1, 1])
    np.testing.assert_allclose(np.sort(fit.centers_[:, 0]), [1.25, 102])


@pytest.mark.parametrize("candidates", ["blends", "rows"])
def test_rows_without_weight_play_no_part(candidates):
    X, y = surface(300)
    weights = (np.arange(300) % 3 > 0).astype(float)
    options = {"candidates": candidates, "random_state": 0}
    spoiled = ns.RBFRegressor(**options).fit(X, np.where(weights, y, 1e6), weights)
    clean = ns.RBFRegressor(**options).fit(X[weights > 0], y[weights > 0])
    np.testing.assert_allclose(spoiled.predict(X), clean.predict(X), atol=1.0)
    assert candidates != "rows" or weights[spoiled.path_.subset(5)].all()


def test_streamed_rows_give_what_stored_rows_give():
    (X, y), weights = surface(70_000), np.linspace(1, 2, 70_000)
    X = (X - X.mean(0)) / X.std(0)
    options = {"criterion": "sse", "alpha": 0.01, "sample_weight": weights}
    A = np.hstack([gaussians(X, centers, 0.5) for centers in np.split(X[:500], 25)])
    path = ns.select_columns(A, y, 12, **options)
    fit = ns.RBFRegressor(
        12, criterion="sse", alpha=0.01, gamma=0.5, scaling=None, candidates=X[:500]
    )
    assert fit.fit(X, y, weights).path_.subset(12).tolist() == path.subset(12).tolist()
    assert fit.path_.sse(12) == pytest.approx(path.sse(12))
    penalty = 0.01 * np.sum(
        (fit.network_.weights[1] * np.cov(y, aweights=weights, ddof=0) ** 0.5) ** 2
    )
    assert weights @ (fit.predict(X) - y) ** 2 + penalty == pytest.approx(path.sse(12))


@pytest.mark.parametrize("kind", [ns.RBFRegressor, ns.RBFClassifier, ns.SAOCIFRegressor])
def test_the_thread_count_changes_no_bit(kind):
    X, y = surface(2100)
    y = np.digitize(y, [180, 220]) if kind is ns.RBFClassifier else y
    one, three = (kind(max_neurons=10, random_state=0, n_jobs=n).fit(X, y) for n in (1, 3))
    for ours, theirs in zip(one.network_.weights, three.network_.weights, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_come_close_to_the_true_ones(classes):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (5000, 3))
    true = np.exp(np.c_[3 * np.sin(3 * X[:, 0]), 4 * X[:, 0] * X[:, 1], 0 * X[:, 0]][:, :classes])
    true /= true.sum(axis=1, keepdims=True)
    y = np.array(list("abc"))[(rng.random((5000, 1)) > true.cumsum(axis=1)).sum(axis=1)]
    shares = ns.RBFClassifier(random_state=0).fit(X[:1500], y[:1500]).predict_proba(X[1500:])
    assert np.abs(shares - true[1500:]).mean() < 0.04
    assert log_loss(y[1500:], shares) < log_loss(y[1500:], true[1500:]) + 0.025


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_input_gradients_match_finite_differences(classes):
    X, y = surface(200)
    if classes:
        fit = ns.RBFClassifier(8, random_state=0).fit(X, np.digitize(y, [200, 230][: classes - 1]))
    else:
        fit = ns.RBFRegressor(8, random_state=0).fit(X, np.c_[y, y**2])
    predict, slopes = fit.predict_proba if classes else fit.predict, fit.input_gradients(X)
    for column, step in enumerate(np.diag(1e-4 * X.std(0))):
        change = (predict(X + step) - predict(X - step)) / 2
        np.testing.assert_allclose(slopes[:, :, column] * step[column], change, 1e-3, 1e-9)


RNG = np.random.default_rng(0)
DEGENERATE = {
    "repeated rows": (np.repeat([[0.0, 1], [1, 0], [2, 2]], 10, 0), RNG.normal(size=30), {}),
    "identical rows": (np.ones((20, 2)), RNG.normal(size=20), {}),
    "identical rows, no ridge": (
        np.ones((20, 2)),
        RNG.normal(size=20),
        {"criterion": "sse", "alpha": 0},
    ),
    "constant column": (np.c_[RNG.normal(size=40), np.full(40, 3.0)], RNG.normal(size=40), {}),
    "constant target": (RNG.normal(size=(40, 2)), np.full(40, 7.0), {}),
    "one row": (np.array([[1.0, 2]]), np.array([3.0]), {}),
    "two rows": (np.array([[1.0], [2]]), np.array([3.0, 5]), {"criterion": "loo"}),
    "more inputs than rows": (RNG.normal(size=(15, 200)), RNG.normal(size=15), {}),
    "far too wide": (RNG.normal(size=(60, 2)), RNG.normal(size=60), {"gamma": 1e-14}),
    "too wide, no ridge": (RNG.normal(size=(60, 2)), RNG.normal(size=60), PAPER | {"gamma": 1e-9}),
    "far too narrow": (
        RNG.normal(size=(60, 2)),
        RNG.normal(size=60),
        {"gamma": 1e12, "refine": True},
    ),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_tables_give_sensible_predictions(case, tmp_path):
    X, y, options = DEGENERATE[case]
    fit = ns.RBFRegressor(random_state=0, **options).fit(X, y)
    mean, deviation = fit.predict(np.vstack([X, X + 0.01]), return_std=True)
    assert np.abs(mean - y.mean()).max() <= np.ptp(y) + 1e-9
    assert np.isfinite(deviation).all()
    fit.network_.save(tmp_path / "model.json")
    np.testing.assert_array_equal(ns.load(tmp_path / "model.json").predict(X), mean[: len(X)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neurons": 31}, "only 30 candidates"),
        ({"n_neurons": "many"}, "n_neurons must be"),
        ({"max_neurons": 10**6}, "at most 8192"),
        ({"max_candidates": 10**9, "candidates": "random"}, "at most 20000"),
        ({"candidates": np.zeros((20_001, 4))}, "the limit is 20000"),
        ({"gamma": "scale"}, "gamma must be one of"),
        ({"gamma": 0}, "gamma must be"),
        ({"gamma": [1, 2]}, "must hold 4 values"),
        ({"candidates": "grid"}, "candidates must be"),
        ({"candidates": np.eye(3)}, "candidates has 3 features"),
        ({"scaling": "robust"}, "scaling must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ns.RBFRegressor(**options).fit(*surface(30))


def unequal_to_repeats(_):
    reason = "rows are drawn as candidates and held out, and the evidence counts rows, not weight"
    return dict.fromkeys(WEIGHT_CHECKS, reason)


@parametrize_with_checks(
    [
        ns.RBFRegressor(max_neurons=10),
        ns.RBFClassifier(max_neurons=10),
        ns.SAOCIFRegressor(max_neurons=10),
    ],
    expected_failed_checks=unequal_to_repeats,
)
def test_estimator_checks(estimator, check):
    check(estimator)
