"""prune_model and ``netsieve prune`` on ONNX models, as several exporters write them."""

import io
import json
import subprocess
import sys
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor

import netsieve as ns
from cli_support import run
from pruning_architectures import batches_for, build
from pruning_models import Residual, built, duplicate_units, table


def predict(model, feed):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source).run(None, feed)


def rows(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def graph_of(nodes, tensors, shape=("rows", 6)):
    """From (operator, inputs, output, attributes), with the input x and the output y."""
    graph = helper.make_graph(
        [helper.make_node(op, ins.split(), out.split(), **dict(*a)) for op, ins, out, *a in nodes],
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None] * len(shape))],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in tensors.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def dense_weights(width=200):
    """Every unit is there twice."""
    first = {"w": np.tile(rows(6, width // 2), 2), "b": np.tile(rows(width // 2, seed=1), 2)}
    return first | {"v": rows(width, 6, seed=2), "c": rows(6, seed=3)}


def keras_style(batch="rows"):
    """Dense layers on tokens: each a product between two reshapes. GELU is spelled out."""
    nodes = [
        ("Reshape", "x flat_in", "x2"),
        ("MatMul", "x2 w", "p"),
        ("Reshape", "p deep_units", "p3"),
        ("Add", "p3 b", "z"),
        ("Mul", "z root", "scaled"),
        ("Erf", "scaled", "erf"),
        ("Add", "erf one", "gate"),
        ("Mul", "z gate", "h"),
        ("Reshape", "h flat_units", "h2"),
        ("MatMul", "h2 v", "q"),
        ("Reshape", "q deep_out", "q3"),
        ("Add", "q3 c", "y"),
    ]
    sizes = {"flat_in": [-1, 6], "deep_units": [-1, 5, 200], "flat_units": [-1, 200]}
    numbers = {"root": np.float32(0.5**0.5), "one": np.float32(1), "deep_out": [-1, 5, 6]}
    return graph_of(nodes, dense_weights() | sizes | numbers, (batch, 5, 6))


class Positional(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True))).logits


def exported(model, batches, dynamo, free=False):
    """The model, and its batches as feeds."""
    if isinstance(batches[0], dict):
        names, model = list(batches[0]), Positional(model, list(batches[0])).eval()
        batches = [tuple(batch.values()) for batch in batches]
    else:
        batches = [batch if isinstance(batch, tuple) else (batch,) for batch in batches]
        names = [f"input{index}" for index in range(len(batches[0]))]
    options = {"input_names": names, "output_names": ["logits"], "dynamo": dynamo}
    with warnings.catch_warnings(action="ignore"):
        if dynamo:
            options |= {"dynamic_shapes": [{0: "rows"}]} if free else {}
            proto = torch.onnx.export(model, batches[0], verbose=False, **options).model_proto
        else:
            file, axes = io.BytesIO(), {name: {0: "rows"} for name in names}
            torch.onnx.export(model, batches[0], file, dynamic_axes=axes, **options)
            proto = onnx.load_from_string(file.getvalue())
    return proto, [{n: t.numpy() for n, t in zip(names, b, strict=True)} for b in batches]


def assert_halved_without_loss(model, feeds, n_blocks):
    before = model.SerializeToString()
    result = ns.prune_model(model, feeds[:-1], keep=0.5, uniform=True)
    assert model.SerializeToString() == before
    onnx.checker.check_model(result.model, full_check=True)
    assert [2 * b.width / b.full_width for b in result.blocks.values()] == [1] * n_blocks
    assert result.n_parameters < result.full_n_parameters
    assert [v.name for v in result.model.graph.output] == [v.name for v in model.graph.output]
    expected, found = (predict(each, feeds[-1])[0] for each in (model, result.model))
    assert (found - expected).std() < 0.02 * expected.std()
    assert result.error < 1e-3
    return result


@pytest.mark.parametrize(
    ("name", "dynamo"),
    [
        *((name, False) for name in ("residual", "ft-transformer", "bert", "gpt2", "llama")),
        ("residual", True),
    ],
)
def test_torchs_exports_lose_their_copied_units(name, dynamo):
    model, batches = built(name)
    duplicate_units(model, ns.prune_model(model, batches, keep=1))
    assert_halved_without_loss(*exported(model, batches, dynamo), n_blocks=2)


@pytest.mark.parametrize("batch", ["rows", 4])
def test_a_keras_graph_gets_its_sizes_corrected(batch):
    feeds = [{"x": rows(300, 5, 6)}, {"x": rows(4, 5, 6, seed=1)}]
    result = assert_halved_without_loss(keras_style(batch), feeds, n_blocks=1)
    assert (result.n_parameters, result.full_n_parameters) == (1306, 2606)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [MLPRegressor, MLPClassifier])
