import ctypes
import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from netsieve._formats.feature_map import has_text
from netsieve._model.activations import PLAIN
from sample_networks import (
    DENSE,
    EVERY,
    NO_INPUTS,
    NUMBERS,
    TWO_VALUES,
    dense,
    numbers_of,
    rows_for,
)

ACTIVATIONS = {
    name: dense(NUMBERS, TWO_VALUES, activation=name)
    for name in (*PLAIN, "leaky_relu(-0.2)", "elu(0.7)")
}
NETWORKS = EVERY | ACTIVATIONS
STRICT_COLUMN = '"é"\n\\'
COMPILER = ["cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC"]


def columns_of(network, X):
    frame = X if network._model.encoding.named else pd.DataFrame(X, columns=network.input_names)
    return [(column, frame[column.name]) for column in network._model.encoding.columns]


def run_onnx(network, X):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model, columns = network.to_onnx(), columns_of(network, X)
    onnx.checker.check_model(model, full_check=True)
    feed = {
        column.name: values.fillna("").to_numpy(object)[:, None]
        if has_text(column)
        else values.to_numpy(np.float32)[:, None]
        for column, values in columns
    }
    if any(has_text(column) for column, _ in columns):
        feed = {column.name: feed[column.name] for column, _ in columns if column.width}
    else:
        feed = {"X": np.hstack([np.zeros((len(X), 0), np.float32), *feed.values()])}
    return runtime.InferenceSession(model.SerializeToString()).run(None, feed)


def compiled(network, folder):
    network.to_c(folder / "model.c", name="net")
    subprocess.run([*COMPILER, "-O1", "model.c", "-o", "model.so", "-lm"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "model.so"))
    library.net_code.restype = ctypes.c_double
    return library


def run_c(library, network, X):
    rows = np.zeros((len(X), len(network.input_names)))
    for j, (column, values) in enumerate(columns_of(network, X)):
        if has_text(column):
            values = [library.net_code(j, None if pd.isna(x) else x.encode()) for x in values]
        rows[:, j] = values
    width = network._model.target.width if network.classes is None else len(network.classes)
    outputs = np.zeros((len(X), width))
    codes = [library.net_predict(x.ctypes, y.ctypes) for x, y in zip(rows, outputs, strict=True)]
    return codes, outputs


@pytest.mark.parametrize("name", NETWORKS)
def test_onnx_runs_to_the_same_predictions(name):
    network, X = NETWORKS[name], rows_for(NETWORKS[name])
    outputs = run_onnx(network, X)
    np.testing.assert_allclose(outputs[-1], numbers_of(network, X), 1e-6, 1e-6)
    if network.classes is not None:
        assert outputs[0].tolist() == network.predict(X).tolist()


@pytest.mark.parametrize("name", NETWORKS)
def test_c_runs_to_the_same_predictions(name, tmp_path):
    network, X = NETWORKS[name], rows_for(NETWORKS[name])
    codes, outputs = run_c(compiled(network, tmp_path), network, X)
    np.testing.assert_allclose(outputs, numbers_of(network, X), 1e-12, 1e-12)
    assert codes == (outputs.argmax(axis=1) * (network.classes is not None)).tolist()


@pytest.mark.parametrize("name", DENSE | NO_INPUTS | ACTIVATIONS)
def test_torch_runs_pickles_and_comes_back(name):
    torch = pytest.importorskip("torch")
    network, X = NETWORKS[name], rows_for(NETWORKS[name])
    module = pickle.loads(pickle.dumps(network.to_torch()))
    if not network.input_names:
        rows = torch.zeros(len(X), 0, dtype=torch.float64)
    else:
        rows = module[0].tensor(X) if network._model.encoding.named else torch.tensor(X)
    outputs, expected = module(rows).detach(), numbers_of(network, X)
    if network.classes is not None:
        outputs = torch.hstack([0 * outputs, outputs])[:, -len(network.classes) :].softmax(1)
    np.testing.assert_allclose(outputs, expected, 1e-12, 1e-12)
    if network.input_names:
        back = ns.as_network(module, classes=network.classes)
        np.testing.assert_allclose(numbers_of(back, X), expected, 1e-12, 1e-12)
    torch.testing.assert_close(
        module(rows).float(), module.float()(rows.float()), rtol=1e-4, atol=1e-4
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DENSE)
def test_sklearn_predicts_pickles_and_comes_back(name):
    network, X = NETWORKS[name], rows_for(NETWORKS[name])
    model, expected = pickle.loads(pickle.dumps(network.to_sklearn())), numbers_of(network, X)
    if network.classes is not None:
        expected = expected[:, np.argsort(network.classes)]
        assert model.predict(X).tolist() == network.predict(X).tolist()
    if network._model.encoding.named:
        X = X.iloc[:, ::-1].assign(extra=1)
    for result in (model, ns.as_network(model)):
        np.testing.assert_allclose(numbers_of(result, X), expected, 1e-12, 1e-12)


