import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import netsieve as ns
from netsieve._data.table import Table
from netsieve._estimators.base import prepare
from netsieve._teachers.black_box import BlackBox
from netsieve._teachers.made_rows import MadeRows
from reference import WEIGHT_CHECKS

pytestmark = pytest.mark.filterwarnings("ignore:.*too few to vouch")
X, Y = make_friedman1(2000, 7, noise=0.5, random_state=0)
TRAIN, TEST = (X[:400], Y[:400]), (X[400:], Y[400:])

BATCHES_DIFFER = dict.fromkeys(WEIGHT_CHECKS, "repeated rows fall into other batches")


def formula(X):
    return 10 * X[:, 3] + 20 * (X[:, 2] - 0.5) ** 2


def test_a_function_teaches_what_it_computes_and_is_what_the_loss_is_measured_against():
    result = ns.shrink(*TRAIN, model=formula, validation_data=TEST, random_state=0)
    assert result.inputs.tolist() == [2, 3]
    assert r2_score(formula(TEST[0]), result.predict(TEST[0])) > 0.98
    assert result.full_performance == pytest.approx(r2_score(TEST[1], formula(TEST[0])))


def test_a_small_network_stands_in_for_boosted_trees_with_text_labels():
    y = np.array(["low", "mid", "high"])[np.digitize(Y, [12, 17])]
    trees = HistGradientBoostingClassifier(max_iter=20, random_state=0).fit(X[:400], y[:400])
    result = ns.shrink(
        X[:400], y[:400], model=trees, validation_data=(X[400:], y[400:]), random_state=0
    )
    scores = [d2_log_loss_score(y[400:], m.predict_proba(X[400:])) for m in (trees, result)]
    assert (result.full_performance, result.performance) == pytest.approx(scores)
    assert scores[1] >= scores[0] - 0.01


def test_a_model_that_no_network_can_match_is_said_to_be_out_of_reach():
    def jagged(X):
        return 10 * X[:, 3] + 2 * np.sin(1e4 * X[:, 0])

    with pytest.warns(UserWarning, match="close enough to the model"):
        result = ns.shrink(
            X[:200], jagged(X[:200]), model=jagged, validation_data=(X, jagged(X)), random_state=0
        )
    assert result.loss_interval[0] > 0.1
    assert result.performance > 0.7


def test_relevance_and_elimination_say_that_they_answer_through_a_stand_in():
    trees = HistGradientBoostingRegressor(max_iter=40, random_state=0).fit(*TRAIN)
    with pytest.warns(UserWarning, match=r"through a surrogate network, which explains 9\d"):
        relevance = ns.input_relevance(trees, *TRAIN, validation_data=TEST, random_state=0)
    assert set(np.argsort(relevance.scores)[:2]) == {5, 6}
    with pytest.warns(UserWarning, match="through a surrogate network"):
        path = ns.backward_elimination(formula, X[:200], formula(X[:200]), random_state=0)
    assert path.subset(2).tolist() == [2, 3]
    assert all("through a surrogate network" in repr(found) for found in (relevance, path))


@pytest.mark.parametrize(
    "model",
    [
        lambda X: 1 / (1 + np.exp(-X[:, 0])),
        lambda X: np.column_stack([1 / (1 + np.exp(X[:, 0])), 1 / (1 + np.exp(-X[:, 0]))]),
        lambda X: X[:, 0],
        lambda X: np.column_stack([X[:, 1], X[:, 0] + X[:, 1]]),
    ],
)
def test_probabilities_and_logits_in_any_shape_give_the_same_outputs(model):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    table, _, target, data, _ = prepare(rows, rows[:, 0] > 0, None, classify=True)
    outputs = BlackBox.of(model, target, table, data).outputs(table)
    np.testing.assert_allclose(outputs[:, 0], 1 / (1 + np.exp(-rows[:, 0])))


