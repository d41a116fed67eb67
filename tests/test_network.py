import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import netsieve as ns
from reference import TRANSFER, activities, random_layers


def network_and_rows(sizes=(4, 7, 5, 2), activation="tanh", rows=30, **options):
    rng = np.random.default_rng(0)
    weights, biases = random_layers(sizes, rng)
    network = ns.Network(weights, biases, activation, **options)
    X = rng.normal(size=(rows, sizes[0]))
    return network, X, activities(weights, biases, activation, X)[-1]


@pytest.mark.parametrize("activation", TRANSFER)
@pytest.mark.parametrize("rows", [1, 9, 240, 1500, 30_000])
def test_predictions_match_a_plain_forward_pass(activation, rows):
    network, X, expected = network_and_rows(activation=activation, rows=rows)
    np.testing.assert_allclose(network.predict(X), expected, rtol=0, atol=1e-13)


def test_a_row_gets_the_same_bits_alone_as_among_others():
    X = np.random.default_rng(0).normal(5, 3, size=(3000, 4))
    network = ns.MLPRegressor(max_iter=2, random_state=0).fit(X, X[:, 0]).network_
    together = network.predict(X)
    assert [network.predict(X[i : i + 1])[0] for i in range(50)] == together[:50].tolist()
    narrow = X[:5].astype(np.float32)
    assert network.predict(narrow).tolist() == network.predict(narrow.tolist()).tolist()


def test_a_classifier_gives_its_labels_and_softmax_probabilities():
    network, X, logits = network_and_rows((4, 6, 3), classes=["c", "a", "b"])
    np.testing.assert_allclose(network.predict_proba(X), softmax(logits, axis=1), atol=1e-14)
    assert network.predict(X).tolist() == [["c", "a", "b"][i] for i in logits.argmax(axis=1)]


def misaligned(X):
    buffer = np.zeros(X.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(X.shape)
    buffer[:] = X
    return buffer


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: X.astype(">f8"),
        lambda X: X.astype(np.float16),
        lambda X: X.astype(np.int8),
        lambda X: X.astype(object),
        np.ma.masked_invalid,
        misaligned,
        np.ndarray.tolist,
        pd.DataFrame,
    ],
)
def test_any_dtype_order_or_container_gives_the_same_answer(convert):
    network, X, _ = network_and_rows(rows=4)
    X = np.round(X * 4)
    np.testing.assert_array_equal(network.predict(convert(X)), network.predict(X))


def test_a_frame_is_matched_by_name_and_extra_columns_are_ignored():
    network, X, expected = network_and_rows(input_names=list("abcd"))
    frame = pd.DataFrame(X, columns=list("abcd")).assign(note="text")[["note", *"dcba"]]
    np.testing.assert_allclose(network.predict(frame), expected, atol=1e-13)
    with pytest.raises(ValueError, match="no column 'a'; did you mean 'A'"):
        network.predict(frame.rename(columns={"a": "A"}))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.array([[1.0, np.nan, 0, 0]]), "'x1' of X contains missing"),
        (np.array([[1.0, 0, np.inf, 0]]), "'x2' of X contains infinite"),
        (np.array([[1e200, 0, 0, 0]]), "values past"),
        (np.ma.masked_equal([[1.0, 2, 3, 4]], 2), "missing"),
        (np.zeros((1, 3)), "has 3 features"),
        (np.zeros((0, 4)), "0 sample"),
        (np.zeros(4), "Reshape"),
    ],
)
def test_bad_rows_are_refused_by_cause(X, message):
    with pytest.raises(ValueError, match=message):
        network_and_rows()[0].predict(X)


@pytest.mark.parametrize(
    ("weights", "biases", "options", "message"),
    [
        ([], [], {}, "at least one"),
        ([np.ones((2, 3)), np.ones((4, 1))], [np.ones(3), np.ones(1)], {}, r"weights\[1\]"),
        ([np.full((2, 1), np.nan)], [np.ones(1)], {}, "NaN"),
        ([np.ones((2, 1))], [np.ones(1)], {"activation": "step"}, "activation"),
        ([np.ones((2, 3))], [np.ones(3)], {"classes": [1, 2]}, "3 different labels"),
        ([np.ones((2, 1))], [np.ones(1)], {"input_names": ["a", "a"]}, "differ"),
    ],
)
def test_inconsistent_parts_are_refused(weights, biases, options, message):
    with pytest.raises(ValueError, match=message):
        ns.Network(weights, biases, **options)


def test_a_network_cannot_be_changed_even_after_use_and_copying():
    weights = [np.ones((2, 1))]
    network = ns.Network(weights, [np.zeros(1)])
    weights[0][:] = 7
    assert network.predict(np.ones((1, 2))) == 2
    for clone in (network, copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        assert clone.predict(np.ones((1, 2))) == 2
        assert not clone.weights[0].flags.writeable
        with pytest.raises(AttributeError, match="immutable"):
            clone.weights = weights
