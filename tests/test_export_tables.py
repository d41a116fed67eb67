"""Every export against the network, on a table with each type of column that users hold."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import netsieve as ns
from export_support import run_onnx, run_torch

pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 90
CELLS = {
    "real": [0.5, -1.25, 3.0, 8.75, 2.5],
    "whole": [3, 1, 40, 7],
    "flag": [True, False],
    "text": ["Leeds", "Leeds", "LEEDS", " York", "York", "None", "Café", "Cafe\u0301", "007"],
    "money": [Decimal("0.10"), Decimal("2.50"), Decimal("7.30")],
    "day": [datetime.date(2024, 1, day) for day in (1, 2, 3)],
    "mixed": ["u", 1, 2.5, "v"],
    "nothing": [None],
}
PANDAS = {
    "real": ["float32", "float64", "Float64", "double[pyarrow]", "object", "category"],
    "whole": ["Int8", "UInt32", "int64[pyarrow]", "object", "category"],
    "flag": ["boolean", "bool[pyarrow]", "object", "category"],
    "text": ["object", "string", "string[pyarrow]", "str", "category", pd.ArrowDtype(pa.string())],
    "money": ["object", "category", pd.ArrowDtype(pa.decimal128(5, 2))],
    "day": ["datetime64[ns]", "object", "category"],
    "mixed": ["object"],
    "nothing": ["object", "float64", "string"],
}
POLARS = {
    "real": [pl.Float32, pl.Float64],
    "whole": [pl.Int8, pl.UInt64],
    "flag": [pl.Boolean],
    "text": [pl.String, pl.Categorical, pl.Enum([*dict.fromkeys(CELLS["text"]), "new"])],
    "money": [pl.Decimal(5, 2)],
    "day": [pl.Date],
    "nothing": [pl.Null, pl.String],
}
ARROW = {
    "real": [pa.float32(), pa.float64()],
    "whole": [pa.int8(), pa.uint64(), pa.dictionary(pa.int8(), pa.int64())],
    "flag": [pa.bool_()],
    "text": [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())],
    "money": [pa.decimal128(5, 2)],
    "day": [pa.date32()],
    "nothing": [pa.null(), pa.string()],
}
NEW = {"real": [1e4], "whole": [100], "text": ["new"]}


def table(library, gaps, new=False):
    random = np.random.default_rng(int(new))
    types, column = {
        "pandas": (PANDAS, lambda cells, kind: pd.Series(cells, dtype=kind)),
        "polars": (POLARS, lambda cells, kind: pl.Series(cells, dtype=kind)),
        "arrow": (ARROW, pa.array),
    }[library]
    columns = {}
    for family, kinds in types.items():
        pool = CELLS[family] + [None] * gaps + NEW.get(family, []) * new
        for j, kind in enumerate(kinds):
            cells = [pool[i] for i in random.integers(len(pool), size=ROWS)]
            columns[f"{family}{j}"] = column(cells, kind)
    if library == "pandas":
        values = np.where(random.random(ROWS) < 0.2 * gaps, np.nan, random.uniform(0, 9, ROWS))
        columns |= {"cut": pd.cut(values, [0, 3, 6, 9]), "cut2": pd.cut(values, [0, 2.5, 9])}
        columns["coded"] = columns["whole0"].astype("category")
    return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}[library](columns)


def as_text(X):
    """A column that mixes text and numbers is all text in scikit-learn and ONNX."""
    return X.astype({"mixed0": "string"}) if isinstance(X, pd.DataFrame) else X


@pytest.fixture(scope="module", params=["pandas", "polars", "arrow"])
def library(request):
    return request.param


@pytest.fixture(scope="module", params=[True, False], ids=["gaps", "complete"])
def case(request, library):
    """A network, and tables with the cells that it was fitted on and with gaps and new ones."""
    X, y = table(library, request.param), np.random.default_rng(0).normal(size=ROWS)
    network = ns.MLPRegressor((4,), max_iter=2, random_state=0).fit(X, y).network_
    return network, [X, table(library, gaps=True, new=True)]


def test_sklearn_agrees_and_comes_back(case):
    network, tables = case
    saved = pickle.dumps(network.to_sklearn())
    assert not any(package in saved for package in (b"netsieve", b"pandas", b"polars"))
    model = pickle.loads(saved)
    back = ns.as_network(model)
    for X in tables:
        np.testing.assert_allclose(model.predict(X), network.predict(X), 0, 1e-12)
        np.testing.assert_allclose(back.predict(as_text(X)), network.predict(X), 0, 1e-12)
    pickle.dumps(model)


def test_torch_agrees_and_comes_back(case):
    pytest.importorskip("torch")
    network, tables = case
    module = network.to_torch()
    back = ns.as_network(module)
    for X in tables:
        np.testing.assert_allclose(
            run_torch(module, network, X)[:, 0], network.predict(X), 0, 1e-12
        )
        np.testing.assert_allclose(back.predict(X), network.predict(X), 0, 1e-12)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_onnx_agrees_and_comes_back(case, dtype):
    network, tables = case
    back = ns.as_network(network.to_onnx(dtype=dtype))
    for X in tables:
        frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        (prediction,) = run_onnx(network, frame, dtype)
        np.testing.assert_allclose(prediction[:, 0], network.predict(X), 0, 1e-5)
        np.testing.assert_allclose(back.predict(as_text(X)), network.predict(X), 0, 1e-5)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", ["cut", "cut2", "text1", "text4", "whole4", "flag0", "money1"])
def test_a_pipeline_on_any_type_of_category_imports(name, gaps):
    X, y = table("pandas", gaps), np.random.default_rng(0).normal(size=ROWS)
    if name == "text1":  # OneHotEncoder cannot sort pandas.NA
        X[name] = X[name].fillna("gap")
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [name]))
    model = make_pipeline(steps, MLPRegressor(hidden_layer_sizes=3, max_iter=2)).fit(X, y)
    np.testing.assert_allclose(ns.as_network(model).predict(X), model.predict(X), 0, 1e-12)
