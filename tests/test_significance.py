"""The test of each input: its level, its power, its bounds, and the tables that it takes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from matplotlib.figure import Figure
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import netsieve as ns
from netsieve._base.types import Data
from netsieve._significance.basis import CommonBasis, Depth
from netsieve._significance.evidence import Residuals
from netsieve._significance.splitting import Folds
from netsieve._significance.terms import Terms
from netsieve._validation.grouping import Grouping


def table(seed=0, rows=300, columns=4):
    """x0 and x1 matter."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, X[:, 0] + np.abs(X[:, 1]) + 0.5 * random.normal(size=rows)


def run(X, y, **options):
    return ns.significance(X, y, **{"random_state": 0, "n_jobs": 1} | options)


def common_basis(X, weights, errors):
    return CommonBasis.of(Terms.of(X.T.copy(), weights, np.arange(len(X))), errors[None])


def test_leaving_an_input_out_of_the_basis_is_weighted_least_squares_on_the_others():
    (X, y), weights = table(), np.random.default_rng(1).uniform(0.1, 2, 300)
    X[:, 3] = X[:, 0] - X[:, 2]
    basis = common_basis(X, weights, np.zeros(300)).without(np.array([1]))
    others, roots = X[:, [0, 2, 3]], basis.terms.roots
    expected = y - LinearRegression().fit(others, y, weights).predict(others)
    np.testing.assert_allclose(basis.residual(y[None] * roots)[0] / roots, expected, atol=1e-9)


@pytest.mark.parametrize("columns", [4, 80])
def test_a_basis_learns_curves_and_products_of_the_others_but_never_of_the_input(columns):
    X, _ = table(rows=380, columns=columns)
    X[190:] = X[:190]
    X[190:, 3] = X[:190, 3][::-1]  # the two halves differ only in the input
    theirs, own = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], X[:, 3] * (X[:, 0] + X[:, 3]) / 4
    basis = common_basis(X, np.ones(380), theirs + own).without(np.array([3]))
    assert basis.explaining(theirs[None], Depth.CLOSE)[0].residual(theirs[None]).var() < 0.01
    vectors = basis.explaining((theirs + own)[None], Depth.CLOSE)[0].vectors
    np.testing.assert_allclose(vectors[:, :190], vectors[:, 190:], atol=1e-5)


def test_a_single_line_gets_the_t_test_of_least_squares():
    X, y = table(rows=4000)
    y = 0.04 * X[:, 2] + np.random.default_rng(5).normal(size=4000)
    basis = common_basis(X, np.ones(4000), np.zeros(4000)).without(np.array([2]))
    line, errors = basis.residual(X.T[2:3]), basis.residual(y[None])
    residuals = Residuals(basis, errors, np.full(4000, errors.var()))
    found = residuals.along_any(line / np.linalg.norm(line), 0.05, 1.0).p_value
    assert stats.norm.isf(found / 2) == pytest.approx(
        stats.norm.isf(stats.linregress(line[0], errors[0]).pvalue / 2), rel=0.03
    )


def test_curves_of_needed_inputs_and_sources_of_noise_are_not_found():
    idle = []
    for seed in range(80):
        random = np.random.default_rng(seed)
        X = random.normal(size=(400, 5))
        curves = np.column_stack([np.sin(2 * X[:, 0]), X[:, 0] * X[:, 1]])
        X[:, 2:4] = curves + 0.3 * X[:, 2:4]
        y = curves.sum(axis=1) + X[:, 1] + 0.3 * np.exp(X[:, 4] / 2) * random.normal(size=400)
        p_values = run(X, y).p_values
        assert p_values[1] < 1e-3
        idle += list(p_values[2:])
    assert np.mean(np.array(idle) < 0.05) <= 0.07


def test_the_level_holds_with_weights_that_balance_a_rare_class():
    idle = []
    for seed in range(40):
        X = np.random.default_rng(seed).normal(size=(300, 9))
        y = X[:, 0] + X[:, 8] > np.quantile(X[:, 0] + X[:, 8], 0.94)
        idle += list(run(X[:, :8], y, sample_weight=np.where(y, 47 / 3, 1)).p_values[1:])
    assert np.mean(np.array(idle) < 0.05) <= 0.07