def test_sklearn_takes_the_gaps_of_a_polars_frame():
    network, X = EVERY["table"], rows_for(EVERY["table"])
    frame = pytest.importorskip("polars").from_pandas(X)
    np.testing.assert_allclose(network.to_sklearn().predict(frame), network.predict(X))


def test_sklearn_absorbs_linear_hidden_layers():
    layers, X = DENSE["two values"], rows_for(DENSE["two values"])
    network = ns.Network(layers.weights, layers.biases, ["identity", "relu"])
    np.testing.assert_allclose(network.to_sklearn().predict(X), network.predict(X))


@pytest.mark.parametrize("name", ["table classes", "rbf table"])
def test_rows_that_the_network_refuses_come_out_as_nan(name, tmp_path):
    network, X = EVERY[name], rows_for(EVERY[name], 4)
    X.loc[0, STRICT_COLUMN], X.loc[1, STRICT_COLUMN], X.loc[2, "label"] = "new", None, np.nan
    codes, outputs = run_c(compiled(network, tmp_path), network, X)
    assert [code < 0 for code in codes] == [True, True, True, False]
    for result in (outputs, run_onnx(network, X)[1]):
        assert np.isnan(result).all(axis=1).tolist() == [True, True, True, False]


def test_awkward_names_stay_text_in_c(tmp_path):
    network = EVERY["table classes"]
    library = compiled(network, tmp_path)
    for symbol, names in (("input", network.input_names), ("class", network.classes)):
        array = (ctypes.c_char_p * len(names)).in_dll(library, f"net_{symbol}_names")
        assert [name.decode() for name in array] == list(names)


def test_an_onnx_file_holds_the_model(tmp_path):
    pytest.importorskip("onnx")
    model = EVERY["rbf"].to_onnx(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == model.SerializeToString()


def test_what_a_target_cannot_express_is_refused_by_name():
    layers = DENSE["one value"]
    mixed = ns.Network(layers.weights, layers.biases, ["tanh", "relu"])
    for export, named in [
        (ACTIVATIONS["gelu"].to_sklearn, "gelu"),
        (mixed.to_sklearn, "relu with tanh"),
        (EVERY["rbf"].to_sklearn, "gaussian"),
        (EVERY["no inputs"].to_sklearn, "without inputs"),
        (ns.Network([[[1]]], [[0]], classes=[0.5, 1]).to_sklearn, "whole numbers"),
        (ns.Network([[[1]]], [[0]], input_names=["a\0"]).to_c, "NUL"),
        (lambda: layers.to_c(name="a*/b"), "C identifier"),
    ]:
        with pytest.raises(ValueError, match=named):
            export()


def test_torch_refuses_an_rbf_network():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="RBF"):
        EVERY["rbf"].to_torch()


def test_a_network_fitted_on_a_frame_reaches_every_target(tmp_path):
    pytest.importorskip("torch")
    X = rows_for(EVERY["table"], 200).assign(flag=np.arange(200) % 3 == 0)
    X["doors"] = X["doors"].astype("category")
    network = ns.MLPClassifier(max_iter=3, random_state=0).fit(X, X["label"] > 3).network_
    expected, module = network.predict_proba(X), network.to_torch()
    np.testing.assert_allclose(network.to_sklearn().predict_proba(X), expected)
    np.testing.assert_allclose(module(module[0].tensor(X)).sigmoid().detach(), expected[:, 1:])
    np.testing.assert_allclose(run_onnx(network, X)[1], expected, 1e-6)
    np.testing.assert_allclose(run_c(compiled(network, tmp_path), network, X)[1], expected)
