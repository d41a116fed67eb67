import numpy as np
import pytest

import netsieve as ns
from export_support import FOR_ONNX, run_onnx
from sample_networks import numbers_of, rows_for

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STRICT_COLUMN = '"é"\n\\'
TYPES = {"float64": 1e-6, "float32": 3e-5}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", FOR_ONNX)
def test_it_runs_to_the_same_predictions(name, dtype):
    network, X = FOR_ONNX[name], rows_for(FOR_ONNX[name])
    outputs = run_onnx(network, X, dtype)
    np.testing.assert_allclose(outputs[-1], numbers_of(network, X), TYPES[dtype], TYPES[dtype])
    if network.classes is not None:
        assert outputs[0].tolist() == network.predict(X).tolist()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", ["table classes", "clipped table", "rbf table"])
def test_rows_that_the_network_refuses_come_out_as_nan(name, dtype):
    network, X = FOR_ONNX[name], rows_for(FOR_ONNX[name], 4)
    X.loc[0, STRICT_COLUMN], X.loc[1, STRICT_COLUMN], X.loc[2, "label"] = "new", None, np.nan
    refused = np.isnan(run_onnx(network, X, dtype)[1]).all(axis=1)
    assert refused.tolist() == [True, True, True, False]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", [name for name in FOR_ONNX if "x0" in FOR_ONNX[name].input_names])
def test_a_gap_that_is_not_filled_gets_through_every_operator(name, dtype):
    network, X = FOR_ONNX[name], rows_for(FOR_ONNX[name], 35).copy()
    X[::2, 0] = np.nan
    refused = np.isnan(run_onnx(network, X, dtype)[-1]).all(axis=1)
    assert (refused == np.isnan(X[:, 0]) & (name != "fill past bounds")).all()


def test_a_file_holds_the_model(tmp_path):
    model = FOR_ONNX["rbf"].to_onnx(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == model.SerializeToString()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", FOR_ONNX)
def test_it_comes_back(name, dtype):
    network, X = FOR_ONNX[name], rows_for(FOR_ONNX[name])
    back = ns.as_network(network.to_onnx(dtype=dtype))
    assert (back.input_names, back.output_names) == (network.input_names, network.output_names)
    assert np.array_equal(back.classes, network.classes)
    if 0 not in network.hidden_layer_sizes and network.input_names:
        assert back.hidden_layer_sizes == network.hidden_layer_sizes
        assert back.activations[0:1] == network.activations[0:1] or "(" in name
    np.testing.assert_allclose(numbers_of(back, X), numbers_of(network, X), 0, 30 * TYPES[dtype])


@pytest.mark.parametrize("name", [name for name in FOR_ONNX if name != "clipped far"])
def test_float32_holds_no_double_and_only_common_operators(name):
    model = onnx.shape_inference.infer_shapes(FOR_ONNX[name].to_onnx(dtype="float32"))
    graph = model.graph
    types = [value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)]
    assert onnx.TensorProto.DOUBLE not in types + [tensor.data_type for tensor in graph.initializer]
    assert all(onnx.defs.has(node.op_type, 13) and not node.domain for node in graph.node)


def test_float32_warns_of_an_error_that_it_really_has():
    weights = np.array([[1.0, 1 + 1e-5]]), np.array([[1e5], [-1e5]])
    network, X = ns.Network(weights, [[0, 0], [0]]), np.linspace(-2, 2, 50)[:, None]
    with pytest.warns(UserWarning, match="float32"):
        (prediction,) = run_onnx(network, X, "float32")
    assert np.abs(prediction[:, 0] - network.predict(X)).max() > 1e-3
    with pytest.raises(ValueError, match="dtype"):
        network.to_onnx(dtype="float16")