def test_skl2onnx_graphs_keep_their_predictions(kind):
    x = rows(500, 3)
    y = np.where(x[:, 0] > 0, "yes", "no") if kind is MLPClassifier else np.sin(x[:, 0])
    model = to_onnx(kind(hidden_layer_sizes=(40, 40), max_iter=30, random_state=0).fit(x, y), x[:1])
    result = ns.prune_model(model, x.astype(np.float64), keep=0.5)
    assert sum(block.width for block in result.blocks.values()) == 40
    assert result.error < 0.01
    expected, found = (
        predict(each, {"X": rows(200, 3, seed=1)})[0] for each in (model, result.model)
    )
    if kind is MLPClassifier:
        assert np.mean(found == expected) > 0.97
    else:
        assert (found - expected).std() < 0.1 * expected.std()


def test_our_own_export_is_pruned(tmp_path):
    network = ns.Network([rows(6, 40) / 5, rows(40, 1, seed=1)], [rows(40), rows(1)])
    network.to_onnx(tmp_path / "own.onnx")
    result = ns.prune_model(tmp_path / "own.onnx", rows(500, 6), keep=0.5)
    assert [block.width for block in result.blocks.values()] == [20]
    assert result.error < 0.01


def test_torch_and_onnx_give_the_same_model_without_gradients():
    torch.manual_seed(0)
    model, x = Residual().eval(), table(600)
    proto, feeds = exported(model, [x], dynamo=False)
    proto.graph.output[0].name = proto.graph.node[-1].output[0] = "y"
    ours = ns.prune_model(proto, feeds, keep=0.5)
    theirs = ns.prune_model(model, x, keep=0.5, forward=lambda m, batch: m(batch).detach())
    assert [b.kept for b in ours.blocks.values()] == [b.kept for b in theirs.blocks.values()]
    expected = theirs.model(x).detach()
    np.testing.assert_allclose(predict(ours.model, feeds[0])[0], expected, atol=1e-4)


def test_what_padding_holds_changes_nothing():
    model, feeds = exported(*built("gpt2"), dynamo=False)
    others = [f | {"input_ids": np.where(f["attention_mask"], f["input_ids"], 7)} for f in feeds]
    a, b = (ns.prune_model(model, each, keep=0.5) for each in (feeds, others))
    assert a.blocks == b.blocks
    assert a.error == pytest.approx(b.error, rel=1e-3)


_BLOCK = [("Gemm", "x w b", "z"), ("Relu", "z", "h"), ("Gemm", "h v c", "out")]


def test_a_bias_that_the_exporter_merged_stays_whole_for_its_other_reader():
    model = graph_of([*_BLOCK, ("Identity", "c", "d"), ("Mul", "out d", "y")], dense_weights())
    small = ns.prune_model(model, rows(500, 6), keep=0.1).model
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in small.graph.initializer}
    np.testing.assert_array_equal(tensors["c"], dense_weights()["c"])
    assert not np.array_equal(tensors[small.graph.node[2].input[2]], tensors["c"])


def branch():
    output = helper.make_tensor_value_info("most", TensorProto.FLOAT, None)
    return helper.make_graph([helper.make_node("ReduceMax", ["h"], ["most"])], "b", [], [output])


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([("ReduceMean", "h", "other")], "ReduceMean works across"),
        ([("ReduceMean", "v", "other")], "weights are shared"),
        ([("If", "yes", "other", {"then_branch": branch(), "else_branch": branch()})], "by If"),
    ],
)
def test_what_cannot_be_proved_safe_is_refused_with_the_reason(nodes, reason):
    model = graph_of([*_BLOCK, *nodes, ("Mul", "out other", "y")], dense_weights() | {"yes": True})
    with pytest.raises(ValueError, match=f"no feed-forward block.*{reason}"):
        ns.prune_model(model, rows(50, 6), keep=0.5)


def test_max_drop_scores_model_protos():
    model, test = keras_style(), {"x": rows(50, 5, 6, seed=1)}
    expected = predict(model, test)[0]

    def score(candidate):
        return -np.square(predict(candidate, test)[0] - expected).mean() / expected.var()

    result = ns.prune_model(model, rows(300, 5, 6), max_drop=0.001, score=score)
    assert score(result.model) >= -0.001
    assert result.n_parameters <= 1306


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(keras_style(), "model.onnx", save_as_external_data=True, location="weights")
    np.savez("batches.npz", x=rows(300, 5, 6), labels=np.zeros(300))
    return tmp_path


