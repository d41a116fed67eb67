"""The C export in double and float."""

import ctypes
import re
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from c_support import CLIPPED, NETWORKS, WARNINGS, exported, library_of, run_c
from netsieve._base.types import Layer
from netsieve._data.columns import CategoricalColumn, NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._formats.precision import float32_error
from netsieve._model.model import Model, model_of
from netsieve._network import network_of
from sample_networks import EVERY, ONE_VALUE, dense, numbers_of, rows_for

STRICT_COLUMN = '"é"\n\\'
DTYPES = ["float64", "float32", "int16"]
SYMBOLS = {name: f"net{index}" for index, name in enumerate(NETWORKS)}

pytestmark = pytest.mark.filterwarnings("ignore:column .* has not learned")


@pytest.fixture(scope="module", params=["float64", "float32"])
def together(request, tmp_path_factory):
    """Every network in one translation unit."""
    sources = (
        network.to_c(name=SYMBOLS[name], dtype=request.param, self_test=True)
        for name, network in NETWORKS.items()
    )
    return library_of("".join(sources), tmp_path_factory.mktemp("c")), request.param


@pytest.mark.parametrize("name", NETWORKS)
def test_c_runs_to_the_same_predictions(name, together):
    (library, dtype), network, X = together, NETWORKS[name], rows_for(NETWORKS[name])
    statuses, outputs, _ = run_c(library, SYMBOLS[name], network, X, dtype)
    expected, tolerance = numbers_of(network, X), 1e-12 if dtype == "float64" else 2e-5
    np.testing.assert_allclose(outputs, expected, tolerance, tolerance * np.abs(expected).max())
    assert statuses == (expected.argmax(axis=1) * (network.classes is not None)).tolist()
    assert getattr(library, f"{SYMBOLS[name]}_self_test")() == 0


@pytest.mark.parametrize("dtype", DTYPES)
def test_flags_tell_of_gaps_clipping_and_unseen_categories(dtype, tmp_path):
    network, source = exported(CLIPPED["clipped table"], dtype, name="net")
    row = dict.fromkeys(network.input_names, 0.0)
    row |= {"a*/b": "=1+1", "a": 5.0, "doors": 2, "label": 3.0, STRICT_COLUMN: "no", "=1+1": "u"}
    cases = [
        ({}, 0, True),
        ({"a": 7.5}, 1, True),
        ({"b": -1e30}, 1, True),
        ({"b": np.nan}, 2, True),
        ({"doors": np.nan}, 2, True),
        ({"doors": 3}, 4, True),
        ({"=1+1": None, "a": 0.0}, 7, True),
        ({"label": np.nan}, None, False),
        ({"a": np.inf}, None, False),
        ({"label": -np.inf}, None, False),
        ({STRICT_COLUMN: "new"}, None, False),
        ({STRICT_COLUMN: None}, None, False),
    ]
    X = pd.DataFrame([row | change for change, *_ in cases])
    results = run_c(library_of(source, tmp_path), "net", network, X, dtype)
    for (change, wanted, taken), status, outputs, flags in zip(cases, *results, strict=True):
        assert (status >= 0) == taken, change
        assert flags == wanted if taken else np.isnan(outputs).all(), change


