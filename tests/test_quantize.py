"""Rounding to integers: its accuracy, its bound, and the C that computes the same."""

import json
import pickle
import re
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pytest

import netsieve as ns
from c_support import ACTIVATIONS, CLIPPED, QUANTIZABLE, call, library_of, quantized, run_c
from netsieve._base.types import Runtime
from netsieve._formats.c.footprint import flash_bound
from netsieve._formats.precision import rounded_outputs
from netsieve._model.model import model_of
from sample_networks import EVERY, NUMBERS, ONE_VALUE, dense, numbers_of, rows_for

DTYPES = ["int16", "int8"]
DEEP = {f"deep {name}": dense(NUMBERS, ONE_VALUE, (12,) * 5, name) for name in ("relu", "identity")}
NETWORKS = QUANTIZABLE | DEEP
SYMBOLS = {name: f"net{index}" for index, name in enumerate(NETWORKS)}
GAP = -(2**31)

pytestmark = pytest.mark.filterwarnings("ignore:column .* has not learned")


@pytest.fixture(scope="module", params=DTYPES)
def rounded(request):
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        return {name: quantized(network, request.param) for name, network in NETWORKS.items()}


@pytest.fixture(scope="module")
def library(rounded, tmp_path_factory):
    """Any signed overflow, bad shift or bad index traps."""
    sources = (q.to_c(name=SYMBOLS[name], self_test=True) for name, q in rounded.items())
    checks = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]
    return library_of("".join(sources), tmp_path_factory.mktemp("c"), *checks)


def relative_error(network, rounded, X):
    exact = numbers_of(network, X)
    size = 1 if network.classes is not None else exact.std(axis=0) + 1e-3 * np.abs(exact).max(0)
    return (np.sqrt(((numbers_of(rounded, X) - exact) ** 2).mean(axis=0)) / size).max()


def extreme_inputs(network, count):
    """The corners of the inputs' box and beyond, among ordinary values."""
    random = np.random.default_rng(0)
    inputs = network.fixed_inputs(rows_for(network, count))
    wild = random.choice([GAP + 1, -40_000, 40_000, 2**31 - 1], inputs.shape)
    strict = [getattr(column, "unseen", ()) is None for column in network._model.encoding.columns]
    swapped = (random.random(inputs.shape) < 0.8) & ~np.array(strict, bool)
    return np.where(swapped, wild, inputs).astype(np.int32)


@pytest.mark.parametrize("name", NETWORKS)
def test_rounding_keeps_the_predictions_on_new_rows(name, rounded):
    error = relative_error(NETWORKS[name], rounded[name], rows_for(NETWORKS[name], 150))
    assert error < {"int16": 3e-3, "int8": 4e-2}[rounded[name].dtype]


@pytest.mark.parametrize("name", NETWORKS)
def test_c_gives_pythons_integers_for_any_input(name, rounded, library):
    network, symbol = rounded[name], SYMBOLS[name]
    inputs = np.vstack([network.fixed_inputs(rows_for(network)), extreme_inputs(network, 200)])
    statuses, outputs, _ = call(
        getattr(library, f"{symbol}_predict_fixed_checked"), network, inputs
    )
    np.testing.assert_array_equal(outputs, network.predict_fixed(inputs))
    assert statuses == (outputs.argmax(axis=1) * (network.classes is not None)).tolist()
    assert getattr(library, f"{symbol}_self_test")() == 0


@pytest.mark.parametrize("name", NETWORKS)
def test_the_float_function_gives_what_predict_does(name, rounded, library):
    network, X = rounded[name], rows_for(rounded[name])
    statuses, outputs, _ = run_c(library, SYMBOLS[name], network, X, network.dtype)
    has_exp = network.classes is not None or name in CLIPPED
    np.testing.assert_allclose(outputs, numbers_of(network, X), 1e-5 * has_exp, 1e-30 * has_exp)
    if network.classes is not None:
        assert network.classes[statuses].tolist() == network.predict(X).tolist()


