import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.metrics import make_scorer, mean_absolute_error, r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold
from sklearn.neural_network import MLPRegressor

import netsieve as ns
from netsieve._base.types import Data, Runtime
from netsieve._teachers.ensemble import Ensemble

pytestmark = pytest.mark.filterwarnings("ignore:.*too few to vouch")
X, Y = make_friedman1(5000, 7, noise=0.5, random_state=0)
TRAIN, TEST = (X[:600], Y[:600]), (X[600:], Y[600:])


def loss_of(result, X, y):
    return result.full_network.performance(X, y) - ns.as_network(result).performance(X, y)


def test_classifiers_on_few_rows_keep_max_drop_on_average_and_say_that_the_rows_are_few():
    losses = []
    for seed in range(3):
        table, distance = ns.datasets.robot_arm(10_500, n_links=5, noise=0.1, random_state=seed)
        y = distance > np.median(distance)
        with pytest.warns(UserWarning, match="10. held-out rows are too few"):
            result = ns.shrink(table[:500], y[:500], random_state=seed)
        assert result.learned
        losses.append(loss_of(result, table[500:], y[500:]))
    assert np.mean(losses) <= 0.01
    low, high = result.loss_interval
    assert low <= result.full_performance - result.performance + 1e-12 <= high + 2e-12 <= 0.0101
    assert pickle.loads(pickle.dumps(result)).loss_interval == (low, high)
    assert result.path.method == "partial_retraining_with_fine_tuning"


def test_the_held_out_labels_play_no_part_in_the_full_network():
    results = [
        ns.shrink(X[:30], Y[:30], validation_data=(X[100:200], y), random_state=0)
        for y in (Y[100:200], Y[100:200] + np.sin(np.arange(100)))
    ]
    np.testing.assert_array_equal(*(result.full_network.predict(X) for result in results))


@pytest.mark.parametrize(("rows", "columns", "copies"), [(60, 10, 1), (100, 30, 1), (200, 5, 2)])
def test_noise_is_not_learned_even_if_its_rows_repeat(rows, columns, copies):
    noise = np.tile(np.random.default_rng(0).normal(size=(rows, columns + 1)), (copies, 1))
    with pytest.warns(UserWarning, match="nothing was learned"):
        result = ns.shrink(noise[:, 1:], noise[:, 0], random_state=0)
    assert not result.learned
    assert max(result.performance, result.full_performance) < 0.1
    assert "with nothing learned" in repr(result)


def test_stopping_early_on_small_folds_does_not_make_noise_look_learned():
    """Each member's best epoch fits its own fold's noise, so its outputs there would pass."""
    flattered, honest = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = Data(rng.normal(size=(60, 10)), rng.normal(size=(60, 1)), None, "identity")
        folds, inputs = np.arange(60) % 5, list(np.arange(10)[:, None])
        ensemble = Ensemble.fit(data, folds, inputs, rng, Runtime(1))
        rows, outputs = ensemble.out_of_fold(data, folds, inputs, Runtime(1))
        honest.append(r2_score(data.targets[rows], outputs))
        flattered.append(1 - 2 * ensemble.error / 60 / data.targets.var())
    assert np.mean(honest) < 0 < np.mean(flattered)


def test_what_only_tells_subjects_apart_is_not_learned_for_new_subjects():
    rng, subject = np.random.default_rng(0), np.arange(400) // 20
    table = rng.normal(size=(20, 3))[subject] + 0.01 * rng.normal(size=(400, 3))
    y = rng.normal(size=20)[subject] + 0.1 * rng.normal(size=400)
    with pytest.warns(UserWarning, match="nothing was learned"):
        result = ns.shrink(table, y, cv=GroupKFold(), cv_groups=subject, random_state=0)
    assert result.performance > -1


def test_relevance_on_the_rows_whose_noise_a_model_has_fitted_warns():
    noise = np.random.default_rng(0).normal(size=(500, 11))
    model = MLPRegressor(solver="lbfgs", tol=1e-2, random_state=0).fit(noise[:, 1:], noise[:, 0])
    with pytest.warns(UserWarning, match="learned only noise"):
        ns.input_relevance(model, noise[:, 1:], noise[:, 0])


@pytest.mark.filterwarnings("error")
def test_relevance_on_the_fitted_rows_is_silent_about_a_signal_without_correlation():
    table = np.random.default_rng(0).normal(size=(400, 3))
    y = np.sign(table[:, 0]) * np.tanh(table[:, 1])
    relevance = ns.input_relevance(ns.MLPRegressor(random_state=0).fit(table, y), table, y)
    assert relevance.scores.argmin() == 2


def test_three_inputs_are_found_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1100, 200))
    table[:, 150] = table[:, 1] + 0.8 * table[:, 150]
    y = table[:, :3] @ [2, 1, -1.5] + 0.3 * rng.normal(size=1100)
    result = ns.shrink(table[:100], y[:100], random_state=0)
    assert result.inputs.tolist() == [0, 1, 2]
    assert r2_score(y[100:], result.predict(table[100:])) > 0.95
    assert result.stand_ins["x150"].inputs[0] == "x1"
    assert set(np.argsort(-result._evidence.relevance)[:3]) == {0, 1, 2}
    selector = ns.InputSelector(n_features_to_select=3, random_state=0).fit(table[:100], y[:100])
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]


