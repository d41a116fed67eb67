import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import netsieve as ns
from netsieve import _core
from netsieve._relevance.problem import Problem
from reference import least_squares, random_layers

X, Y = make_friedman1(3000, 10, noise=0.5, random_state=0)
TRAIN, TEST = (X[:2000], Y[:2000]), (X[2000:], Y[2000:])


def test_the_small_network_has_the_true_inputs_and_the_performance_on_new_rows():
    result = ns.shrink(*TRAIN, random_state=0)
    assert result.inputs.tolist() == [0, 1, 2, 3, 4]
    assert result.network.n_parameters * 10 < result.full_network.n_parameters
    assert result.performance >= result.full_performance - 0.01
    assert (
        r2_score(TEST[1], result.predict(TEST[0])) > result.full_network.performance(*TEST) - 0.02
    )
    np.testing.assert_array_equal(result.predict(X[:1]), result.network.predict(X[:1, :5]))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), result.predict(X))
    assert result.to_frame()["kept"].tolist() == [True] * 5 + [False] * 5


def test_the_reported_performances_are_those_on_the_users_validation_rows():
    result = ns.shrink(*TRAIN, validation_data=TEST, max_drop=0.05, random_state=0)
    assert result.performance == pytest.approx(r2_score(TEST[1], result.predict(TEST[0])))
    assert result.full_performance == pytest.approx(result.full_network.performance(*TEST))
    assert 0.01 < result.full_performance - result.performance <= 0.05


def test_a_users_model_is_the_starting_point_and_is_warned_about_without_validation_rows():
    mlp = MLPRegressor(hidden_layer_sizes=24, solver="lbfgs", tol=1e-2, random_state=0)
    model = make_pipeline(StandardScaler(), mlp.set_params(max_iter=2000)).fit(*TRAIN)
    result = ns.shrink(*TRAIN, model=model, validation_data=TEST, random_state=0)
    np.testing.assert_allclose(result.full_network.predict(X), model.predict(X), atol=1e-9)
    assert result.inputs.tolist() == [0, 1, 2, 3, 4]
    assert r2_score(TEST[1], result.predict(TEST[0])) >= model.score(*TEST) - 0.01
    with pytest.warns(UserWarning, match="pass validation_data"):
        ns.shrink(*TRAIN, model=model, random_state=0)
    with pytest.raises(ValueError, match="model is for regression"):
        ns.shrink(*TRAIN, model=model, validation_data=TEST, task="classification")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("low", [-1, 0])
def test_one_of_two_inputs_related_by_a_curve_is_dropped(seed, low):
    rng = np.random.default_rng(seed)
    first, other = rng.uniform(low, 1, (2, 2000))
    y = np.sin(3 * first**2) + other + 0.05 * rng.normal(size=2000)
    result = ns.shrink(np.column_stack([first, first**2, other]), y, random_state=seed)
    assert result.inputs.tolist() in ([0, 2], [1, 2])


def test_an_input_that_others_rebuild_together_is_won_back_at_a_small_size():
    parts = np.random.default_rng(0).normal(size=(1500, 4))
    total = parts.sum(axis=1)
    table = np.column_stack([total + 0.2 * parts[:, 0] ** 2, parts])
    selector = ns.InputSelector(n_features_to_select=1, random_state=0).fit(table, np.tanh(total))
    assert selector.get_support(indices=True).tolist() == [0]


def test_the_quick_estimate_of_a_subset_matches_lstsq():
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(700, 5)) @ rng.normal(size=(5, 5)), rng.uniform(0, 2, 700)
    network, y = ns.Network(*random_layers((5, 9, 4, 1), rng)), np.sin(table[:, :1]) + table[:, 1:2]
    with pytest.warns(UserWarning, match="not beaten"):
        problem = Problem.of(network, table, y, sample_weight=weights)
    subsets, expected = [[0, 2, 3], [1, 4], [0, 1, 2, 3, 4]], []
    for subset in subsets:
        W, b = least_squares(table[:, subset], table @ network.weights[0], weights)
        units = np.tanh(table[:, subset] @ W + b + network.biases[0])
        W, b = least_squares(units, y, weights)
        expected.append(np.cov((units @ W)[:, 0], aweights=weights, bias=True))
    found = _core.screen_subsets(
        network._model.layers, problem.train, problem.moments, subsets, problem.runtime
    )
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_groups_keep_and_a_budget_shape_the_choice():
    result = ns.shrink(*TRAIN, groups={"pair": [4, 5]}, keep=[9], random_state=0)
    assert result.names == ["x0", "x1", "x2", "x3", "pair", "x9"]
    assert result.inputs.tolist() == [0, 1, 2, 3, 4, 5, 9]
    result = ns.shrink(*TRAIN, costs={3: 10}, budget=4, random_state=0)
    assert result.inputs.tolist() == [0, 1, 2, 4]


