"""The command's flags for teachers, measures and sizes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import netsieve as ns
from cli_support import run, sample, write
from netsieve._cli import selection
from netsieve._shrinking.shrink import shrink_with

TABLE = sample(600)


@pytest.fixture
def shrink(tmp_path, monkeypatch):
    """Runs the command, and gives its facts, its saved network and its test rows."""
    seen = []

    def spy(X, y, **options):
        seen.append(X.index)
        return shrink_with(X, y, **options)

    monkeypatch.setattr(selection, "shrink_with", spy)

    def shrink(table, *options, out="small.json"):
        path = tmp_path / out
        command = "shrink", write(tmp_path, table), "--target", "y", "--out", path, "--json"
        facts = run(*command, *options).json
        return facts, ns.load(path) if path.suffix == ".json" else path, table.drop(seen.pop())

    return shrink


def test_noise_gets_no_advice(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)), columns=list("abcdy"))
    for command in ("rank", "shrink"):
        text = run(command, write(tmp_path, noise), "--target", "y").out
        assert "Nothing was learned" in text
        assert not {"keep", "drop", "advice"} & set(text.replace("no advice", "").lower().split())


def test_max_parameters_is_a_hard_limit(shrink):
    facts, network, _ = shrink(TABLE, "--max-parameters", 9)
    assert facts["network"]["parameters"] == network.n_parameters <= 9


def test_the_printed_performance_is_that_of_the_integers(shrink):
    facts, network, test = shrink(TABLE, "--max-bytes", 900, "--dtype", "int8")
    assert network.dtype == "int8"
    assert network.footprint().flash_bytes <= facts["network"]["bytes"] <= 900
    performance = r2_score(test.y, network.predict(test))
    assert facts["network"]["performance"] == pytest.approx(performance, abs=1e-12)
    assert performance > 0.95
    _, source, _ = shrink(TABLE, "--max-bytes", 900, "--dtype", "int8", out="small.c")
    assert source.read_text() == network.to_c()


def test_a_limit_that_nothing_meets_is_named(tmp_path):
    outcome = run("shrink", write(tmp_path, TABLE), "--target", "y", "--max-bytes", 20)
    assert "20 bytes in float64" in outcome.error


def test_a_scorer_is_measured_on_the_test_rows(shrink):
    table = TABLE.assign(y=(TABLE.y + 3 * TABLE.noise.fillna(0) > 20).astype(int))
    facts, network, test = shrink(table, "--scoring", "roc_auc", "--ignore", "noise")
    auc = roc_auc_score(test.y, network.predict_proba(test)[:, 1])
    assert facts["drop_measure"] == "roc_auc"
    assert facts["network"]["scores"]["roc_auc"] == pytest.approx(auc)
    assert facts["network"]["auc"] == pytest.approx(auc)


def test_the_target_transform_and_extrapolation_reach_the_network(shrink):
    table = TABLE.assign(y=np.exp(TABLE.y / 8))
    options = "--target-transform", "log", "--loss", "absolute_error", "--extrapolate"
    facts, network, test = shrink(table, *options)
    assert network.input_ranges is None
    assert facts["drop_measure"] == "absolute-error ratio"
    assert np.median(np.abs(np.log(network.predict(test) / test.y))) < 0.15


@pytest.mark.parametrize("name", ["teacher.json", "teacher.onnx"])
@pytest.mark.parametrize("named", [True, False])
def test_the_loss_is_measured_against_a_model_in_a_file(shrink, tmp_path, name, named):
    table = TABLE.drop(columns="city").dropna().reset_index(drop=True)
    X = table.drop(columns="y")
    teacher = ns.MLPRegressor((16,), random_state=0).fit(X if named else X.to_numpy(), table.y)
    write_model = teacher.network_.save if "json" in name else teacher.network_.to_onnx
    write_model(tmp_path / name)
    facts, network, test = shrink(table, "--model", tmp_path / name)
    expected = r2_score(test.y, teacher.predict(test[X.columns].to_numpy()))
    assert facts["full_network"]["performance"] == pytest.approx(expected, abs=1e-5)
    assert network.input_names == ("temp", "price")
    assert any("--model" in warning for warning in facts["warnings"])


@pytest.mark.parametrize("split", [[], ["--time-column", "day"], ["--split-by", "site"]])
def test_significance_selects_the_needed_inputs_and_names_those_that_stand_in(tmp_path, split):
    order = np.random.default_rng(1).permutation(len(TABLE))
    extra = {"day": order} if "day" in split else {"site": order % 40} if split else {}
    command = "rank", write(tmp_path, TABLE.assign(twin=TABLE.temp, **extra)), "--target", "y"
    facts = run(*command, *split, "--significance", "--json").json
    assert {entry["name"] for entry in facts["inputs"] if entry["significant"]} == {"price", "city"}
    [alike] = facts["stand_in_groups"]
    assert alike["inputs"] == ["temp", "twin"]
    assert alike["p_value"] < 1e-3
    if not split:
        assert "temp, twin stand in for each other" in run(*command, "--significance").out