def test_a_wild_cell_spoils_neither_the_fit_nor_a_prediction():
    table, wild = TRAIN[0].copy(), np.array([[0.5] * 3 + [65535] + [0.5] * 3])
    table[10, 0] = table[20, 3] = 9999
    with pytest.warns(UserWarning, match="far from all others"):
        result = ns.shrink(table, TRAIN[1], random_state=0)
    assert r2_score(TEST[1], result.predict(TEST[0])) > 0.95
    assert Y.min() < result.predict(wild)[0] < Y.max() + 20
    assert ns.shrink(X[:50], Y[:50], extrapolate=True, random_state=0).network.input_ranges is None


def test_a_column_of_row_numbers_is_warned_of():
    table, y = load_iris(return_X_y=True, as_frame=True)
    with pytest.warns(UserWarning, match="'row'"):
        ns.shrink(table.assign(row=np.arange(150)), y, task="classification", random_state=0)


def test_when_nothing_can_be_removed_the_result_says_why():
    rng = np.random.default_rng(0)
    network = ns.Network([rng.normal(size=(2, 3)), np.ones((3, 1))], [np.zeros(3), [0]], "sine")
    table = 3 * rng.normal(size=(300, 2))
    rows = (table, network.predict(table))
    with pytest.warns(UserWarning, match="no input was removed.*no unit was removed"):
        result = ns.shrink(*rows, model=network, validation_data=rows, max_drop=0, random_state=0)
    np.testing.assert_allclose(result.predict(table), rows[1], atol=1e-9)
    assert result.loss_interval == pytest.approx((0, 0), abs=1e-9)


def test_max_parameters_overrules_max_drop():
    result = ns.shrink(*TRAIN, max_parameters=25, max_drop=0.001, random_state=0)
    assert 15 < result.network.n_parameters <= 25
    assert r2_score(TEST[1], result.predict(TEST[0])) > 0.75
    assert result.loss_interval[1] > 0.001
    assert "within the limit of 25 parameters" in repr(result)
    with pytest.raises(ValueError, match="no network fits within the limit of 3 parameters"):
        ns.shrink(X[:40], Y[:40], max_parameters=3, random_state=0)


def test_max_drop_counts_in_the_scorers_units():
    scorer = make_scorer(mean_absolute_error, greater_is_better=False)
    held = (X[600:1200], Y[600:1200])
    result = ns.shrink(*TRAIN, scoring=scorer, max_drop=1.0, validation_data=held, random_state=0)
    assert result.performance == pytest.approx(
        -mean_absolute_error(held[1], result.predict(held[0]))
    )
    errors = [
        mean_absolute_error(TEST[1], m.predict(TEST[0])) for m in (result, result.full_network)
    ]
    assert 0.2 < errors[0] - errors[1] <= 1.0


def test_a_scorer_gets_probabilities_and_text_labels():
    y = np.where(Y > 14, "high", "low")
    held = (X[300:600], y[300:600])
    result = ns.shrink(X[:300], y[:300], scoring="roc_auc", validation_data=held, random_state=0)
    assert result.performance == pytest.approx(
        roc_auc_score(held[1], result.predict_proba(held[0])[:, 1])
    )


def test_absolute_error_withstands_wild_targets():
    y = TRAIN[1] + 200 * (np.arange(600) % 25 == 0)
    result = ns.shrink(TRAIN[0], y, loss="absolute_error", random_state=0)
    assert result.learned
    assert r2_score(TEST[1], result.predict(TEST[0])) > 0.9


def test_a_transformed_target_is_predicted_and_measured_in_its_own_units():
    y = pd.Series(np.exp(Y / 4), name="price")
    held = (X[400:1000], y[400:1000])
    result = ns.shrink(
        X[:400], y[:400], target_transform="log", validation_data=held, random_state=0
    )
    assert result.performance == pytest.approx(r2_score(held[1], result.predict(held[0])))
    assert r2_score(TEST[1], 4 * np.log(result.predict(TEST[0]))) > 0.9


def test_a_validation_row_of_no_weight_is_ignored():
    spoiled, y, weights = X[100:201].copy(), Y[100:201].copy(), np.r_[np.ones(100), 0]
    spoiled[-1] = y[-1] = 1e40
    results = [
        ns.shrink(X[:30], Y[:30], validation_data=held, extrapolate=True, random_state=0)
        for held in ((spoiled, y, weights), (X[100:200], Y[100:200]))
    ]
    assert results[0].loss_interval == pytest.approx(results[1].loss_interval)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scoring": "closeness"}, ValueError, "closeness"),
        ({"scoring": r2_score}, TypeError, "make_scorer"),
        ({"max_parameters": 0}, ValueError, "max_parameters"),
        ({"loss": "huber"}, ValueError, "loss"),
        ({"target_transform": "sqrt"}, ValueError, "target_transform"),
        ({"task": "classification", "loss": "absolute_error"}, ValueError, "for regression"),
        ({"cv": GroupKFold(), "cv_groups": [1, 2]}, ValueError, "cv_groups has 2 entries"),
    ],
)
def test_bad_options_are_refused_by_name(options, error, message):
    with pytest.raises(error, match=message):
        ns.shrink(X[:50], np.round(Y[:50]), **options)
