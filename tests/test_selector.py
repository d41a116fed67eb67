import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from distributed import Client, LocalCluster
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import netsieve as ns
from reference import WEIGHT_CHECKS

X, Y = make_friedman1(900, 8, noise=0.3, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))


@pytest.mark.filterwarnings("ignore:nothing was learned")
@parametrize_with_checks(
    [ns.InputSelector(ns.MLPRegressor(4, max_iter=30))],
    expected_failed_checks=lambda estimator: dict.fromkeys(
        WEIGHT_CHECKS, "repeated rows fall into other batches"
    ),
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_it_chooses_its_own_size_and_passes_frames_with_text_and_gaps():
    frame = FRAME.assign(
        d=np.where(X[:, 3] > 0.5, "high", "low"), h=FRAME["h"].where(X[:, 0] > 0.1)
    )
    selector = ns.InputSelector(random_state=0).set_output(transform="pandas").fit(frame, Y)
    assert selector.get_feature_names_out().tolist() == list("abcde")
    pd.testing.assert_frame_equal(selector.transform(frame), frame[list("abcde")])


def test_a_grid_search_tunes_the_size_and_its_pipeline_imports():
    pipeline = make_pipeline(ns.InputSelector(random_state=0), ns.MLPRegressor(16, random_state=0))
    search = GridSearchCV(pipeline, {"inputselector__n_features_to_select": [2, 0.625]}, cv=2)
    assert search.fit(FRAME, Y).best_estimator_[0].n_features_ == 5
    np.testing.assert_allclose(ns.as_network(search).predict(FRAME), search.predict(FRAME))


def test_every_network_keeps_one_of_two_duplicates():
    table = np.column_stack([X[:, 3] + 0.01 * X[:, 7], X[:, :7]])
    selector = ns.InputSelector(n_networks=4, random_state=0, n_jobs=1).fit(table, Y)
    votes = selector.stability_.frequencies
    assert votes[0] + votes[4] == 1
    assert votes[[1, 2, 3, 5, 6, 7]].tolist() == [1, 1, 1, 1, 0, 0]
    assert selector.support_[[0, 4]].sum() == 1


def test_a_dask_cluster_runs_the_networks_and_gives_the_same_answer():
    table, y = X[:50, :4], Y[:50]
    model = ns.MLPRegressor(8, max_iter=20, random_state=0).fit(table, y)
    calls = [
        lambda: ns.InputSelector(n_networks=3, random_state=0).fit(table, y).path_.to_frame(),
        lambda: ns.shrink(table, y, random_state=0).predict(X[:, :4]),
        lambda: ns.retrained_performance(
            model, table, y, validation_data=(X[:, :4], Y), n_networks=4, random_state=0
        )([0, 3]),
    ]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:

        def executed():
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        for call in calls:
            before = executed()
            with joblib.parallel_config(backend="dask"):
                remote = call()
            assert executed() > before
            np.testing.assert_array_equal(remote, call())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_features_to_select": 9}, "only 8"),
        ({"n_features_to_select": 1, "keep": [0, 1]}, "keep holds 2"),
        ({"n_features_to_select": 2, "budget": 3}, "not both"),
        ({"n_networks": 0}, "n_networks"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ns.InputSelector(**options).fit(X, Y)


def test_a_number_of_folds_is_stratified_for_labels():
    table, y = load_iris(return_X_y=True)
    selector = ns.InputSelector(n_features_to_select=2, cv=5, n_networks=2, random_state=0)
    assert selector.fit(table, np.array(list("abc"))[y]).support_[3]


def test_groups_of_rows_are_taken_under_scikit_learns_name():
    selector = ns.InputSelector(n_features_to_select=5, cv=GroupKFold(), random_state=0)
    paths = [
        selector.fit(X[:50], Y[:50], **{name: np.arange(50) // 5}).path_.to_frame()
        for name in ("groups", "cv_groups")
    ]
    pd.testing.assert_frame_equal(*paths)


@pytest.mark.parametrize("other", [X[:100, 1] > 0.5, pd.array(X[:100, 1], "Float64")])
def test_transform_takes_any_mix_of_types_that_fit_took(other):
    site = pd.Categorical(np.where(X[:100, 3] > 0.5, "north", "south"))
    frame = pd.DataFrame({"site": site, "other": other, "idle": X[:100, 7]})
    selector = ns.InputSelector(n_features_to_select=2, random_state=0).fit(frame, Y[:100])
    assert np.asarray(selector.transform(frame)).tolist() == frame.iloc[:, :2].to_numpy().tolist()


def test_parallel_networks_get_scikit_learns_settings():
    steps = make_column_transformer((StandardScaler(), list("abcd")))
    by_name = make_column_transformer(("passthrough", ["standardscaler__d"]))
    selector = ns.InputSelector(make_pipeline(steps, by_name, Ridge()), n_features_to_select=1)
    with sklearn.config_context(transform_output="pandas"):
        selector.set_params(n_networks=2, n_jobs=2, random_state=0).fit(FRAME[:100], Y[:100])
    assert selector.get_feature_names_out().tolist() == ["d"]