def test_inputs_that_the_others_determine_cannot_be_tested():
    X, y = table()
    result = run(np.c_[X, X[:, 0] - X[:, 1]], y)
    assert np.flatnonzero(~result.testable).tolist() == [0, 1, X.shape[1]]
    assert result.intervals[0].tolist() == [0, np.inf]
    assert "cannot be tested" in repr(result)


def test_an_interaction_without_main_effects_is_found():
    X, _ = table(rows=500)
    y = X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(size=500)
    assert run(X, y).select(0.01) == ("x0", "x1")


def test_intervals_hold_the_true_relevance_and_agree_with_the_p_values():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 3)) @ np.linalg.cholesky(0.5 + 0.5 * np.eye(3)).T
    result = run(X, X @ [1.0, 0.5, 0.0] + random.normal(size=2000))
    truth = np.array([1.0, 0.25, 0.0]) * (2 / 3) / 2.75
    low, high = result.intervals.T
    assert ((low <= truth) & (truth <= high) & (low <= result.scores)).all()
    assert (result.scores <= high).all()
    np.testing.assert_allclose(result.scores, truth, atol=0.03)
    np.testing.assert_array_equal(low > 0, result.p_values < 0.05)
    np.testing.assert_allclose(result.unexplained, 2 / 3, atol=0.05)


def test_a_classifiers_scores_are_shares_of_the_log_loss():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    shares = 1 / (1 + np.exp(-2 * X[:, 0]))
    result = run(X, random.random(3000) < shares)
    truth = 1 - stats.entropy([shares, 1 - shares]).mean() / np.log(2)
    np.testing.assert_allclose(result.scores, [truth, 0], atol=0.05)


def test_text_gaps_classes_and_useless_columns():
    (X, y), random = table(rows=400), np.random.default_rng(1)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        town=random.choice(["u", "v", None], 400), flat=3.0, empty=np.nan
    )
    is_gap = random.random(400) < 0.2
    frame.loc[is_gap, "c"] = np.nan
    y = y + 1.5 * (frame.town == "u") + 1.5 * is_gap
    result = run(frame, np.array(["low", "mid", "high"])[np.digitize(y, [1, 2.2])])
    assert result.names == tuple(frame)
    assert result.select(0.01) == ("a", "b", "c", "town")
    assert result.p_values[-2:].tolist() == [1, 1]


def test_an_input_that_matters_to_one_of_several_targets_is_found():
    X, y = table()
    second = 1e-6 * (X[:, 2] + np.random.default_rng(1).normal(size=300))
    assert run(X, np.column_stack([y, second])).select(0.01) == ("x0", "x1", "x2")


def test_stand_ins_are_named_and_tested_together():
    X, y = table()
    X[:, 3] = 2 * X[:, 0] + 1
    result = run(X, y)
    assert result.select(0.01) == ("x1",)
    assert list(result.stand_ins) == [("x0", "x3")]
    assert result.stand_ins["x0", "x3"] < 1e-10
    assert "x0, x3 stand in for each other" in repr(result)
    assert result.to_frame().stand_ins.tolist() == [("x0", "x3"), (), (), ("x0", "x3")]
    assert any("stand-ins" in text.get_text() for text in result.plot(Figure().subplots()).texts)
    assert run(X, y, groups={"both": [0, 3]}).select(0.01) == ("both", "x1")


def test_stand_ins_that_do_not_matter_are_not_said_to():
    X, y = table()
    X[:, 3] = X[:, 2]
    assert "stand in" not in repr(run(X, y))


def test_weights_choose_the_rows_that_count_whatever_their_scale():
    X, y = table(rows=400)
    y[200:] += 3 * X[200:, 2]
    weights = np.repeat([1.0, 0.0], 200)
    assert run(X, y, sample_weight=weights).select(0.01) == ("x0", "x1")
    assert "x2" in run(X, y).select(0.01)
    weights[200:] = 1e-6
    small, large = (run(X, y, sample_weight=weights * scale) for scale in (1, 1024))
    assert small.select(0.01) == ("x0", "x1")
    np.testing.assert_allclose(small.p_values, large.p_values, rtol=1e-6)


