"""A cell means the same however it is spelled, and whichever library holds it."""

import datetime
import io
import subprocess
import sys
import unicodedata
import warnings
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import netsieve as ns
from netsieve._data.columns import CategoricalColumn
from netsieve._data.encoding import Encoding
from netsieve._data.kinds import holds_dates, holds_numbers, identifier_kind
from netsieve._data.table import Table

RNG = np.random.default_rng(0)
TOWNS = ["Leeds", "New York", "Zürich", "None"]
CODES = RNG.integers(4, size=200)
FRAME = pd.DataFrame({"size": RNG.normal(size=200), "town": np.array(TOWNS)[CODES]})
Y = FRAME["size"] + 2.0 * CODES


def fit(X, y=Y):
    return ns.MLPRegressor(8, max_iter=60, random_state=0).fit(X, y).network_


NETWORK = fit(FRAME)
SPELLINGS = [
    str.upper,
    lambda text: f" {text}\t",
    lambda text: text.replace(" ", " \xa0"),
    lambda text: unicodedata.normalize("NFD", text),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("respell", SPELLINGS)
def test_another_spelling_is_the_same_category_in_fit_and_in_predict(respell, tmp_path):
    respelled = FRAME.assign(town=FRAME["town"].map(respell))
    np.testing.assert_array_equal(NETWORK.predict(respelled), NETWORK.predict(FRAME))
    mixed = FRAME.assign(town=FRAME["town"].where(FRAME["town"].duplicated(), respelled["town"]))
    fit(mixed).save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        ns.load(tmp_path / "model.json").predict(mixed), NETWORK.predict(FRAME)
    )


@pytest.mark.filterwarnings("error")
def test_a_file_predicts_the_same_after_pandas_has_read_it():
    text = FRAME.to_csv(index=False)
    for saved in (text, text.replace(",", ", ")):
        read = pd.read_csv(io.StringIO(saved))
        np.testing.assert_allclose(NETWORK.predict(read), NETWORK.predict(FRAME), atol=1e-12)


def test_spellings_stay_apart_only_if_the_target_tells_them_apart():
    genes = pd.DataFrame({"gene": np.array(["AA", "Aa", "aa", "b"])[CODES]})
    with pytest.warns(UserWarning, match="stay apart"):
        assert fit(genes, CODES).performance(genes, CODES) > 0.99
    with pytest.warns(UserWarning, match="count as one"):
        network = fit(genes, FRAME["size"] + (CODES == 3))
    assert np.ptp(network.predict({"gene": ["AA", "Aa", "aa", "aA"]})) == 0


@pytest.mark.parametrize(
    ("categories", "cells", "codes"),
    [
        ((7, 8, None), ["007", "8.0", " 7", "NA", np.nan, pd.NA, "x"], [0, 1, 0, 2, 2, 2, -1]),
        (("007", "1.1", "1.10"), [7, "1.10", 1.1, None], [0, 2, -1, -1]),
        ((False, True), ["TRUE", "false", 1], [1, 0, 1]),
        (("NA", "none"), [None, "NONE", '"none"'], [0, 1, 1]),
        (("AA", "aa"), [" aa", "Aa"], [1, -1]),
    ],
)
def test_a_cell_is_the_only_category_that_means_the_same(categories, cells, codes):
    assert CategoricalColumn("c", categories, exact=False).codes(cells).tolist() == codes


def test_saved_and_imported_columns_match_exactly_but_for_an_intervals_type():
    column = CategoricalColumn("c", ("Leeds", "NA", "(0, 5]"))
    cells = ["Leeds", "LEEDS", " Leeds", None, pd.Interval(0, 5), pd.Interval(0.0, 5.0)]
    assert column.codes(cells).tolist() == [0, -1, -1, -1, 2, 2]


def test_unseen_categories_are_warned_of_at_the_users_line():
    for X in ({"size": 0, "town": "Hull"}, FRAME.replace("Leeds", "Hull")):
        with pytest.warns(UserWarning, match="'town' holds 'Hull'") as caught:
            NETWORK.predict(X)
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        fit(FRAME.assign(town=["Hull", *FRAME["town"][1:]]))


NUMBERS, TEXTS = [1, 2, None, 5] * 5, ["u", "v", None, "u"] * 5
TRUTHS = [True, False, None, True] * 5
DECIMALS = [None if item is None else Decimal(item) for item in NUMBERS]
COLUMNS = {
    "numbers": [
        *(pd.Series(NUMBERS, dtype=kind) for kind in (object, "Int8", "Float32", "int64[pyarrow]")),
        *(pl.Series(NUMBERS, dtype=kind) for kind in (pl.UInt8, pl.Float32, pl.Int128)),
        *(make(DECIMALS) for make in (pd.Series, pl.Series, pa.array)),
        pa.array(NUMBERS),
        np.ma.masked_equal([1, 2, 0, 5] * 5, 0),
    ],
    "truths": [pd.Series(TRUTHS, dtype="boolean"), pl.Series(TRUTHS), pa.array(TRUTHS)],
    "texts": [
        *(pd.Series(TEXTS, dtype=kind) for kind in (object, "string", "str", "category")),
        *(
            pl.Series(TEXTS, dtype=kind)
            for kind in (pl.String, pl.Categorical, pl.Enum(["v", "u"]))
        ),
        *(pa.array(TEXTS, kind) for kind in (pa.string(), pa.large_string())),
        pa.array(TEXTS).dictionary_encode(),
        np.array([item or pd.NA for item in TEXTS], object),
        np.ma.masked_equal(["u", "v", "w", "u"] * 5, "w"),
    ],
    "codes": [
        pd.Series(NUMBERS, dtype="category"),
        pa.array(NUMBERS).dictionary_encode(),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(NUMBERS).dictionary_encode())),
    ],
}
PLAIN = {
    "numbers": [[-1.0, 0], [0, 0], [0, 1], [3, 0]],
    "truths": [[0.0, 0], [-1, 0], [0, 1], [0, 0]],
    "texts": [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]],
    "codes": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]],
}


