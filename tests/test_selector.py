import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import netsieve as ns

X, Y = make_friedman1(900, 8, noise=0.3, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))


@pytest.mark.filterwarnings("ignore:the network has not beaten")
@parametrize_with_checks([ns.InputSelector(ns.MLPRegressor(4, max_iter=30))])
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
    selector = ns.InputSelector(n_networks=3, random_state=0)
    serial = selector.set_params(n_jobs=1).fit(X, Y).path_.to_frame()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            selector.set_params(n_jobs=None).fit(X, Y)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 1
    pd.testing.assert_frame_equal(selector.path_.to_frame(), serial, check_exact=True)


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