def test_the_command_prunes_a_model_with_external_data_without_torch(files):
    code = (
        "import sys; from netsieve._cli import main; "
        "status = main('prune model.onnx --data batches.npz --keep 0.5 --out small.onnx --json'"
        ".split()); sys.exit(status or 'torch' in sys.modules)"
    )
    facts = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert facts["blocks"] == {"p": {"full_width": 200, "width": 100}}
    feed = {"x": rows(9, 5, 6, seed=1)}
    expected = predict("model.onnx", feed)[0]
    (files / "weights").unlink()
    assert (predict("small.onnx", feed)[0] - expected).std() < 0.02 * expected.std()


def test_the_command_reads_stacked_batches_and_writes_external_data(files):
    np.save("stacked.npy", rows(300, 5, 6).reshape(3, 100, 5, 6))
    outcome = run(
        *("prune", "model.onnx", "--data", "stacked.npy", "--keep", 0.5),
        *("--out", "small.onnx", "--external-data"),
    )
    assert "1,306 of 2,606 parameters" in outcome.out
    assert (files / "small.onnx.data").stat().st_size == 2 * 600 * 4
    feed = {"x": rows(9, 5, 6, seed=1)}
    expected = predict(ns.prune_model("model.onnx", rows(300, 5, 6), keep=0.5).model, feed)[0]
    np.testing.assert_allclose(predict("small.onnx", feed)[0], expected, atol=0.01)


@pytest.mark.parametrize(
    ("model", "data", "out", "message"),
    [
        ("model.onnx", "batches.npz", "model.onnx", "would overwrite the input"),
        ("model.onnx", "batches.npz", "weights", "would overwrite the input"),
        ("model.onnx", "absent.npz", "small.onnx", "No such file"),
        ("model.onnx", "weights", "small.onnx", "not a .npz"),
        (
            "model.onnx",
            "other.npz",
            "small.onnx",
            "needs the input 'x', but a batch holds 'a', 'b'",
        ),
        ("model.onnx", "flat.npz", "small.onnx", "has 3 axes"),
        ("model.onnx", "narrow.npz", "small.onnx", "cannot run the model on a batch"),
        ("model.onnx", "empty.npz", "small.onnx", "no examples"),
        ("batches.npz", "flat.npz", "small.onnx", "is damaged"),
    ],
)
def test_the_command_names_what_is_wrong_and_writes_nothing(files, model, data, out, message):
    np.savez("other.npz", a=rows(3), b=rows(3))
    for name, shape in {"flat": (9, 6), "narrow": (9, 5, 4), "empty": (0, 5, 6)}.items():
        np.savez(name, x=rows(*shape))
    before = {file: file.read_bytes() for file in files.iterdir()}
    assert message in run("prune", model, "--data", data, "--keep", 0.5, "--out", out).error
    assert {file: file.read_bytes() for file in files.iterdir()} == before


_PLAIN = [*_BLOCK[:2], ("Gemm", "h v c", "y")]


def true_error(small, full, feed):
    found, expected = (predict(each, feed)[0] for each in (small, full))
    return np.square(found - expected).sum() / np.square(expected - expected.mean(0)).sum()


def test_a_local_functions_default_attribute_holds():
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    function = helper.make_function(
        "own",
        "Bend",
        ["a"],
        ["b"],
        [leaky],
        [helper.make_opsetid("", 17)],
        attribute_protos=[helper.make_attribute("alpha", 0.7)],
    )
    model = graph_of([_PLAIN[0], ("Bend", "z", "h", {"domain": "own"}), _PLAIN[2]], dense_weights())
    model.functions.append(function)
    model.opset_import.append(helper.make_opsetid("own", 1))
    result = ns.prune_model(model, rows(2000, 6), keep=0.5)
    assert true_error(result.model, model, {"x": rows(99, 6, seed=1)}) < 1e-4


def test_a_feed_that_overrides_an_initializer_is_honoured():
    nodes = [("Add", "x offset", "moved"), ("Gemm", "moved w b", "z"), *_PLAIN[1:]]
    model = graph_of(nodes, dense_weights() | {"offset": np.zeros(6, np.float32)})
    model.graph.input.append(helper.make_tensor_value_info("offset", TensorProto.FLOAT, [6]))
    feed = {"x": rows(3000, 6), "offset": np.full(6, 3, np.float32)}
    result = ns.prune_model(model, feed, keep=0.05)
    held = feed | {"x": feed["x"][1::10]}
    assert result.error == pytest.approx(true_error(result.model, model, held), rel=1e-3)