def test_rows_of_one_subject_or_stretch_of_time_count_as_one():
    random, ids = np.random.default_rng(0), np.arange(600) // 15
    X = np.column_stack([random.normal(size=600), random.normal(size=(40, 5))[ids]])
    y = X[:, 0] + 2 * random.normal(size=40)[ids] + 0.3 * random.normal(size=600)
    assert run(X, y, cv_groups=ids).select(0.01) == ("x0",)
    assert run(X, y, cv=GroupKFold(), cv_groups=ids).select(0.01) == ("x0",)
    assert run(X, y, cv=TimeSeriesSplit()).select(0.05) == ("x0",)


def test_copies_of_rows_add_no_evidence():
    X, y = table(rows=100, columns=6)
    once, copied = run(X, y).p_values, run(np.tile(X, (5, 1)), np.tile(y, 5)).p_values
    assert 0.5 < np.log(copied[0]) / np.log(once[0]) < 1.5
    assert copied[2:].min() > 0.01


@pytest.mark.parametrize("cv", [None, 3, KFold(), ShuffleSplit(random_state=0), GroupKFold()])
def test_no_row_is_tested_twice_or_by_a_model_that_saw_its_group(cv):
    (X, y), ids = table(), np.arange(300) // 3
    data = Data(X, y[:, None], (np.arange(300) % 7 > 0) * 1.0, "identity", ids)
    folds = Folds.of(data, Grouping("groups", ids), X, y, cv, ids, 200, np.random.default_rng(0))
    tested = np.concatenate(folds.tests)
    assert len(set(tested)) == len(tested) <= 200
    for train, test in zip(folds.trains, folds.tests, strict=True):
        assert not set(ids[train]) & set(ids[test])
        assert data.weights[np.append(train, test)].all()


def test_more_columns_than_rows():
    X, y = table(rows=80, columns=90)
    assert run(X, y + 2 * X[:, 0]).select(0.05)[:1] == ("x0",)


def test_any_estimator_can_be_the_model_and_a_fitted_one_is_fitted_anew():
    X, y = table()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(d=np.where(X[:, 3] > 0, "u", "v"))
    encoder = make_column_transformer((OneHotEncoder(), ["d"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, LogisticRegression())
    assert run(frame, y > 1, model=pipeline, sample_weight=np.ones(300)).select(0.01) == ("a", "b")
    noise = np.random.default_rng(1).normal(size=300)
    memorised = ns.MLPRegressor(64, early_stopping=False, alpha=0, input_penalty=0, random_state=0)
    assert memorised.fit(X, noise).score(X, noise) > 0.3
    assert run(X, noise, model=memorised.network_).select(0.05) == ()


def test_the_answer_is_the_same_on_threads_and_on_a_cluster():
    distributed, (X, y) = pytest.importorskip("distributed"), table(rows=100)
    alone = run(X, y).to_frame()
    pd.testing.assert_frame_equal(run(X, y, n_jobs=2).to_frame(), alone, check_exact=True)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with (
        distributed.LocalCluster(processes=False, protocol="inproc", **options) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        parallel_config("dask"),
    ):
        pd.testing.assert_frame_equal(run(X, y, n_jobs=2).to_frame(), alone, check_exact=True)
    assert stream.data


def test_selection_is_benjamini_and_hochbergs():
    p_values, zeros = np.random.default_rng(0).beta(0.3, 2, 60), np.zeros(60)
    names = tuple(map(str, range(60)))
    result = ns.Significance(names, zeros, np.zeros((60, 2)), p_values, zeros, {}, 0.0, 0.05)
    for method in ("bh", "by"):
        passing = np.flatnonzero(stats.false_discovery_control(p_values, method=method) <= 0.1)
        found = pickle.loads(pickle.dumps(result)).select(any_dependence=method == "by")
        assert found == tuple(map(str, passing))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv_groups": np.arange(300) % 3}, "3 independent group"),
        ({"cv_groups": np.arange(5)}, "cv_groups has 5 entries"),
        ({"cv": GroupKFold()}, "needs each row's group"),
        ({"cv": 1}, "cv must be at least 2"),
        ({"alpha": 0}, "alpha must be"),
        ({"sample_weight": np.arange(300) < 10}, "a test needs 20"),
        ({"model": LinearRegression(), "task": "classification"}, "the model is for regression"),
        ({"model": SVC()}, "needs predict_proba"),
        ({"y": np.ones(300)}, "y is constant"),
    ],
)
def test_bad_arguments_are_refused_by_their_cause(options, message):
    X, y = table()
    with pytest.raises((ValueError, TypeError), match=message):
        run(**{"X": X, "y": y} | options)