@pytest.mark.parametrize("name", NETWORKS)
def test_the_flash_bound_from_the_shape_alone_holds(name, rounded):
    bound = flash_bound(model_of(NETWORKS[name]), rounded[name].dtype)
    assert rounded[name].footprint().flash_bytes <= bound


@pytest.mark.filterwarnings("ignore:rounding to")
@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("size", [0, 1e-9, 1e4, 1e9])
def test_weights_of_any_size_are_rounded_or_warned_of(name, size):
    model, X = model_of(ACTIVATIONS[name]), rows_for(ACTIVATIONS[name], 100)
    first, *later = model.layers
    network = ns.Network(
        [first.weights * size, *(x.weights for x in later)], [x.bias for x in model.layers], name
    )
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as said:
        result = network.quantize(X, "int8")
    assert said or relative_error(network, result, X) < 0.1


def test_a_wide_layer_shares_its_bits_between_inputs_and_weights():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(200, 700)), random.normal(size=(700, 1))
    network = ns.Network([weights], [[0.0]])
    assert relative_error(network, network.quantize(X[:100]), X[100:]) < 1e-2


def test_a_unit_that_saturates_is_flagged(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 2))
    X = np.column_stack([x[:, 0], x[:, 0] + 0.01 * x[:, 1]])
    network = ns.Network([[[1.0], [-1.0]], [[1.0]]], [[0.0], [0.0]], "relu").quantize(X)
    library = library_of(network.to_c(name="net"), tmp_path)
    assert run_c(library, "net", network, np.array([X[0], [2, -2]]), "int16")[2] == [0, 8]


def test_the_header_says_how_to_scale_a_reading(rounded):
    network, X = rounded["two values"], rows_for(rounded["two values"])
    source, inputs = network.to_c(), network.fixed_inputs(X)
    rules = re.findall(r": (round\(.*\)), for x from", source)
    for rule, readings, integers in zip(rules, X.T, inputs.T, strict=True):
        by_hand = [eval(rule.replace("^", "**"), {"x": x}) for x in readings.tolist()]
        np.testing.assert_allclose(by_hand, integers, atol=1)
    outputs = {"outputs": network.predict_fixed(inputs).T}
    values = [eval(x.replace("^", "**"), outputs) for x in re.findall(r'" is (outputs.*)', source)]
    np.testing.assert_allclose(np.transpose(values), network.predict(X), 1e-6, 1e-6)


def test_the_code_needs_no_library(rounded, tmp_path):
    sources = (rounded[name].to_c(name=SYMBOLS[name]) for name in ("table classes", "log", "gelu"))
    (tmp_path / "model.c").write_text("".join(sources))
    command = ["cc", "-ffreestanding", "-fno-stack-protector", "-fno-pic", "-c", "model.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output(["nm", "-u", "model.o"], cwd=tmp_path) == b""


@pytest.mark.parametrize("name", ["two values", "binary", "table classes", "log"])
def test_performance_is_that_of_the_predictions(name, rounded):
    network, X = rounded[name], rows_for(rounded[name], 200)
    y, weights = np.roll(network.predict(X), 1, axis=0), np.arange(200) % 3
    y[20:] = network.predict(X)[20:]
    if network.classes is None:
        wrong = np.average((y - network.predict(X)) ** 2, 0, weights)
        expected = 1 - np.mean(wrong / np.average((y - np.average(y, 0, weights)) ** 2, 0, weights))
    else:
        y[1:3] = network.classes[:2]
        hits = y[:, None] == network.classes
        loss = -np.average(np.log(network.predict_proba(X)[hits]), 0, weights)
        shares = np.average(hits, 0, weights)
        expected = 1 + loss / (shares[shares > 0] @ np.log(shares[shares > 0]))
    assert network.performance(X, y, sample_weight=weights) == pytest.approx(expected)


def test_saved_and_pickled_networks_give_the_same_code(rounded, tmp_path):
    for network in rounded.values():
        network.save(tmp_path / "model.json")
        data, source = pickle.dumps(network), network.to_c()
        assert b"netsieve._" not in data
        for again in ns.load(tmp_path / "model.json"), pickle.loads(data):
            assert repr(again) == repr(network)
            assert again.to_c() == source


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (("layers", 0, "bias", 0), 2**31 - 1, "overflow"),
        (("layers", 1, "weights", 0, 0), 40_000, "overflow"),
        (("layers", 1, "weights", 0, 0), 0.5, "integers"),
        (("layers", 1, "weights"), [], "shape"),
        (("layers", 0, "shifts", 0), 32, "overflow"),
        (
            ("layers", 0, "activation"),
            {"form": "relu", "limit": 9, "table": [], "bits": 99},
            "bits",
        ),
        (("layers", 0, "activation", "table"), [1], "table"),
        (("layers", 2, "activation", "form"), "relu", "linear"),
        (("layers",), [], "last layer"),
        (("input_scaling", "exponents", 0), 100, "overflow"),
        (("input_scaling", "exponents", 4), 1, "one exponent"),
        (("input_scaling", "offsets", 0), 0.1, "float32"),
        (("output_scaling", "offsets"), [], "offsets"),
        (("inputs", 0, "bounds"), None, "bounds"),
        (("dtype",), "int4", "dtype"),
    ],
)
def test_an_edited_file_cannot_break_the_bound(place, value, cause, rounded, tmp_path):
    rounded["filled"].save(path := tmp_path / "model.json")
    node = document = json.loads(path.read_text()) | {"checksum": "none"}
    for key in place[:-1]:
        node = node[key]
    node[place[-1]] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"damaged.*{cause}"):
        ns.load(path)


