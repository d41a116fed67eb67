"""A Dask frame or array gives the same predictions, and only when they are computed."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from cli_support import sample

TABLE = sample(120).set_axis(np.arange(120) * 3)
X = TABLE.drop(columns="y")


def lazy(table):
    return dd.from_pandas(table, npartitions=3)


@pytest.fixture(scope="module")
def network():
    return ns.MLPRegressor((3,), random_state=0).fit(X, TABLE.y).network_


def test_nothing_is_read_until_the_result_is_computed(network):
    read = []

    def load(start):
        read.append(start)
        return TABLE.iloc[start : start + 60]

    predicted = network.predict(dd.from_map(load, [0, 60], meta=TABLE.iloc[:0]))
    assert read == []
    expected = pd.Series(network.predict(X), TABLE.index, name="y")
    pd.testing.assert_series_equal(predicted.compute(), expected, check_exact=True)


def test_a_partition_may_be_empty(network):
    frame = lazy(TABLE).map_partitions(lambda part: part[part.index > 200])
    expected = network.predict(X[X.index > 200])
    np.testing.assert_array_equal(network.predict(frame).compute(), expected)


def test_a_missing_column_is_refused_at_once(network):
    with pytest.raises(ValueError, match="no column 'price'"):
        network.predict(lazy(X.drop(columns="price")))


def test_labels_and_probabilities():
    y = np.where(TABLE.y > 12, "high", "low")
    network = ns.MLPClassifier((3,), random_state=0).fit(X, y).network_
    assert network.predict(lazy(X)).compute().tolist() == network.predict(X).tolist()
    expected = pd.DataFrame(network.predict_proba(X), X.index, ["high", "low"])
    pd.testing.assert_frame_equal(network.predict_proba(lazy(X)).compute(), expected)


def test_deviations_of_several_outputs_from_a_frame_or_an_array():
    inputs = X[["temp", "price"]].to_numpy()
    y = np.column_stack([TABLE.y, TABLE.temp**2])
    network = ns.RBFRegressor(n_neurons=4, random_state=0).fit(inputs, y).network_
    expected = network.predict(inputs, return_std=True)
    for rows in (da.from_array(inputs, (50, 1)), lazy(pd.DataFrame(inputs))):
        found = [part.compute() for part in network.predict(rows, return_std=True)]
        np.testing.assert_allclose(found, expected, rtol=1e-12)