def test_a_bare_label_counts_for_as_much_as_it_was_right():
    rows, y = np.arange(200.0)[:, None], np.where(np.arange(200) < 80, "a", "b")
    table, _, target, data, _ = prepare(rows, y, None, classify=True)
    box = BlackBox.of(lambda X: np.where(X[:, 0] < 100, "a", "b"), target, table, data)
    assert box.outputs(table)[[0, -1], 0] == pytest.approx([0.2, 1], abs=0.01)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_made_rows_reach_a_model_in_the_tables_own_types(frame):
    rng = np.random.default_rng(0)
    level = np.where(rng.random(100) < 0.1, np.nan, rng.normal(size=100))
    columns = {"level": level, "code": 10 * rng.integers(30, size=100), "site": list("ab") * 50}
    table, encoding, _, data, _ = prepare(frame(columns), level > 0, None, classify=True)
    made = MadeRows.between(data.features, rng).table(table, encoding)
    assert type(made.source) is type(table.source)
    assert str(getattr(made.source, "dtypes", "")) == str(getattr(table.source, "dtypes", ""))
    assert set(made.values(1)) <= set(columns["code"])
    assert set(made.values(2)) == {"a", "b"}
    assert 0.02 < np.isnan(made.values(0)).mean() < 0.2
    assert len(np.unique(made.values(0))) > 500
    np.testing.assert_array_equal(Table.of(frame(columns)).values(0), table.values(0))


def test_any_unfitted_pipeline_is_fitted_without_the_held_out_rows():
    frame = pd.DataFrame(
        {"x": X[:200, 0], "site": np.where(X[:200, 1] > 0.5, "n", "s"), "idle": X[:200, 2]}
    )
    y = X[:200, 0] + (X[:200, 1] > 0.5) + 0.3 * X[200:400, 3] > 1.15
    steps = make_column_transformer((OneHotEncoder(), ["site"]), (StandardScaler(), ["x"]))
    result = ns.shrink(frame, y, model=make_pipeline(steps, LogisticRegression()), random_state=0)
    assert result.names == ["x", "site"]
    assert "seen_rows" not in [note.code for note in result._notes]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("requested", [False, True])
def test_weights_and_groups_reach_an_unfitted_search(routing, requested):
    counted, groups = np.where(np.arange(200) % 2, 1, 1e-6), np.arange(200) // 10
    y = np.where(counted == 1, X[:200, 0], -X[:200, 0])
    with sklearn.config_context(enable_metadata_routing=routing):
        ridge = Ridge()
        if routing and requested:
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(ridge, {"alpha": [1e-3]}, cv=GroupKFold(2))
        result = ns.shrink(
            X[:200], y, model=search, sample_weight=counted, cv_groups=groups, random_state=0
        )
    assert r2_score(X[:, 0], result.predict(X)) > 0.95


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (lambda X: X[:3, 0], ValueError, "one prediction for each row"),
        (lambda X: X[:, :2], ValueError, "2 outputs, but y has 1"),
        (lambda X: np.full(len(X), np.nan), ValueError, "model's predictions"),
        (42, TypeError, "int"),
    ],
)
def test_a_model_that_predicts_nothing_usable_is_refused_by_cause(model, error, message):
    with pytest.raises(error, match=message):
        ns.shrink(*TRAIN, model=model, validation_data=TEST)


def test_a_wide_network_is_narrowed_before_its_inputs_are_eliminated():
    wide = ns.MLPRegressor((200, 140), max_iter=30, random_state=0).fit(*TRAIN)
    result = ns.shrink(*TRAIN, model=wide, validation_data=TEST, max_drop=0.05, random_state=0)
    assert result.full_network.hidden_layer_sizes == (200, 140)
    assert result.path.network(7).hidden_layer_sizes == (64, 64)
    assert result.performance >= wide.score(*TEST) - 0.05


def test_the_estimators_predict_as_the_function_does():
    frame = pd.DataFrame(X[:40], columns=list("abcdefg"))
    model = ns.ShrinkRegressor(max_drop=0.1, random_state=0).fit(frame, Y[:40])
    result = ns.shrink(frame, Y[:40], max_drop=0.1, random_state=0)
    np.testing.assert_array_equal(model.predict(frame), result.predict(frame))
    assert model.network_.n_parameters == model.result_.network.n_parameters


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        ns.ShrinkRegressor(ns.MLPRegressor(3, max_iter=40), max_drop=0.05),
        ns.ShrinkClassifier(ns.MLPClassifier(3, max_iter=40), max_drop=0.05),
    ],
    expected_failed_checks=lambda estimator: BATCHES_DIFFER,
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)