def test_inputs_keep_their_ranges_or_get_wider_ones_than_the_rows():
    network, X = CLIPPED["log"], rows_for(CLIPPED["log"])
    ranges, span = network.quantize(X).input_ranges, np.ptp(X[:, 2])
    assert ranges.pop("x2") == pytest.approx((X[:, 2].min() - span, X[:, 2].max() + span))
    assert ranges == network.input_ranges


@pytest.mark.parametrize("name", ["table", "table classes", "clipped table", "log1p"])
def test_encoded_rows_are_judged_as_the_delivered_network_answers(name, rounded):
    model, X = model_of(NETWORKS[name]), rows_for(NETWORKS[name])
    fitted, rows = map(model.encoding.transform, (rows_for(NETWORKS[name], 400), X))
    outputs = rounded_outputs(model, rounded[name].dtype, fitted, rows, Runtime(1))
    decode = getattr(model.target, "probabilities", model.target.decode)
    np.testing.assert_allclose(decode(outputs), numbers_of(rounded[name], X), 1e-9, 1e-12)


def test_the_result_does_not_depend_on_the_threads():
    network, X = EVERY["table"], rows_for(EVERY["table"], 3000)
    assert len({network.quantize(X, "int8", n_jobs=n).to_c() for n in (1, 3)}) == 1


def test_bad_arguments_are_refused_by_name(rounded):
    network, result, X = EVERY["one value"], rounded["one value"], rows_for(EVERY["one value"])
    for attempt, cause in [
        (lambda: network.quantize(X, "float32"), "dtype"),
        (lambda: network.quantize(X[:1]), "at least two"),
        (lambda: network.quantize(X * np.nan), "missing"),
        (lambda: network.quantize(X * 1e60), "'x0' is beyond float32"),
        (lambda: network.quantize(X[:, :2]), "3 features"),
        (lambda: EVERY["rbf"].quantize(X), "RBF"),
        (lambda: result.predict(X * np.inf), "infinite"),
        (lambda: result.predict_proba(X), "classifier"),
        (lambda: result.performance(X, X[:5, 0]), "rows"),
        (lambda: result.predict_fixed(X), "integers"),
        (lambda: result.predict_fixed([[0, 0, 2**40]]), "int32"),
        (lambda: result.predict_fixed([[0, 0, GAP]]), "gap"),
        (lambda: ns.as_network(result), "came from"),
        (lambda: replace(result._model, layers=result._model.layers[1:]), "shape"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            attempt()
