"""The command's flags for teachers, measures and sizes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import netsieve as ns
from cli_support import judged, run, sample, write
from rows import drifting, visits

TABLE = sample(600)


@pytest.fixture
def shrink(tmp_path):
    """Runs the command, and gives its facts, its saved network and its test rows."""

    def shrink(table, *options, out="small.json"):
        path = tmp_path / out
        found = judged("shrink", write(tmp_path, table), "--out", path, *options)
        return (
            found.facts,
            ns.load(path) if path.suffix == ".json" else path,
            table.iloc[found.test],
        )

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
    facts, network, test = shrink(table, "--model", tmp_path / name, "--unseen")
    expected = r2_score(test.y, teacher.predict(test[X.columns].to_numpy()))
    assert facts["full_network"]["performance"] == pytest.approx(expected, abs=1e-5)
    assert network.input_names == ("temp", "price")


@pytest.mark.parametrize("command", ["rank", "shrink"])
def test_a_model_that_may_have_seen_the_file_gets_no_figure(tmp_path, command):
    ns.MLPRegressor((8,), random_state=0).fit(TABLE.drop(columns="y"), TABLE.y).network_.save(
        model := tmp_path / "model.json"
    )
    options = command, write(tmp_path, TABLE), "--target", "y", "--model", model
    facts = run(*options, "--json", "--report", tmp_path / "report.html").json
    assert facts["performance"] is facts["full_network"]["performance"] is None
    assert {size["performance"] for size in facts["sizes"]} == {None}
    assert "--unseen" in facts["warnings"][0]
    assert "not measured" in run(*options).out


def test_a_time_that_integers_cannot_resolve_is_in_the_figure(shrink):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t0": 1.7e9 + rng.uniform(0, 600, 800), "x": rng.normal(size=800)})
    table["y"] = (table.t0 - 1.7e9) / 100 + table.x
    facts, network, test = shrink(table, "--dtype", "int16")
    lost = facts["full_network"]["performance"] - r2_score(test.y, network.predict(test))
    assert 0.02 < lost <= facts["loss_interval"][1] + 1e-9
    assert "in int16" in facts["reasons"]["not_vouched"]


def test_the_size_of_an_rbf_network_is_chosen_on_unseen_groups(tmp_path):
    X, y, subject = visits(0, subjects=30, spread=0.4, rows=600)
    file = write(tmp_path, X.assign(y=y, g=subject))
    facts = run("rbf", file, "--target", "y", "--split-by", "g", "--json").json
    assert facts["split"] == "group"
    assert facts["neurons"] <= 10
    assert facts["network"]["performance"] < 0


def test_subjects_and_times_that_are_no_inputs_still_split_the_rows(tmp_path):
    X, y, subject = visits(0, subjects=30, spread=1.0, rows=300)
    facts = run(
        "rank", write(tmp_path, X.assign(y=y, user_id=subject)), "--target", "y", "--json"
    ).json
    assert facts["holds_for"] == "new values of 'user_id'"
    X, y = drifting(0, 300)
    days = pd.date_range("2024-01-01", periods=300)
    file = write(tmp_path, X.assign(y=y, day=days).sample(frac=1, random_state=0))
    assert run("rank", file, "--target", "y", "--json").json["holds_for"] == "later rows"


@pytest.mark.parametrize("form", ["text", "ns"])
def test_a_duration_is_an_input_in_one_unit(tmp_path, form):
    seconds = np.random.default_rng(0).integers(60, 3000, 300)
    waits = pd.Series(pd.to_timedelta(seconds, unit="s"))
    table = pd.DataFrame({"wait": waits.astype("m8[ns]"), "x": TABLE.temp[:300], "y": seconds / 10})
    table["y"] += table.x
    text = table.assign(wait=[str(wait) for wait in waits.dt.to_pytimedelta()])
    file = write(tmp_path, text if form == "text" else table.to_parquet())
    run("shrink", file, "--target", "y", "--out", model := tmp_path / "model.json")
    for content in (text, table.astype({"wait": "m8[us]"}).to_parquet()):
        rows = run("predict", model, write(tmp_path, content, "new")).rows
        assert r2_score(table.y, np.array(rows[1:], float)) > 0.98


def test_many_postcodes_and_a_sweep_are_used_but_addresses_are_not(tmp_path):
    rng = np.random.default_rng(0)
    codes, sweep = rng.integers(150, size=900), np.arange(20, 920)
    table = pd.DataFrame({"postcode": [f"N{c}" for c in codes], "heat": sweep})
    table["mail"] = [f"p{i}@example.org" for i in rng.integers(100, size=900)]
    table["y"] = rng.normal(size=150)[codes] + sweep / 900 + 0.05 * rng.normal(size=900)
    facts = run("shrink", write(tmp_path, table), "--target", "y", "--json").json
    assert facts["kept"] == ["postcode", "heat"]
    assert facts["left_out"] == {"mail": "e-mail addresses"}
    assert facts["performance"] > 0.85


def test_several_columns_of_0_and_1_are_labels(tmp_path):
    table = TABLE.assign(y=(TABLE.y > 12) * 1, z=TABLE.temp + 5 * TABLE.noise > 3).dropna()
    file, model = write(tmp_path, table), tmp_path / "model.json"
    options = "--out", model, "--report", tmp_path / "report.html", "--json"
    facts = run("shrink", file, "--target", "y,z", *options).json
    assert list(facts["network"]["labels"]) == ["y", "z"]
    header, *rows = run("predict", model, file, "--probabilities").rows
    assert header == ["y", "z", "P(y)", "P(z)"]
    assert (np.array(rows, float)[:, :2] == table[["y", "z"]]).to_numpy().mean() > 0.9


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
