import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import netsieve as ns
from netsieve._data.table import Table
from netsieve._network.convert import as_function
from sample_networks import EVERY, numbers_of, rows_for

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning"
)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 4)).astype(np.float32)
FRAME = pd.DataFrame(
    {
        "a": np.where(X[:, 0] > 1, np.nan, X[:, 0]),
        "b": 50 + 9 * X[:, 1],
        "town": RANDOM.choice(["Ayr", "Ely", "Rye"], 60),
        "doors": RANDOM.choice([2, 4, 5], 60),
    }
)


def from_torch(module, rows, path, dynamic=True):
    torch = pytest.importorskip("torch")
    from torch_models import arguments

    example = arguments(module, rows[:2])
    names = [f"input{j}" for j in range(len(example))]
    axes = {name: {0: "rows"} for name in names} if dynamic else None
    torch.onnx.export(
        module.eval(), example, path, input_names=names, dynamic_axes=axes, dynamo=False
    )
    return path


@pytest.mark.parametrize("dynamic", [True, False])
def test_the_chains_that_torch_exports_import(dynamic, tmp_path):
    pytest.importorskip("torch")
    from torch_models import CHAINS, CODED, Custom, outputs

    cases = {name: (Custom(CHAINS[name][0]), X) for name in CHAINS}
    for name, (module, rows) in (cases | {name: make() for name, make in CODED.items()}).items():
        network = ns.as_network(from_torch(module, rows, tmp_path / "model.onnx", dynamic))
        expected = outputs(module, rows)
        np.testing.assert_allclose(numbers_of(network, rows), expected, 1e-5, 3e-5, err_msg=name)


def test_any_other_graph_is_refused_with_the_calls_that_work_and_serves_as_a_function(tmp_path):
    pytest.importorskip("torch")
    from torch_models import NO_CHAINS, Custom, outputs

    for name in ("skip", "gate", "layer norm", "far cap"):
        module = Custom(NO_CHAINS[name][0])
        path = from_torch(module, X, tmp_path / "model.onnx", dynamic=name != "skip")
        with pytest.raises(ValueError, match=r"shrink\(X, y, model=.*prune_model"):
            ns.as_network(path)
        function = as_function(path, Table.of(X), classifies=False)
        np.testing.assert_allclose(function(X[:7]), outputs(module, X[:7]), 0, 1e-5)
        assert (pickle.loads(pickle.dumps(function))(X) == function(X)).all()


def test_gelu_as_keras_writes_it_imports():
    """With Erfc, which is no operator of ONNX, and with MatMul and Add for a layer."""
    first, second = RANDOM.normal(size=(4, 5)), RANDOM.normal(size=(5, 1))
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 15]>
        keras (float[rows, 4] x) => (float[rows, 1] y) <float half = {0.5}, float c = {0.70710678}>
        {
            product = MatMul(x, first)  h = Add(product, half)  negative = Neg(h)
            scaled = Mul(negative, c)  tail = Erfc(scaled)  halved = Mul(half, h)
            units = Mul(halved, tail)  y = MatMul(units, second)
        }""")
    for name, array in (("first", first), ("second", second)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype("f"), name))
    before, network = model.SerializeToString(), ns.as_network(model)
    expected = ns.Network([first, second], [[0.5] * 5, [0]], "gelu").predict(X)
    np.testing.assert_allclose(network.predict(X), expected, 0, 1e-5)
    assert network.activations == ("gelu",)
    assert model.SerializeToString() == before


@pytest.mark.parametrize("other", ["float[1, 4] b", "float[rows, length] b"])
def test_inputs_that_are_not_one_table_are_refused(other):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 15]>
        graph (float[rows, 4] a, {other}) => (float[rows, 4] y) {{ y = Sub(a, b) }}""")
    with pytest.raises(ValueError, match=r"table.*prune_model"):
        ns.as_network(model)


def mlp(kind):
    return kind(hidden_layer_sizes=(5, 3), max_iter=2, random_state=0)


def table_steps(**options):
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["a"]),
        (MinMaxScaler(clip=True), ["b"]),
        (OneHotEncoder(**options), ["town", "doors"]),
    )


@pytest.mark.parametrize(
    ("steps", "kind", "rows", "y"),
    [
        (StandardScaler(), MLPRegressor, X, X[:, 0]),
        (StandardScaler(), MLPRegressor, X.astype(float), X[:, :2]),
        (MinMaxScaler(), MLPClassifier, X, FRAME.doors == 2),
        (StandardScaler(), MLPClassifier, X, FRAME.town),
        (table_steps(handle_unknown="ignore"), MLPClassifier, FRAME, FRAME.doors),
        (table_steps(drop="first"), MLPRegressor, FRAME, X[:, 0]),
    ],
)
def test_what_skl2onnx_writes_imports(steps, kind, rows, y):
    model = make_pipeline(steps, mlp(kind)).fit(rows, y)
    network = ns.as_network(pytest.importorskip("skl2onnx").to_onnx(model, rows[:1]))
    assert network.hidden_layer_sizes == (5, 3)
    assert np.array_equal(network.classes, getattr(model, "classes_", None))
    given = rows.iloc[:, ::-1] if rows is FRAME else rows
    np.testing.assert_allclose(numbers_of(network, given), numbers_of(model, rows), 0, 1e-5)


def test_a_forest_serves_as_a_function_with_its_classes():
    model = make_pipeline(table_steps(), RandomForestClassifier(3, max_depth=2, random_state=0))
    model.fit(FRAME, FRAME.town)
    proto = pytest.importorskip("skl2onnx").to_onnx(model, FRAME[:1])
    function = as_function(proto, Table.of(FRAME), classifies=True)
    assert function.classes.tolist() == ["Ayr", "Ely", "Rye"]
    np.testing.assert_allclose(function(FRAME.iloc[:, ::-1]), model.predict_proba(FRAME), 0, 1e-6)


def test_files_import_with_their_external_data(tmp_path):
    network, path = EVERY["two values"], tmp_path / "model"
    rows = rows_for(network)
    onnx.save(network.to_onnx(), path, save_as_external_data=True, location="w", size_threshold=40)
    network.save(tmp_path / "saved")
    for source in (path, str(path), tmp_path / "saved"):
        np.testing.assert_allclose(ns.as_network(source).predict(rows), network.predict(rows))
    with pytest.raises(ValueError, match="give its path"):
        ns.as_network(onnx.load(path, load_external_data=False))
    (tmp_path / "w").unlink()
    with pytest.raises(ValueError, match="external data"):
        ns.as_network(path)


def test_a_damaged_file_gives_a_network_or_a_clear_error(tmp_path):
    whole, path = EVERY["filled"].to_onnx().SerializeToString(), tmp_path / "model.onnx"
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            ns.as_network(path)
    random, refused = np.random.default_rng(0), 0
    for _ in range(60):
        content = bytearray(whole)
        content[random.integers(len(whole))] = random.integers(128)
        path.write_bytes(content)
        try:
            assert isinstance(ns.as_network(path), ns.Network)
        except ValueError:
            refused += 1
    assert refused
