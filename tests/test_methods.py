"""What holds for every relevance method, and full retraining."""

import itertools
import pickle
import signal
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import netsieve as ns
from method_cases import Case, Rows
from netsieve import methods
from netsieve._relevance.methods import _METHODS
from netsieve._relevance.methods.common import gathered
from sample_networks import DENSE, RADIAL, rows_for

QUICK = {name: name for name in _METHODS} | {"ard": methods.ARD(n_updates=3, max_iter=20)}
DENSE_ONLY = {"obs", "ocd", "absolute_derivative", "weight_analysis", "ard", "full_retraining"}
TRAINED = {"ard", "full_retraining", "network_substitution"}
every_method = pytest.mark.parametrize("name", QUICK)


@every_method
def test_results_are_the_same_bit_for_bit_on_any_number_of_threads(name):
    case = Case.of("three classes", hidden=(12, 6), rows=560)
    one, three = (case.run(ns.input_relevance, QUICK[name], n_jobs=n) for n in (1, 3))
    assert_array_equal(one.scores, three.scores)
    assert_array_equal(one.stderr, three.stderr)
    one, three = (case.run(ns.backward_elimination, QUICK[name], n_jobs=n) for n in (1, 3))
    assert_array_equal(one.network(1).weights[0], three.network(1).weights[0])


@every_method
def test_rows_of_no_weight_play_no_part(name):
    case = Case.of("two values", validation=False, rows=100)
    X, y, w = case.train.X.copy(), case.train.y.copy(), case.train.w
    X[w == 0], y[w == 0] = 50 * X[w == 0], -7.0
    spoiled = replace(case, train=(rows := Rows(X, y, w)), test=rows)
    found, expected = (one.run(ns.input_relevance, QUICK[name]).scores for one in (spoiled, case))
    assert_allclose(found, expected, rtol=1e-4, atol=1e-8)


@every_method
def test_scores_do_not_depend_on_the_units_of_inputs_targets_or_weights(name):
    case = Case.of("two values", validation=False, rows=200)
    scales, (first, middle, last) = np.array([1e-6, 1, 1e5, 3, 1e3]), case.weights
    rows = Rows(case.train.X * scales, case.train.y * [1e4, 1e-3], case.train.w * 1e-3)
    weights = [first / scales[:, None], middle, last * [1e4, 1e-3]]
    biases = [*case.biases[:2], case.biases[2] * [1e4, 1e-3]]
    scaled = replace(case, weights=weights, biases=biases, train=rows, test=rows)
    found, expected = (one.run(ns.input_relevance, QUICK[name]).scores for one in (scaled, case))
    assert_allclose(found, expected, rtol=1e-2 if name in TRAINED else 1e-6)


@every_method
@pytest.mark.filterwarnings("ignore:the network has not beaten")
@pytest.mark.parametrize("shape", ["table", "table classes", "two logits", "rbf table"])
def test_each_network_on_a_path_has_the_performance_claimed(name, shape):
    network = (DENSE | RADIAL)[shape]
    X = rows_for(network)
    y, options = network.predict(X), {"method": QUICK[name], "random_state": 0}
    if shape == "two logits":
        y = np.where(
            network.predict_proba(X)[:, 0] > np.median(network.predict_proba(X)[:, 0]), 7, 3
        )
    if shape in RADIAL and name in DENSE_ONLY:
        with pytest.raises(ValueError, match=f"'{name}' needs a dense network"):
            ns.input_relevance(network, X, y, **options)
        return
    path = pickle.loads(pickle.dumps(ns.backward_elimination(network, X, y, **options)))
    for size in path.sizes:
        kept = getattr(X, "iloc", X)[:, path.subset(size)]
        assert path.network(size).performance(kept, y) == pytest.approx(path.performance(size))


@every_method
def test_a_category_that_matters_outranks_noise_and_a_constant(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.choice(["p", "q", "r"], 300), "constant": 0.0})
    X = X.assign(kind=rng.choice(["u", "v"], 300), size=rng.normal(size=300))
    y = 2 * (X["kind"] == "u") + X["size"] + rng.normal(0, 0.1, 300)
    model = ns.MLPRegressor(3, "tanh", random_state=0).fit(X, y)
    scores = ns.input_relevance(model, X, y, method=QUICK[name], random_state=0).scores
    assert scores[2:].min() > 5 * abs(scores[:2]).max()