@pytest.mark.parametrize(
    ("cv", "cv_groups"), [(TimeSeriesSplit(4), None), (GroupKFold(5), np.arange(2000) // 100)]
)
def test_a_splitters_last_split_gives_the_validation_rows(cv, cv_groups):
    result = ns.shrink(*TRAIN, cv=cv, cv_groups=cv_groups, random_state=0)
    *_, (_, held) = cv.split(*TRAIN, cv_groups)
    assert result.performance == pytest.approx(r2_score(Y[held], result.predict(X[held])))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.round(Y), None),
        (Y > 14, [False, True]),
        (np.where(Y > 14, 2.5, 7.5), [2.5, 7.5]),
        (np.where(Y > 14, "high", "low"), ["high", "low"]),
        (pd.Series(np.digitize(Y, [12, 17]), dtype="category"), [0, 1, 2]),
    ],
)
def test_the_task_follows_the_target(y, classes):
    result = ns.shrink(X[:600], y[:600], random_state=0)
    found = result.network.classes
    assert classes == (found if found is None else found.tolist())
    assert result.network.performance(X[600:, result.inputs], y[600:]) > 0.5


def sensor_table(rows, seed):
    rng = np.random.default_rng(seed)
    level, site = rng.normal(size=rows), rng.choice(["north", "south", "east"], rows)
    on = rng.random(rows) < 0.5
    y = 2 * level + 3 * (site == "south") + 2 * on + 0.1 * rng.normal(size=rows)
    level[rng.random(rows) < 0.05] = np.nan
    colour = [None if rng.random() < 0.1 else str(c) for c in rng.choice(["red", "blue"], rows)]
    columns = {"colour": colour, "level": level, "noise": rng.normal(size=rows)}
    return columns | {"site": site, "id": [f"r{i}" for i in range(rows)], "on": on}, y


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_results_speak_in_a_frames_own_columns(frame):
    columns, y = sensor_table(1500, 0)
    result = ns.shrink(frame(columns), y, random_state=0)
    assert result.network.input_names == ("level", "site", "on")
    assert result.inputs.tolist() == [1, 3, 5]
    assert ns.input_relevance(result.full_network, frame(columns), y).names == tuple(columns)
    columns, y = sensor_table(500, 1)
    only_the_kept = frame({name: columns[name] for name in ("on", "site", "level")})
    assert r2_score(y, result.predict(only_the_kept)) > 0.9


def test_an_unseen_category_gets_the_training_rows_average():
    columns, y = sensor_table(600, 0)
    table = pd.DataFrame(columns)[["site"]].astype("category")
    model = ns.MLPRegressor((), random_state=0).fit(table, y)
    unseen = model.predict(pd.DataFrame({"site": ["west", None]}))
    np.testing.assert_allclose(unseen, model.predict(table).mean())


@pytest.mark.parametrize(
    ("table", "y", "options", "message"),
    [
        (X[:9], Y[:9], {}, "at least 10"),
        (X, np.ones(3000), {}, "constant"),
        (X, ["a"] * 3000, {}, "one class"),
        (X, Y[:-1], {}, "3000 rows"),
        (X * [np.inf, *[1] * 9], Y, {}, "'x0' of X contains infinite"),
        (X, Y * np.inf, {}, "y contains infinite"),
        (X, Y, {"max_drop": -1}, "max_drop"),
        (X, Y, {"cv": 3, "validation_data": TEST}, "not both"),
        (pd.DataFrame({"a": [f"{v:.3f}".replace(".", ",") for v in Y]}), Y, {}, "numbers as text"),
    ],
)
def test_bad_input_is_refused_by_cause(table, y, options, message):
    with pytest.raises(ValueError, match=message):
        ns.shrink(table, y, **options)


def test_weights_reach_the_mlp_inside_an_unfitted_model():
    mlp = MLPRegressor(hidden_layer_sizes=16, solver="lbfgs", tol=1e-3)
    model = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), mlp), transformer=StandardScaler()
    )
    counted = np.arange(len(X)) % 2
    spoiled = np.where(counted, Y, 30 - Y)
    result = ns.shrink(X, spoiled, model=model, sample_weight=counted, random_state=0)
    assert r2_score(Y, result.predict(X)) > 0.8


def test_logits_taken_for_values_get_the_remedy():
    logit = ns.Network([np.eye(10, 1) * 20], [[-10]])
    with pytest.raises(ValueError, match="classes="):
        ns.shrink(X, X[:, 0] > 0.5, model=logit, task="classification")
    with pytest.warns(UserWarning, match="classes="):
        ns.input_relevance(logit, X, X[:, 0] > 0.5)
