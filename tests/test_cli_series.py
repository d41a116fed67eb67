"""The commands on signals over time."""

import io

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from cli_support import run
from series_support import plant

X, Y = plant(500)
TABLE = X.assign(y=Y, when=pd.date_range("2024-01-01", periods=500, freq="min"))
FIT = ("--target", "y", "--lags", "u=2,3", "--target-lags", "1", "--horizon", "free")


def saved(folder, table, **options):
    table.to_csv(path := folder / "log.csv", index=False, **options)
    return path


def column(outcome, name="y"):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))[name].to_numpy()


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    outputs = ("--out", folder / "net.json", "--report", folder / "report.html", "--json")
    return folder, run("shrink", saved(folder, TABLE), *FIT, *outputs).json


def test_it_fits_saves_and_reports(fitted):
    folder, facts = fitted
    assert facts["kept"] == ["u"]
    assert facts["lags"] == ns.load(folder / "net.json").lags
    assert facts["performance"] > 0.99
    assert "The error by horizon" in (folder / "report.html").read_text()


def test_an_untidy_file_gives_the_same_result(fitted, tmp_path):
    table = TABLE.assign(when=TABLE.when.dt.strftime("%d/%m/%Y %H:%M")).sample(
        frac=1, random_state=0
    )
    path = saved(tmp_path, table, sep=";", decimal=",")
    assert "--date-format" in run("shrink", path, *FIT, "--decimal", ",").err
    facts = run(
        "shrink", path, *FIT, "--decimal", ",", "--date-format", "%d/%m/%Y %H:%M", "--json"
    ).json
    assert facts["performance"] == pytest.approx(fitted[1]["performance"], abs=1e-4)


def test_predict_runs_free_or_looks_ahead(fitted, tmp_path):
    path, network = saved(tmp_path, TABLE), ns.load(model := fitted[0] / "net.json")
    free = network.simulate(X, Y[: network.memory])[network.memory :]
    np.testing.assert_allclose(column(run("predict", model, path))[network.memory :], free)
    np.testing.assert_allclose(
        column(run("predict", model, path, "--horizon", "1")), network.predict(X, Y)
    )
    outcome = run("predict", model, saved(tmp_path, TABLE.drop(columns="y")))
    np.testing.assert_allclose(column(outcome), network.simulate(X))
    assert "no measurements to start from" in outcome.err


def test_runs_classes_and_a_limit_in_bytes(tmp_path):
    state = np.where(X.u.shift(3) > 0, "hot", "cold").astype(object)
    state[::5] = None
    path = saved(tmp_path, X.assign(state=state, batch=np.arange(500) // 80))
    options = ("--target", "state", "--lags", "u=2,3", "--runs", "batch", "--dtype", "int16")
    facts = run(
        "shrink", path, *options, "--max-bytes", "950", "--out", tmp_path / "net.json", "--json"
    ).json
    assert (facts["kept"], facts["holds_for"]) == (["u"], "new runs")
    assert facts["network"]["bytes"] <= 950
    labels = column(run("predict", tmp_path / "net.json", path, "--probabilities"), "state")
    assert np.mean((labels == state)[pd.notna(state)]) > 0.9


def test_export(fitted, tmp_path):
    model = fitted[0] / "net.json"
    assert "plant_reset(" in run("export", model, "--format", "c", "--name", "plant").out
    assert run("export", model, "--out", tmp_path / "step.onnx").status == 0
    assert (
        "judged where it is fitted" in run("export", model, "--format", "c", "--dtype", "int8").err
    )


def test_a_repeated_time_is_named_by_the_files_rows(tmp_path):
    outcome = run("shrink", saved(tmp_path, TABLE.iloc[[*range(300), 299, *range(300, 500)]]), *FIT)
    assert outcome.status == 1
    assert "row 301 and row 302 have the same time" in outcome.err


@pytest.mark.parametrize(
    "options", [("--horizon", "3"), ("--lags", "x"), ("--lags", "2", "--significance")]
)
def test_options_that_do_not_go_together(options, tmp_path):
    assert run("shrink", saved(tmp_path, TABLE), "--target", "y", *options).status == 2
