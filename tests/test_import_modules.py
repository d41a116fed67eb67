"""torch modules with a forward of their own, and what serves as a teacher instead."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from export_support import clipped
from netsieve._data.columns import CategoricalColumn, NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._data.table import Table
from netsieve._network.convert import as_function, as_model
from sample_networks import ONE_VALUE, dense, rows_for

torch = pytest.importorskip("torch")
from torch_models import CHAINS, CODED, NO_CHAINS, Custom, X, arguments, outputs  # noqa: E402

nn = torch.nn


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-5)])
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_imports_however_it_is_written(name, dtype, tolerance):
    forward, activations = CHAINS[name]
    module = Custom(forward).to(dtype)
    network = ns.as_network(module)
    assert [text[:14] for text in network.activations] == activations
    actual = network.predict(X) if network.classes is None else network.predict_proba(X)
    np.testing.assert_allclose(actual.reshape(len(X), -1), outputs(module, X), tolerance, tolerance)


@pytest.mark.parametrize("name", CODED)
def test_embeddings_become_category_columns(name):
    module, rows = CODED[name]()
    network = ns.as_network(module, input_names=list("abcde"))
    np.testing.assert_allclose(network.predict(rows), outputs(module, rows)[:, 0], 0, 1e-5)
    columns = network._model.encoding.columns
    coded = [column.categories for column in columns if isinstance(column, CategoricalColumn)]
    assert coded == [(0, 1, 2), (0, 1, 2, 3, 4)]
    with pytest.raises(ValueError, match="not one of the categories"):
        network.predict(rows + 9)
    example = tuple(arguments(module, rows))
    assert ns.as_network(module, example=example).n_parameters == network.n_parameters
    if name not in ("shared", "one hot"):
        assert ns.as_network(module).n_parameters == network.n_parameters


@pytest.mark.parametrize("name", NO_CHAINS)
def test_any_other_module_is_refused_with_the_calls_that_work_and_serves_as_a_function(name):
    forward, reason = NO_CHAINS[name]
    module = Custom(forward)
    with pytest.raises(ValueError, match=rf"{reason}.*shrink\(X, y, model="):
        ns.as_network(module)
    if name not in ("chance", "batch mean"):
        function = as_function(module, Table.of(X), classifies=False)
        np.testing.assert_allclose(function(X), outputs(module, X), 0, 1e-6)


def test_a_teacher_gives_probabilities_from_any_link_and_matches_frames_by_name():
    frame, logits = pd.DataFrame(X, columns=list("abcd")), nn.Linear(4, 3)
    expected = outputs(nn.Sequential(logits, nn.Softmax(1)), X)
    for link in (nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)):
        function = as_function(nn.Sequential(logits, link), Table.of(frame), classifies=True)
        function = pickle.loads(pickle.dumps(function))
        np.testing.assert_allclose(function(frame.iloc[:, ::-1]), expected, 0, 1e-6)
    single = nn.Sequential(nn.Linear(4, 1), nn.Sigmoid())
    function = as_function(single, Table.of(X), classifies=True)
    np.testing.assert_allclose(function(X)[:, 1:], outputs(single, X), 0, 1e-6)
    with pytest.raises(ValueError, match="gaps"):
        function(X * np.nan)
    with pytest.raises(ValueError, match="column 'a' holds text"):
        as_function(single, Table.of(frame), classifies=False)(frame.assign(a="u"))
    assert as_function(ns.MLPRegressor(), Table.of(X), classifies=False) is None


def test_the_width_of_the_table_helps_where_the_weights_do_not_tell():
    module = Custom(lambda m, x: m.b(m.a(x[:, [9, 0, 2, 7]]).relu()))
    with pytest.raises(ValueError, match="example="):
        ns.as_network(module)
    rows = np.random.default_rng(0).normal(size=(9, 10))
    assert len(as_model(module, 10).encoding.columns) == 10
    network = ns.as_network(module, example={"x": rows})
    np.testing.assert_allclose(network.predict(rows), outputs(module, rows), 0, 1e-5)


def test_hooks_count():
    module = nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 2)).double()
    module[0].register_forward_hook(lambda _, __, output: 2 * output)
    with nn.modules.module.register_module_forward_hook(lambda _, __, output: output + 1):
        np.testing.assert_allclose(ns.as_network(module).predict(X), outputs(module, X))


def test_masked_and_normalised_weights_count():
    from torch.nn.utils import parametrizations, prune

    module = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 2)).double()
    prune.l1_unstructured(module[0], "weight", 0.5)
    parametrizations.spectral_norm(module[2])
    with torch.no_grad():
        module[0].weight_orig *= 3  # as an optimiser's step, which the next forward applies
    network = ns.as_network(module)
    assert (network.weights[0] == 0).sum() == 10
    np.testing.assert_allclose(network.predict(X), outputs(module, X))


def two_exports():
    def network(shift, keys):
        columns = (
            NumericColumn("a", shift, 2.0 + shift, shift, True),
            CategoricalColumn("b", keys, (0.1 * shift, 1 - 0.1 * shift)),
            CategoricalColumn("c", ("u", "v"), (0.5, 0.5)),
        )
        return dense(clipped(Encoding(columns, True)), ONE_VALUE)

    return network(1.0, (1, 2)), network(7.0, (0.1, 5))


def test_a_loaded_state_dict_counts():
    first, second = two_exports()
    module, rows = first.to_torch(), rows_for(second)
    module.load_state_dict(second.to_torch().state_dict())
    np.testing.assert_allclose(ns.as_network(module).predict(rows), second.predict(rows))
    single = ns.as_network(nn.Sequential(second.to_torch().float(), nn.Flatten(0)))
    np.testing.assert_allclose(single.predict(rows), second.predict(rows), 1e-5)


def test_what_the_trace_cannot_see_is_caught_by_the_check():
    module = nn.Sequential(two_exports()[0].to_torch())
    module.register_forward_pre_hook(lambda _, inputs: inputs[0] * 1.001)
    with pytest.raises(ValueError, match="differs from it"):
        ns.as_network(module)


def test_weights_that_cancel_pass_the_check():
    weights = np.array([[1.0, 1 + 1e-9]]), np.array([[1e9], [-1e9]])
    network = ns.Network(weights, [[0, 0], [0]])
    for export in (network.to_torch(), network.to_torch().float(), network.to_sklearn()):
        assert ns.as_network(export).hidden_layer_sizes == (2,)


def test_large_codes_stay_apart_or_are_refused():
    codes = tuple(range(20240101, 20240105))
    network = dense(Encoding((CategoricalColumn("day", codes, (0.25,) * 4),), True), ONE_VALUE)
    module, rows = network.to_torch(), pd.DataFrame({"day": codes})
    for narrowing in (module.float, module.half, lambda: module(module[0].tensor(rows).float())):
        with pytest.raises(ValueError, match=r"'day'.*cannot tell its categories apart"):
            narrowing()
    np.testing.assert_allclose(module(module[0].tensor(rows)).detach()[:, 0], network.predict(rows))


def test_modules_import_in_inference_mode_and_half_precision():
    module = nn.Sequential(nn.Linear(4, 5), nn.GELU(), nn.Dropout(), nn.Linear(5, 2))
    expected = outputs(module, X)
    with torch.inference_mode():
        np.testing.assert_allclose(ns.as_network(module).predict(X), expected, 0, 1e-5)
    np.testing.assert_allclose(ns.as_network(module.bfloat16()).predict(X), expected, 0, 0.05)


def test_unusable_modules_are_refused_by_their_cause():
    broken = nn.Linear(2, 1)
    nn.init.constant_(broken.weight, math.nan)
    for module, cause in [
        (broken, "NaN"),
        (nn.LazyLinear(2), "lazy"),
        (nn.Tanh(), "no Linear"),
        (nn.Conv2d(1, 1, 3), "prune_model"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ns.as_network(module)
    with pytest.raises(TypeError, match="example"):
        ns.as_network(two_exports()[0], example=X)