def test_an_extensions_operator_can_still_be_quantised(tmp_path):
    nodes = [
        ("MatMul", "x w", "z"),
        ("Gelu", "z", "h", {"domain": "com.microsoft"}),
        ("MatMul", "h v", "y"),
    ]
    model = graph_of(nodes, {name: dense_weights()[name] for name in "wv"})
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    model.graph.value_info.append(
        helper.make_tensor_value_info("h", TensorProto.FLOAT, ["rows", 200])
    )
    ns.prune_model(model, rows(2000, 6), keep=0.5).save(tmp_path / "small.onnx")
    quantize_dynamic(tmp_path / "small.onnx", tmp_path / "int8.onnx")
    assert true_error(ns.load_pruned(tmp_path / "int8.onnx"), model, {"x": rows(99, 6)}) < 0.01


def test_an_old_graph_stays_as_old():
    nodes = [
        ("Shape", "x", "sizes"),
        ("Slice", "sizes", "count", {"starts": [0], "ends": [1]}),
        ("Concat", "count width", "wanted", {"axis": 0}),
        _PLAIN[0],
        ("Relu", "z", "r"),
        ("Reshape", "r wanted", "h"),
        _PLAIN[2],
    ]
    model = graph_of(nodes, dense_weights() | {"width": [200]})
    model.ir_version, model.opset_import[0].version = 3, 9
    for own in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(own.name, own.data_type, own.dims))
    result = assert_halved_without_loss(model, [{"x": rows(2000, 6)}, {"x": rows(9, 6)}], 1)
    assert (result.model.ir_version, result.model.opset_import[0].version) == (3, 9)


@pytest.mark.parametrize("kind", [TensorProto.BFLOAT16, TensorProto.FLOAT8E4M3FN])
def test_short_weights_and_optional_inputs_stay_as_they_were(kind):
    nodes = [
        *_BLOCK,
        ("Cast", "short", "wide", {"to": TensorProto.FLOAT}),
        ("ReduceMean", "wide", "m"),
    ]
    short = rows(40, 40).astype(helper.tensor_dtype_to_np_dtype(kind))
    model = graph_of([*nodes, ("Add", "out m", "y")], dense_weights() | {"short": short})
    model.opset_import[0].version = 19
    optional = helper.make_optional_type_proto(
        helper.make_tensor_type_proto(TensorProto.FLOAT, [1])
    )
    model.graph.input.append(helper.make_value_info("extra", optional))
    result = assert_halved_without_loss(model, [{"x": rows(2000, 6)}, {"x": rows(9, 6)}], 1)
    assert result.full_n_parameters == 2606 + 1600
    assert model.graph.initializer[-1] in result.model.graph.initializer


def inner_block():
    nodes = [helper.make_node("MatMul", ["out", "u"], ["inside"])]
    output = helper.make_tensor_value_info("inside", TensorProto.FLOAT, None)
    return helper.make_graph(nodes, "b", [], [output])


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (("If", "yes", "y", {"then_branch": inner_block(), "else_branch": inner_block()}), "If"),
        (("Gemm", "out u", "y", {"alpha": 0.5}), "scales"),
        (("FusedGemm", "out u c", "y", {"domain": "com.microsoft", "activation": "Relu"}), "Fused"),
    ],
)
def test_layers_that_cannot_be_followed_are_listed(node, reason):
    model = graph_of([*_BLOCK, node], dense_weights() | {"u": rows(6, 6), "yes": True})
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    assert reason in ns.prune_model(model, rows(2000, 6), keep=0.5).skipped["y"]


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", ["BertForSequenceClassification", "LlamaForCausalLM"])
@pytest.mark.filterwarnings("ignore:only .* calibration rows")
def test_an_exported_transformer_loses_heads_units_and_layers(name, dynamo):
    model, feeds = exported(build(name), batches_for(name, 3), dynamo)
    parts = ["units", "heads", "layers"]
    result = ns.prune_model(model, feeds, keep=0.6, parts=parts, uniform=True)
    onnx.checker.check_model(result.model, full_check=True)
    assert [block.part for block in result.blocks.values()][:6] == ["heads", "units"] * 3
    assert len(result.removed_layers) == 1
    assert result.flops < 0.55 * result.full_flops
    assert predict(result.model, feeds[0])[0].shape == predict(model, feeds[0])[0].shape
