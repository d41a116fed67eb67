"""What ``shrink`` claims is what new rows bear out, however awkward the rows or the model."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, max_error, r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import netsieve as ns
from rows import drifting, medical, visits

pytestmark = pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
X, Y = make_friedman1(3000, 6, noise=1.0, random_state=0)


@pytest.mark.parametrize("seed", range(3))
def test_people_who_agree_by_chance_are_learned_from(seed):
    result = ns.shrink(*medical(seed), random_state=seed)
    assert result.learned
    assert 0.1 < result.performance < 0.3
    assert ns.significance(*medical(seed), random_state=seed).p_values.max() < 1e-3


@pytest.mark.parametrize("name", ["MLP", "RBF", "SAOCIF", "Shrink"])
def test_repeated_rows_give_what_the_rows_give_once(name):
    table, y = make_friedman1(1150, 6, noise=3.0, random_state=0)
    model = getattr(ns, f"{name}Regressor")(random_state=0)
    once, repeated = (
        model.fit(np.tile(table[:150], (n, 1)), np.tile(y[:150], n)).score(table[150:], y[150:])
        for n in (1, 4)
    )
    assert repeated == pytest.approx(once, abs=0.03)


@pytest.mark.parametrize("form", ["dates", "periods", "column", "none"])
def test_random_walks_are_judged_on_later_rows(form):
    table, y = drifting(1, 600)
    days = pd.date_range("2024-01-01", periods=600)
    table.index = {"dates": days, "periods": days.to_period()}.get(form, table.index)
    result = ns.shrink(table.assign(when=days) if form == "column" else table, y, random_state=0)
    assert result.holds_for == "later rows"
    assert not result.learned


def test_a_date_that_tells_nothing_costs_nothing():
    dated = pd.DataFrame(X[:400], pd.date_range("2024-01-01", periods=400))
    plain, result = (ns.shrink(own, Y[:400], random_state=0) for own in (X[:400], dated))
    assert (result.performance, result.holds_for) == (plain.performance, "new rows like these")


def test_named_subjects_get_a_figure_for_new_ones_and_one_for_known_ones():
    table, y, subject = visits(0, 40, rows=480)
    result = ns.shrink(table.assign(patient=[f"p{i}" for i in subject]), y, random_state=0)
    assert (result.learned, result.holds_for) == (False, "new values of 'patient'")
    assert result.performance < 0.1 < 0.9 < result.known_performance
    assert ns.significance(table, y, random_state=0).p_values.min() > 0.01


def test_on_a_small_table_every_row_judges_and_the_claim_has_an_interval():
    covered = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = rng.normal(size=(2024, 10))
        y = table[:, :3].sum(axis=1) + rng.normal(size=2024)
        result = ns.shrink(table[:24], y[:24], random_state=seed)
        assert "from 24 validation rows" in repr(result)
        low, high = result.performance_interval
        covered.append(low < r2_score(y[24:], result.predict(table[24:])) < high)
    assert sum(covered) >= 5


def wrapped():
    inner = make_pipeline(StandardScaler(), Ridge())
    return [
        TransformedTargetRegressor(inner, transformer=StandardScaler()),
        GridSearchCV(inner, {"ridge__alpha": [1, 2]}, cv=2),
        BaggingRegressor(inner, 3),
        AdaBoostRegressor(inner, n_estimators=3),
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("model", wrapped(), ids=lambda model: type(model).__name__)
def test_weights_reach_a_model_in_any_wrapper(model, routing):
    weights = np.where(np.arange(400) % 2, 1.0, 1e-6)
    spoiled = np.where(weights == 1, Y[:400], 30 - Y[:400])
    options = {"model": model, "sample_weight": weights, "random_state": 0}
    with config_context(enable_metadata_routing=routing):
        assert ns.shrink(X[:400], spoiled, **options).full_performance > 0.5
        assert ns.significance(X[:400], spoiled, **options).baseline > 0.5


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "accuracy"])
@pytest.mark.parametrize("rows", [120, 200])
def test_a_scorer_for_classes_makes_classes_of_numbers_and_bears_a_rare_one(scoring, rows):
    y = 1 + (Y[:rows] > 14) + (Y[:rows] >= np.sort(Y[:rows])[-5])
    result = ns.shrink(X[:rows], y, scoring=scoring, random_state=0)
    assert result.network.classes.tolist() == [1, 2, 3]
    assert np.isfinite([result.performance, *result.loss_interval]).all()
    with pytest.raises(ValueError, match="for classes, but y is regressed"):
        ns.shrink(X[:rows], y, scoring=scoring, task="regression")


def test_a_scorer_bears_validation_rows_that_lack_a_class():
    y = np.digitize(Y, [12, 22])
    held = X[500:700][y[500:700] < 2], y[500:700][y[500:700] < 2]
    result = ns.shrink(
        X[:500], y[:500], scoring="neg_log_loss", validation_data=held, random_state=0
    )
    expected = log_loss(held[1], result.predict_proba(held[0]), labels=[0, 1, 2])
    assert result.performance == pytest.approx(-expected)


def test_scorers_that_take_no_weights_still_count_by_them():
    held = X[500:700], Y[500:700], 1 + np.arange(200) % 3
    options = {"validation_data": held, "max_drop": 1.0, "random_state": 0}
    result = ns.shrink(X[:300], Y[:300], scoring="neg_max_error", **options)
    assert result.performance == pytest.approx(-max_error(held[1], result.predict(held[0])))
    result = ns.shrink(
        X[:300], Y[:300], scoring=lambda m, X, y: r2_score(y, m.predict(X + 0)), **options
    )
    expected = r2_score(held[1], result.predict(held[0]), sample_weight=held[2])
    assert result.performance == pytest.approx(expected)


def test_a_score_that_is_zero_for_all_lets_no_network_through():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(9000, 4)).clip(-2, 2)
    y = rng.random(9000) < 1 / (1 + np.exp(3.8 - 0.6 * (table[:, 0] + table[:, 1])))
    result = ns.shrink(table[:6000], y[:6000], scoring=lambda *_: 0.0, random_state=0)
    assert result.performance == result.full_performance == 0
    assert {0, 1} <= set(result.inputs)
    assert "could not tell the networks apart" in repr(result)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_network_is_judged_in_its_number_type_and_in_the_targets_units(dtype):
    y, options = np.exp(Y / 4), {"target_transform": "log", "dtype": dtype, "random_state": 0}
    result = ns.shrink(X[:800], y[:800], validation_data=(X[800:], y[800:]), **options)
    assert (result.quantized is None) == (dtype == "float32")
    actual = r2_score(y[800:], result.predict(X[800:]))
    assert result.performance == pytest.approx(actual, abs=1e-5 if dtype == "float32" else 1e-12)
    assert result.full_performance - actual <= 0.01


def test_a_fitted_model_is_replaced_by_a_copy_that_has_not_seen_the_judged_rows():
    rng = np.random.default_rng(0)
    table, noise = rng.normal(size=(600, 10)), rng.normal(size=600)
    trees = HistGradientBoostingRegressor(random_state=0).fit(table, noise)
    with pytest.warns(ns.NetsieveWarning, match="a copy of it was fitted"):
        result = ns.shrink(table, noise, model=trees, random_state=0)
    assert not result.learned
    assert result.full_performance < 0.05 < 0.8 < trees.score(table, noise)
    y = 2 * table[:, 0] + table[:, 1] + 0.3 * noise
    assert ns.shrink(table, y, model=trees.fit(table, y), random_state=0).names == ["x0", "x1"]


class Fussy(HistGradientBoostingRegressor):
    def fit(self, X, y, *, key):
        return super().fit(X, y)


@pytest.mark.parametrize(
    "hide", [FrozenEstimator, lambda model: model.predict, lambda model: model]
)
def test_a_fitted_model_that_cannot_be_refitted_gets_no_figure(hide, tmp_path):
    table = np.random.default_rng(0).normal(size=(400, 6))
    trees = Fussy(random_state=0).fit(table[:, 1:], table[:, 0], key=1)
    with pytest.warns(ns.NetsieveWarning, match="cannot measure.*pass validation_data"):
        result = ns.shrink(table[:, 1:], table[:, 0], model=hide(trees), random_state=0)
    assert not result.learned
    assert np.isnan([result.performance, result.full_performance]).all()
    assert "not measured" in repr(result)
    result.report(tmp_path / "report.html")


def test_a_sample_of_a_large_table_keeps_its_rare_rows_and_their_share():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(500_000, 6))
    odds = np.exp(-9.3 + 1.3 * (table[:, 0] + table[:, 1]))
    y = rng.random(len(table)) < odds / (1 + odds)
    result = ns.shrink(table, y, random_state=0)
    shares = result.predict_proba(table)[:, 1]
    assert result.names == ["x0", "x1"]
    assert roc_auc_score(y, shares) > roc_auc_score(y, odds) - 0.005
    assert shares.mean() == pytest.approx(y.mean(), rel=0.25)
    assert "from 100,00" in repr(result)


def test_a_class_that_appears_late_is_fitted():
    table, y = X[:900].copy(), np.where(Y[:900] > 14, "high", "low")
    table[800::2, 5], y[800::2] = 3, "new"
    result = ns.shrink(table, y, cv=TimeSeriesSplit(), random_state=0)
    assert (result.predict(table[800::2]) == "new").mean() > 0.9


def test_rows_of_no_weight_are_as_if_absent_in_time_order():
    options = {"cv": TimeSeriesSplit(), "random_state": 0}
    weighted = ns.shrink(X[:500], Y[:500], sample_weight=np.arange(500) < 400, **options)
    assert weighted.performance == pytest.approx(
        ns.shrink(X[:400], Y[:400], **options).performance, abs=0.02
    )


@pytest.mark.parametrize("seed", range(4))
def test_three_inputs_of_thousands_are_found_each_time(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(400, 3000))
    y = table[:, 0] + np.tanh(table[:, 1]) - 0.7 * table[:, 2] + 0.5 * rng.normal(size=400)
    kept = set(ns.shrink(table, y, random_state=seed).inputs)
    assert {0, 1, 2} <= kept
    assert len(kept) <= 4


def test_each_warning_is_ours_and_comes_once():
    table = pd.DataFrame(X[:100]).add_prefix("x").assign(when=pd.date_range("2024", periods=100))
    table["town"] = ["Ely", "ELY", "Ayr", "Ayr"] * 24 + list("abcd")
    for call in (
        ns.shrink,
        ns.significance,
        ns.InputSelector(ns.MLPRegressor(4), n_networks=2, n_jobs=2).fit,
    ):
        with warnings.catch_warnings(record=True, action="always") as caught:
            call(table, Y[:100])
        texts = [str(warning.message) for warning in caught]
        assert len(set(texts)) == len(texts) >= 2
        assert sum("letter case" in text for text in texts) == 1
        assert all(issubclass(warning.category, ns.NetsieveWarning) for warning in caught)


@pytest.mark.parametrize(
    "model", [ns.MLPRegressor(early_stopping=False, input_penalty=0, alpha=0), ns.RBFRegressor()]
)
def test_relevance_on_an_estimators_own_rows_is_measured_on_unseen_ones(model):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(300, 10))
    y = table[:, 0] + table[:, 1] + 0.7 * rng.normal(size=300)
    model.set_params(random_state=0).fit(table, y)
    scores = ns.input_relevance(model, table[::-1], y[::-1]).scores
    assert scores[2:].max() < 0.03 < 0.2 < scores[:2].min()
    path = ns.backward_elimination(model, table, y)
    assert path.names(path.smallest(0.01)) == ["x0", "x1"]
    if isinstance(model, ns.MLPRegressor):  # its bare network is measured as the paper defines it
        assert ns.input_relevance(model.network_, table, y).scores[2:].min() > 0.04


def test_a_teacher_that_always_says_the_same_has_learned_nothing():
    X, y = ns.datasets.friedman(400, random_state=0)
    dead = ns.Network([np.zeros((X.shape[1], 3)), np.ones((3, 1))], [np.ones(3), np.zeros(1)])
    with pytest.warns(ns.NetsieveWarning, match="nothing was learned"):
        result = ns.shrink(X[:300], y[:300], model=dead, validation_data=(X[300:], y[300:]))
    assert not result.learned


def test_random_walks_do_not_explain_each_other():
    tables = [drifting(seed, 600) for seed in range(12)]
    passed = [ns.significance(X, y, random_state=0).p_values <= 0.05 for X, y in tables]
    assert np.mean(passed) <= 0.1


def test_the_interval_holds_a_wave_that_the_models_learn_only_in_part():
    X = np.random.default_rng(0).normal(size=(1500, 4))
    wave = 0.5 * np.sin(2.5 * X[:, 0])
    y = wave + np.random.default_rng(1).normal(size=1500)
    low, high = ns.significance(X, y, alpha=0.1, random_state=0).intervals[0]
    assert 0 < low < wave.var() / y.var() < high
