import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn

import netsieve as ns
from export_support import (
    ACTIVATIONS,
    CLIPPED,
    FOR_SKLEARN,
    FOR_TORCH,
    run_onnx,
    run_torch,
    torch_rows,
)
from sample_networks import DENSE, EVERY, numbers_of, rows_for


@pytest.mark.parametrize("name", FOR_TORCH)
def test_torch_runs_pickles_and_comes_back(name):
    torch = pytest.importorskip("torch")
    network, X = FOR_TORCH[name], rows_for(FOR_TORCH[name])
    module = pickle.loads(pickle.dumps(network.to_torch()))
    rows, expected = torch_rows(module, network, X), numbers_of(network, X)
    close = 1e-9 if "far" in name else 1e-12
    np.testing.assert_allclose(run_torch(module, network, X), expected, close, close)
    if network.input_names:
        back = ns.as_network(module, classes=network.classes)
        np.testing.assert_allclose(numbers_of(back, X), expected, close, close)
        assert back.hidden_layer_sizes == network.hidden_layer_sizes
    if "far" not in name:
        wide = module(rows).float()
        torch.testing.assert_close(module.float()(rows.float()), wide, rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("error", "ignore:column .* has not learned")
@pytest.mark.parametrize("name", FOR_SKLEARN)
def test_sklearn_predicts_pickles_and_comes_back(name):
    network, X = FOR_SKLEARN[name], rows_for(FOR_SKLEARN[name])
    model, expected = pickle.loads(pickle.dumps(network.to_sklearn())), numbers_of(network, X)
    if network.classes is not None:
        expected = expected[:, np.argsort(network.classes)]
        assert model.predict(X).tolist() == network.predict(X).tolist()
    if network._model.encoding.named:
        X = X.iloc[:, ::-1].assign(extra=1)
    close = 1e-9 if "far" in name else 1e-12
    for result in (model, ns.as_network(model)):
        np.testing.assert_allclose(numbers_of(result, X), expected, close, close)


def test_sklearn_takes_the_gaps_of_a_polars_frame():
    network, X = EVERY["table"], rows_for(EVERY["table"])
    frame = pytest.importorskip("polars").from_pandas(X)
    np.testing.assert_allclose(network.to_sklearn().predict(frame), network.predict(X))


def test_sklearn_absorbs_linear_hidden_layers():
    layers, X = DENSE["two values"], rows_for(DENSE["two values"])
    network = ns.Network(layers.weights, layers.biases, ["identity", "relu"])
    np.testing.assert_allclose(network.to_sklearn().predict(X), network.predict(X))


def test_what_a_target_cannot_express_is_refused_by_name():
    layers = DENSE["one value"]
    mixed = ns.Network(layers.weights, layers.biases, ["tanh", "relu"])
    for export, named in [
        (ACTIVATIONS["gelu"].to_sklearn, "gelu"),
        (mixed.to_sklearn, "relu with tanh"),
        (EVERY["rbf"].to_sklearn, "gaussian"),
        (EVERY["no inputs"].to_sklearn, "without inputs"),
        (ns.Network([[[1]]], [[0]], classes=[0.5, 1]).to_sklearn, "whole numbers"),
    ]:
        with pytest.raises(ValueError, match=named):
            export()


def test_torch_refuses_an_rbf_network():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="RBF"):
        EVERY["rbf"].to_torch()


def test_a_network_fitted_on_a_frame_reaches_every_target():
    pytest.importorskip("torch")
    X = rows_for(EVERY["table"], 200).assign(flag=np.arange(200) % 3 == 0)
    X["doors"] = X["doors"].astype("category")
    network = ns.MLPClassifier(max_iter=3, random_state=0).fit(X, X["label"] > 3).network_
    expected, module = network.predict_proba(X), network.to_torch()
    np.testing.assert_allclose(network.to_sklearn().predict_proba(X), expected)
    np.testing.assert_allclose(module(module[0].tensor(X)).sigmoid().detach(), expected[:, 1:])
    np.testing.assert_allclose(run_onnx(network, X)[1], expected, 1e-6)


def test_exports_of_a_network_that_clips_an_array_open_without_netsieve(tmp_path):
    pytest.importorskip("torch")
    network, X = CLIPPED["clipped"], rows_for(CLIPPED["clipped"])
    models = [network.to_torch(), network.to_sklearn(), CLIPPED["log1p table"].to_sklearn()]
    assert b"netsieve" not in pickle.dumps(models)
    (tmp_path / "model").write_bytes(pickle.dumps((models[1], X, network.predict(X))))
    code = (
        "import pickle, sys, numpy; sys.modules['netsieve'] = None;"
        "model, X, y = pickle.load(open('model', 'rb')); assert numpy.allclose(model.predict(X), y)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


def test_clipping_adds_nothing_that_torch_would_train():
    pytest.importorskip("torch")
    module = CLIPPED["clipped"].to_torch()
    assert sum(p.numel() for p in module.parameters()) == CLIPPED["clipped"].n_parameters
    assert module[0].in_features == 3


@pytest.mark.parametrize("name", ["clipped", "clipped table", "log", "log1p table", "one value"])
def test_sklearn_works_when_transformers_give_frames(name):
    network, X = FOR_SKLEARN[name], rows_for(FOR_SKLEARN[name])
    earlier = network.to_sklearn()
    expected = numbers_of(earlier, X)
    with sklearn.config_context(transform_output="pandas"):
        later = network.to_sklearn()
        for model in (earlier, later, ns.as_network(later)):
            np.testing.assert_allclose(numbers_of(model, X), expected)
    np.testing.assert_allclose(numbers_of(later, X), expected)