@every_method
@pytest.mark.parametrize(
    "options",
    [{"floating": True}, {"step": 2, "keep": [2]}, {"costs": [1, 2, 3, 1, 1], "budget": 4}],
)
def test_every_method_serves_the_other_searches(name, options):
    case = Case.of("two classes", hidden=(3,), rows=100)
    path = case.run(ns.backward_elimination, QUICK[name], **options)
    assert path.sizes[-1] == 1
    for size in path.sizes:
        kept, rows = case.test.X[:, path.subset(size)], case.test
        measured = path.network(size).performance(kept, rows.y, sample_weight=rows.w)
        assert measured == pytest.approx(path.performance(size))


@every_method
@pytest.mark.filterwarnings("ignore:the network has not beaten")
@pytest.mark.parametrize("hidden", [(0,), (3, 0, 2)])
def test_a_network_cut_by_an_empty_layer_needs_no_input(name, hidden):
    sizes = [2, *hidden, 1]
    weights = [np.ones(shape) for shape in itertools.pairwise(sizes)]
    network = ns.Network(weights, [np.ones(size) for size in sizes[1:]])
    X = np.random.default_rng(0).normal(size=(30, 2))
    scores = ns.input_relevance(network, X, X[:, 0], method=QUICK[name], random_state=0).scores
    assert_allclose(scores, 0, atol=1e-3)


@every_method
def test_the_only_input_can_be_scored(name):
    X = np.linspace(-2, 2, 200)[:, None]
    network = ns.Network([[[1.0, 0.5]], [[1.0], [1.0]]], [[0.0, 0.1], [0.0]])
    found = ns.input_relevance(network, X, network.predict(X), method=QUICK[name], random_state=0)
    assert found.scores[0] > (0.001 if name == "obs" else 0.1)


def test_full_retraining_finds_the_exact_relevances_of_friedman():
    X, y = ns.datasets.friedman(1500, random_state=0)
    validation = ns.datasets.friedman(20_000, random_state=1)
    untrained = ns.MLPRegressor(16, "tanh", max_iter=2, random_state=0).fit(X, y)
    options = {"validation_data": validation, "method": "full_retraining", "random_state": 0}
    found = ns.input_relevance(untrained, X, y, **options)
    everything, exact = set(range(10)), ns.datasets.friedman_performance
    expected = [exact(everything) - exact(everything - {column}) for column in range(10)]
    assert_allclose(found.scores, expected, atol=0.015)
    assert found.baseline == pytest.approx(exact(everything), abs=0.01)


def test_full_retraining_scores_the_networks_that_it_hands_back():
    case = Case.of("two values")
    found = case.run(ns.input_relevance, "full_retraining")
    path = case.run(ns.backward_elimination, "full_retraining")
    full, reduced = (
        case.errors(path.network(size).predict(case.test.X[:, path.subset(size)]))
        for size in (4, 3)
    )
    least = found.scores.argmin()
    assert_allclose([found.scores[least], found.stderr[least]], case.summary(reduced - full))
    assert path.network(3).hidden_layer_sizes == (6, 4)


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [
        (methods.OBS, "damping", -1.0),
        (methods.OBS, "damping", "big"),
        (methods.ARD, "n_updates", 0),
        (methods.ARD, "max_iter", 2.5),
        (methods.ConstantSubstitution, "value", np.nan),
        (methods.Translation, "shift", 0),
        (methods.Permutation, "n_repeats", 10**9),
        (methods.KNNSubstitution, "n_neighbors", 0),
        (methods.KNNSubstitution, "max_samples", 1),
        (methods.ParzenSubstitution, "bandwidth", 0),
        (methods.NetworkSubstitution, "hidden_layer_sizes", (4, 0)),
        (methods.FullRetraining, "n_networks", 0),
    ],
)
def test_a_bad_option_is_named(method, option, value):
    with pytest.raises((TypeError, ValueError), match=option):
        method(**{option: value})


def test_a_class_in_place_of_an_instance_is_explained():
    with pytest.raises(TypeError, match=r"write OBS\(\)"):
        Case.of("one value").run(ns.input_relevance, methods.OBS)


@pytest.mark.parametrize("rows", [None, np.arange(9000)[::-2]])
def test_a_table_copied_in_blocks_equals_one_copied_at_once(rows):
    table, columns = np.random.default_rng(0).normal(size=(9000, 70)), np.array([3, 4, 69])
    expected = (table if rows is None else table[rows])[:, columns]
    assert_array_equal(gathered(table, columns, rows, np.negative), -expected)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_an_endless_method_and_leaves_the_library_usable(n_jobs):
    case = Case.of("two values")
    before = case.run(ns.input_relevance, QUICK["ard"], n_jobs=n_jobs).scores
    # A shell starts background jobs with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            case.run(ns.input_relevance, methods.ARD(n_updates=10**9), n_jobs=n_jobs)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert_array_equal(case.run(ns.input_relevance, QUICK["ard"], n_jobs=n_jobs).scores, before)