def test_a_program_written_against_the_first_release_still_runs(tmp_path):
    network = EVERY["filled"]
    network.to_c(tmp_path / "price.c", name="price")
    (tmp_path / "main.c").write_text("""
        #include "price.c"
        #include <stdio.h>
        int main(void) {
            double inputs[PRICE_N_INPUTS] = {NAN, NAN, price_code(2, NULL)}, y[PRICE_N_OUTPUTS];
            const int status = price_predict(inputs, y);
            printf("%d %.17g %.17g %d", status, y[0], y[1], strcmp(price_input_names[2], "doors"));
            return price_output_names[2] != NULL;
        }""")
    subprocess.run(["cc", "-std=c99", "-Werror", "main.c", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "a.out").split()
    gaps = pd.DataFrame({name: [np.nan] for name in network.input_names})
    np.testing.assert_allclose(np.array(printed, float), [0, *network.predict(gaps)[0], 0])


def test_headers_let_a_cpp_program_link_several_networks(tmp_path):
    network = EVERY["table classes"]
    exported(network, "float32", path=tmp_path / "one.c", name="one", header=True, self_test=True)
    exported(network, "int8", path=tmp_path / "two.c", name="two", self_test=True)
    (tmp_path / "main.cpp").write_text("""
        #include "one.h"
        #include "one.h"
        #define TWO_DECLARATIONS_ONLY
        #include "two.c"
        int main() { return one_self_test() + two_self_test() + !one_class_names[0]; }""")
    subprocess.run(["cc", *WARNINGS, "main.cpp", "one.c", "two.c", "-lm"], cwd=tmp_path, check=True)
    subprocess.run(tmp_path / "a.out", check=True)


def test_only_our_own_header_is_overwritten(tmp_path):
    for name in ("first", "second"):
        EVERY["linear"].to_c(tmp_path / "ours.c", name=name, header=True)
    (tmp_path / "pump.h").write_text("int pump(void);")
    with pytest.raises(ValueError, match="did not write"):
        EVERY["linear"].to_c(tmp_path / "pump.c", header=True)
    assert "second_predict" in (tmp_path / "ours.h").read_text()
    assert (tmp_path / "pump.h").read_text() == "int pump(void);"
    assert not (tmp_path / "pump.c").exists()


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_self_test_notices_a_changed_constant(dtype, tmp_path):
    _, source = exported(EVERY["filled"], dtype, name="net", self_test=True)
    damaged = re.sub(r"(net_(?:bias|layer)2\[2\] = [{\s]*)[^,]+", r"\g<1>1000", source)
    assert library_of(damaged, tmp_path).net_self_test() == 8


@pytest.mark.parametrize("dtype", DTYPES)
def test_awkward_names_stay_text(dtype, tmp_path):
    network, source = exported(EVERY["table classes"], dtype, name="net")
    library = library_of(source, tmp_path)
    for symbol, names in (("input", network.input_names), ("class", network.classes)):
        array = (ctypes.c_char_p * len(names)).in_dll(library, f"net_{symbol}_names")
        assert [name.decode() for name in array] == list(names)


@pytest.mark.parametrize("dtype", DTYPES)
def test_other_spellings_and_infinite_categories_match(dtype, tmp_path):
    town = CategoricalColumn("town", ("Leeds", "NA"), (0.5, 0.5), False, (("LEEDS", 0),))
    limit = CategoricalColumn("limit", (0.5, np.inf, -np.inf, 0), (0.25,) * 4)
    X = pd.DataFrame({"town": ["LEEDS", None, "NA", "Leeds"], "limit": [np.inf, -np.inf, 0, 0.5]})
    network = dense(Encoding((town, limit), True), ONE_VALUE)
    network, source = exported(network, dtype, name="net")
    _, outputs, _ = run_c(library_of(source, tmp_path), "net", network, X, dtype)
    np.testing.assert_allclose(outputs[:, 0], network.predict(X), 1e-5)


def test_a_fitted_rbf_network_keeps_one_width_for_each_feature(tmp_path):
    X = rows_for(EVERY["filled"], 80)
    X["doors"] = X["doors"].astype("category")
    X, y = X.iloc[:, ::-1], np.sin(X["a"].fillna(0))
    network = ns.RBFRegressor(max_neurons=5, random_state=0).fit(X, y).network_
    library = library_of(network.to_c(name="net"), tmp_path)
    np.testing.assert_allclose(
        run_c(library, "net", network, X, "float64")[1][:, 0], network.predict(X)
    )
    assert network.footprint().multiplications < network.n_parameters


@pytest.mark.parametrize("name", NETWORKS)
def test_no_table_holds_nan_and_float32_has_no_double(name):
    for dtype in ("float64", "float32"):
        code = NETWORKS[name].to_c(dtype=dtype, self_test=True)
        code = re.sub(r'/\*.*?\*/|"(?:\\.|[^"])*"', "", code, flags=re.DOTALL)
        assert not re.search(r"= \{[^;]*(NAN|INFINITY)", code)
    assert not re.search(r"double|\d(\.\d*|e[-+]?\d+)(?![\d.ef])", code)


@pytest.mark.parametrize("activation", ["tanh", "elu", "logistic"])
def test_our_own_exponential_is_as_exact_as_float32(activation, tmp_path):
    network = ns.Network([[[1.0]], [[1.0]]], [[0.0], [0.0]], activation)
    X = np.float32(np.outer([1, -1], np.geomspace(1e-12, 1e6, 1000))).reshape(-1, 1)
    library = library_of(network.to_c(name="net", dtype="float32"), tmp_path)
    outputs = run_c(library, "net", network, X, "float32")[1][:, 0]
    formulas = {"tanh": np.tanh, "logistic": lambda x: np.exp(-np.logaddexp(0, -x))}
    elu = lambda x: np.where(x < 0, np.expm1(-abs(x)), x)  # noqa: E731
    np.testing.assert_allclose(
        outputs, formulas.get(activation, elu)(X[:, 0].astype(float)), 4e-7, 1e-37
    )


def test_float32_warns_when_it_matters_and_its_estimate_is_near_the_truth(tmp_path):
    time = NumericColumn("x0", 1.7e9, 1e3, bounds=(1.7e9 - 2e3, 1.7e9 + 2e3))
    timed = dense(Encoding((time,), False), ONE_VALUE)
    cancelling = ns.Network([[[1, 1 + 1e-6]], [[1e6], [-1e6]]], [[0, 0], [0]])
    random = np.random.default_rng(0)
    for network, X in (
        (timed, random.uniform(*time.bounds, 300)),
        (cancelling, random.uniform(-3, 3, 300)),
    ):
        with pytest.warns(UserWarning, match="in float32"):
            library = library_of(network.to_c(name="net", dtype="float32"), tmp_path / str(X[0]))
        exact = network.predict(X[:, None])
        error = np.abs(run_c(library, "net", network, X[:, None], "float32")[1][:, 0] - exact).max()
        assert 0.2 < float32_error(model_of(network)) / (error / exact.std()) < 5
    with warnings.catch_warnings(action="error"):
        EVERY["rbf table"].to_c(dtype="float32")


def test_what_c_cannot_express_is_refused_by_name(tmp_path):
    network, model = EVERY["linear"], model_of(EVERY["linear"])
    huge = network_of(replace(model, layers=[Layer(np.full((3, 1), 1e50), np.zeros(1))]))
    dates = Encoding((CategoricalColumn("day", (20240101, 20240100)),), True)
    dated = network_of(Model(dates, [Layer(np.ones((2, 1)), np.zeros(1))], ONE_VALUE))
    for export, named in [
        (ns.Network([[[1]]], [[0]], input_names=["a\0"]).to_c, "NUL"),
        (lambda: network.to_c(name="a*/b"), "C identifier"),
        (lambda: network.to_c(dtype="int8"), "quantize"),
        (lambda: network.to_c(dtype="half"), "dtype"),
        (lambda: network.footprint(processor="z80"), "processor"),
        (lambda: network.to_c(header=True), "path"),
        (lambda: network.to_c(tmp_path / "a.h", header=True), "path"),
        (lambda: network.to_c(tmp_path / "it's.c", header=True), "plainer"),
        (lambda: huge.to_c(tmp_path / "a.c", dtype="float32"), "does not hold"),
        (lambda: dated.to_c(dtype="float32"), "categories apart"),
    ]:
        with pytest.raises(ValueError, match=named):
            export()
    assert not any(tmp_path.iterdir())