def table_of(column):
    library = type(column).__module__.partition(".")[0]
    make = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table, "numpy": dict}
    return Table.of(make[library]({"c": column}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "column"), [(k, c) for k in COLUMNS for c in COLUMNS[k]])
def test_every_column_type_gives_the_same_features_whole_and_row_by_row(kind, column):
    table = table_of(column)
    encoding = Encoding.fit(table)
    features = encoding.transform(table)
    for row in range(4):
        one = table.take(np.array([row])).source
        np.testing.assert_array_equal(encoding.transform(one), features[[row]])
    if kind in ("numbers", "truths"):  # in raw units, about the median
        features[:, 0] = (features[:, 0] - features[2, 0]) * encoding.columns[0].scale
    np.testing.assert_allclose(features, PLAIN[kind] * 5, atol=1e-12)


DAYS = pd.date_range("2024-01-01", periods=200)


@pytest.mark.parametrize(
    "dates",
    [DAYS, DAYS.tz_localize("UTC"), DAYS.to_period(), DAYS.date, DAYS.astype(str)],
)
def test_dates_are_left_out_with_a_warning(dates):
    X = FRAME.assign(when=dates)
    with pytest.warns(UserWarning, match="left out 'when': dates"):
        np.testing.assert_array_equal(fit(X).predict(FRAME), NETWORK.predict(FRAME))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, dict])
def test_other_tables_fit_and_predict_as_pandas_does(make):
    X = make(FRAME.to_dict("list") | {"when": [datetime.time(9)] * 200})
    with pytest.warns(UserWarning, match="left out 'when'"):
        network = fit(X, pa.array(Y))
    np.testing.assert_array_equal(network.predict(X), NETWORK.predict(FRAME))


def test_one_row_may_be_a_dict_and_its_faults_are_named():
    row = FRAME.iloc[0].to_dict()
    assert NETWORK.predict(row | {"extra": [1, 2]}) == pytest.approx(NETWORK.predict(FRAME)[0])
    for change, message in [({"size": np.inf}, "infinite"), ({"size": "big"}, "hold numbers")]:
        with pytest.raises(ValueError, match=message):
            NETWORK.predict(row | change)
    with pytest.raises(ValueError, match="no column 'town'"):
        NETWORK.predict({"size": 1})
    with pytest.raises(ValueError, match=r"1 value.s. for 'town', but 2 for 'size'"):
        NETWORK.predict(row | {"size": [1, 2]})


def test_gaps_in_an_array_are_filled_as_in_a_frame():
    X = np.column_stack([FRAME["size"], CODES])
    X[::7, 0] = np.nan
    new = np.array([[np.nan, 1], [0, np.nan]])
    np.testing.assert_array_equal(fit(X).predict(new), fit(pd.DataFrame(X)).predict(new))


@pytest.mark.parametrize("estimator", [ns.MLPRegressor(), ns.MLPClassifier()])
def test_a_masked_target_is_a_gap(estimator):
    with pytest.raises(ValueError, match="missing"):
        estimator.fit(FRAME, np.ma.masked_equal(CODES, 2))


@pytest.mark.parametrize(
    ("cells", "is_date"),
    [
        ([f"1:{n}" for n in range(10, 50)], False),
        ([f"{a}.{b}.{c}" for a in (1, 2) for b in range(1, 9) for c in (10, 11)], False),
        (["08:00", "16:00"], False),
        ([f"{h}:{m:02}" for h in range(24) for m in (0, 30)], True),
        (["01.02.10", "13.12.10"], True),
        (["2024-01-31", "?", None], True),
    ],
)
def test_ratios_versions_and_shifts_are_neither_dates_nor_numbers(cells, is_date):
    assert holds_dates(Counter(cells)) == is_date
    assert is_date or not holds_numbers(Counter(cells))


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("temperature", RNG.permutation(100) + 20, None),
        ("n", np.arange(100) + 20, None),
        ("n", np.arange(100) + 1, "counter"),
        ("n", RNG.permutation(150)[:110] + 1, "counter"),
        ("customer_id", RNG.permutation(10_000)[:100], "ids"),
        ("subject#", np.arange(100) // 10, "repeated_ids"),
        ("day", 20240101 + np.arange(100) % 28, "dates"),
        ("age", RNG.integers(20, 90, 100), None),
    ],
)
def test_ids_are_told_from_quantities(name, values, kind):
    assert identifier_kind(name, values.astype(float)) == kind


def test_predicting_from_a_frame_dict_or_list_needs_no_scikit_learn(tmp_path):
    NETWORK.save(tmp_path / "model.json")
    code = """import sys, netsieve
network = netsieve.load("model.json")
network.predict({"size": [1, 2], "town": ["Leeds", None]}), network.predict([[1, "Leeds"]])
assert "pandas" not in sys.modules
import pandas
network.predict(pandas.DataFrame({"size": [1, 2], "town": "Leeds"}))
assert "sklearn" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_labels_of_several_levels_are_names():
    X = FRAME.set_axis(pd.MultiIndex.from_tuples([("a", "size"), ("a", "town")]), axis=1)
    np.testing.assert_allclose(fit(X).predict(X[:1]), NETWORK.predict(FRAME[:1]))
