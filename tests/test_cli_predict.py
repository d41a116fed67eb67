"""``predict`` gives the library's own predictions, however the rows come in and go out."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from cli_support import rows_of, run, sample, workbook, write
from netsieve._cli.reading import parquet, text
from netsieve._model.model import model_of
from netsieve._network import network_of

TABLE = sample(900).drop(columns="noise")
X = TABLE.drop(columns="y")


@pytest.fixture(scope="module")
def network():
    return ns.MLPRegressor((4,), random_state=0).fit(X, TABLE.y).network_


@pytest.fixture
def predict(tmp_path, network, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 7000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 16 * 250)

    def predict(content, *options, network=network, **reading):
        if reading:
            network = network_of(replace(model_of(network), reading=reading))
        network.save(tmp_path / "model.json")
        return run("predict", tmp_path / "model.json", write(tmp_path, content), *options)

    return predict


def numbers(outcome):
    return np.array(outcome.rows[1:], float).squeeze()


@pytest.mark.parametrize(
    "content", [TABLE, TABLE.to_parquet(), workbook(data=rows_of(TABLE))], ids=["csv", "pq", "xlsx"]
)
def test_every_format_in_and_out_gives_the_same_bits(predict, network, tmp_path, content):
    np.testing.assert_array_equal(numbers(predict(content)), network.predict(X))
    out = tmp_path / "o.parquet"
    assert predict(content, "--include", "city", "--out", out).status == 0
    expected = pd.DataFrame({"city": TABLE.city, "y": network.predict(X)})
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected, check_exact=True)


@pytest.mark.parametrize("labels", [("=a", 'b,"c"'), (3, 7), (False, True)])
def test_parquet_keeps_the_types_of_labels_and_of_copied_columns(predict, tmp_path, labels):
    y = pd.Series(np.where(TABLE.y > 12, *labels), name="kind")
    network = ns.MLPClassifier((2,), random_state=0).fit(X, y).network_
    table, out = TABLE.assign(id=np.arange(900) + 2**60), tmp_path / "o.parquet"
    options = "--include", "id", "--probabilities"
    assert predict(table.to_parquet(), *options, "--out", out, network=network).status == 0
    found = pd.read_parquet(out)
    assert found.id.tolist() == table.id.tolist()
    assert list(map(repr, found.kind.tolist())) == list(map(repr, network.predict(X).tolist()))
    np.testing.assert_array_equal(found.iloc[:, 2:], network.predict_proba(X))
    rows = predict(table.to_parquet(), *options, network=network).rows[1:]
    assert [row[1].removeprefix("'") for row in rows] == list(map(str, found.kind))


def test_numbers_are_written_as_python_writes_them(predict):
    rng = np.random.default_rng(0)
    values = [*(rng.normal(size=400) * 10.0 ** rng.integers(-20, 20, 400)).tolist(), 0.0, 3.0, 1e15]
    identity = ns.Network([[[1.0]]], [[0.0]], input_names=["a"])
    rows = predict(pd.DataFrame({"a": values}), network=identity).rows
    assert rows == [["prediction"], *([repr(value)] for value in values)]


def test_a_late_error_leaves_the_old_output_alone(predict, tmp_path):
    out = write(tmp_path, "old", "out.csv")
    assert "row 902" in predict(TABLE.to_csv(index=False) + "x,1,Köln,2\n", "--out", out).error
    assert out.read_text() == "old"
    assert not list(tmp_path.glob(".netsieve*"))


def test_a_warning_is_given_once_for_all_batches(predict):
    table = TABLE.copy()
    table.loc[::100, "temp"] = 1e4
    table.loc[[3, 800], "city"] = "Rome", "Oslo"
    wild, unknown = predict(table).err.splitlines()
    assert "'temp' is outside" in wild
    assert "rows 2, 102, 202, 302, 402 and 4 more" in wild
    assert "'Rome' in rows 5, 802" in unknown


def test_a_sign_cannot_come_and_go_between_batches(tmp_path, network):
    (folder := tmp_path / "parts").mkdir()
    network.save(model := tmp_path / "model.json")
    write(folder, TABLE[:9], "a.csv")
    write(folder, TABLE[:9].assign(temp="5%"), "b.csv")
    assert "row 2 of 'b.csv'" in run("predict", model, folder, "--out", tmp_path / "o.csv").error
    assert "among the input" in run("predict", model, folder, "--out", folder / "o.csv").error


def test_a_model_remembers_how_its_file_was_read(tmp_path):
    table = TABLE[:300].copy()
    table.loc[::9, "price"] = np.nan
    content = table.to_csv(index=False, sep=";", decimal=",", na_rep="-999").encode("cp1252")
    file, model = write(tmp_path, content), tmp_path / "model.json"
    options = "--decimal", ",", "--missing", "-999", "--encoding", "cp1252"
    assert run("rbf", file, "--target", "y", "--neurons", 5, "--out", model, *options).status == 0
    assert json.loads(model.read_text())["reading"]["missing"] == ["-999"]
    outcome = run("predict", model, file)
    np.testing.assert_array_equal(numbers(outcome), ns.load(model).predict(table))
    assert "--decimal , --encoding cp1252 --missing -999" in outcome.err


@pytest.mark.parametrize(
    "reading", [{"decimal": ","}, {"delimiter": ";"}, {"encoding": "utf-16"}, {"skip": 2}]
)
def test_a_plain_file_needs_no_flag_whatever_the_model_remembers(predict, network, reading):
    outcome = predict(TABLE, **reading)
    np.testing.assert_array_equal(numbers(outcome), network.predict(X))
    assert outcome.err == ""


def test_remembered_lines_are_skipped_only_if_need_be(predict):
    plain = ns.Network([[[1.0], [1.0]]], [[0.0]])
    assert numbers(predict("1,2\n3,4\n5,6\n", network=plain, skip=1)).tolist() == [3, 7, 11]
    assert numbers(predict('"open\n3,4\n5,6\n', network=plain, skip=1)).tolist() == [7, 11]


def test_a_flag_overrules_what_is_remembered(predict):
    identity = ns.Network([[[1.0]]], [[0.0]], input_names=["a"])
    german = {"network": identity, "decimal": ",", "thousands": "."}
    assert numbers(predict("a\n1.234\n", **german)) == 1234
    assert numbers(predict("a\n1.234\n", "--decimal", ".", **german)) == 1.234


@pytest.mark.parametrize(
    "reading",
    [
        {"decimal": ["'"]},
        {"thousands": ","},
        {"delimiter": "ab"},
        {"encoding": "hex"},
        {"skip": -1},
        {"missing": "x"},
        {"header": 1},
        {"other": 1},
    ],
)
def test_edited_reading_options_are_refused(predict, reading):
    assert "damaged" in predict(TABLE, **reading).error


def test_the_library_reads_categories_as_the_command_fitted_them(tmp_path):
    names = {"Köln": "Ko\u0308ln ", "New York": " New  York", "Paris, TX": "None"}
    table = TABLE[:300].assign(city=TABLE.city.map(names))
    table.loc[table.index[table.city == " New  York"][0], "city"] = "NEW YORK"
    file, model = write(tmp_path, table), tmp_path / "model.json"
    assert run("rbf", file, "--target", "y", "--neurons", 9, "--out", model).status == 0
    network, outcome = ns.load(model), run("predict", model, file)
    assert model_of(network).encoding.columns[-1].width == 3
    assert "'city'" not in outcome.err
    np.testing.assert_array_equal(network.predict(pd.read_csv(file)), numbers(outcome))


def test_std_is_an_rbf_regressors_deviation(predict):
    network = ns.RBFRegressor(n_neurons=5, random_state=0).fit(X[:200], TABLE.y[:200]).network_
    outcome = predict(TABLE, "--std", network=network)
    assert outcome.rows[0] == ["y", "std(y)"]
    np.testing.assert_allclose(numbers(outcome).T, network.predict(X, return_std=True), rtol=1e-12)
    assert "RBF regressor" in predict(TABLE, "--std").error


def test_a_quantized_network_predicts_what_it_does_in_python(predict, network):
    quantized = network.quantize(X)
    np.testing.assert_array_equal(numbers(predict(TABLE, network=quantized)), quantized.predict(X))
    assert "RBF regressor" in predict(TABLE, "--std", network=quantized).error
