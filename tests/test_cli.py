"""The commands, from a file to their output."""

import base64
import os
import re
import subprocess
import sys
from contextlib import suppress
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import netsieve as ns
from cli_support import judged, run, sample, write
from netsieve import _cli
from netsieve._report import tables

TABLE = sample()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return write(tmp_path_factory.mktemp("cli"), TABLE)


@pytest.fixture(scope="module")
def model(file):
    path = file.with_name("model.json")
    assert run("shrink", file, "--target", "y", "--out", path).status == 0
    return path


def fitted(folder, content, *options, target="y"):
    path = folder / "fitted.json"
    facts = run(
        "shrink", write(folder, content), "--target", target, "--out", path, "--json", *options
    ).json
    return path, facts


def numbers(outcome):
    return np.array(outcome.rows[1:], float).squeeze()


def test_rank_orders_the_inputs_alike_on_every_run(file):
    first = run("rank", file, "--target", "y", "--json")
    facts = first.json
    assert facts["rows"] == len(TABLE)
    assert [entry["name"] for entry in facts["inputs"]] == ["temp", "price", "city", "noise"]
    assert np.all(np.diff([entry["relevance"] for entry in facts["inputs"]]) < 0)
    assert facts["kept"] == ["temp", "price", "city"]
    assert run("rank", file, "--target", "y", "--json", "--threads", 1).out == first.out
    assert run("rank", file, "--target", "y", "--json", "--seed", 1).json["sizes"] != facts["sizes"]
    text = run("rank", file, "--target", "y", "--quiet")
    assert "Keep 3 of the 4 inputs: temp, price, city." in text.out
    assert f"{facts['sizes'][0]['performance']:.3f}" in text.out
    assert text.err == ""


def test_accents_and_the_way_of_saving_leave_the_ranking_alone(file, tmp_path):
    other = TABLE.rename(columns={"temp": "température"})
    text = "\ufeffTitle\r\n\r\n" + other.to_csv(index=False, sep=";", na_rep="n/a")
    paths = file, write(tmp_path, text)
    plain, saved = (run("rank", path, "--target", "y", "--json").json["inputs"] for path in paths)
    assert saved[0]["name"] == "température"
    assert [entry["relevance"] for entry in saved] == [entry["relevance"] for entry in plain]


def test_duplicates_do_not_both_go_to_the_end(tmp_path):
    table = TABLE.assign(twin=TABLE.temp)
    inputs = run("rank", write(tmp_path, table), "--target", "y", "--json").json["inputs"]
    assert inputs[0]["name"] in ("temp", "twin")
    [dropped] = [e for e in inputs[1:] if e["name"] in ("temp", "twin")]
    assert dropped["stand_ins"] == [inputs[0]["name"]]


def test_a_subset_that_is_not_the_top_of_the_ranking_is_spelled_out(file):
    facts = run("rank", file, "--target", "y", "--json").json
    assert not any("*" in line for line in tables.ranking_key(facts))
    facts["sizes"][1]["inputs"] = ["temp", "city"]
    assert "* Row 2: with city in place of price." in tables.ranking_key(facts)
    assert ["*" in row[3] for row in tables.ranking_table(facts)[1:]] == [0, 1, 0, 0]


@pytest.mark.parametrize(
    "split", [[], ["--time-ordered"], ["--time-column", "day"], ["--split-by", "site"]]
)
def test_the_printed_performance_comes_from_unseen_rows(tmp_path, split):
    order = np.random.default_rng(1).permutation(len(TABLE))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(order // 2, "D")
    table = TABLE.assign(day=days, site=[f"s{i % 10}" for i in order])
    path = tmp_path / "model.json"
    facts, _, *sides = judged("shrink", write(tmp_path, table), "--out", path, *split)
    training, test = (table.iloc[rows] for rows in sides)
    residuals = ns.load(path).predict(test) - test.y
    assert facts["test_rows"] == len(test) == 300 - len(training) == 60
    assert not set(training.index) & set(test.index)
    assert facts["network"]["performance"] == pytest.approx(
        1 - np.mean(residuals**2) / np.var(test.y)
    )
    assert facts["network"]["mean_absolute_error"]["y"] == pytest.approx(residuals.abs().mean())
    low, high = facts["loss_interval"]
    assert low - 1e-9 <= facts["full_network"]["performance"] - facts["performance"] <= high + 1e-9
    if "site" in split:
        assert not set(training.site) & set(test.site)
    elif split:
        before, after = (part.day if "day" in split else part.index for part in (training, test))
        assert before.max() < after.min()


def test_a_doubtful_date_needs_its_format(tmp_path):
    days = pd.date_range("2024-01-01", periods=len(TABLE)).strftime("%d/%m/%Y")
    command = (
        "rank",
        write(tmp_path, TABLE.assign(day=days)),
        "--target",
        "y",
        "--time-column",
        "day",
    )
    assert "--date-format" in run(*command).error
    assert run(*command, "--date-format", "%d/%m/%Y", "--json").json["split"] == "time"


def test_options_steer_the_choice(file):
    def kept(*options):
        return set(run("rank", file, "--target", "y", "--json", *options).json["kept"])

    assert kept("--keep", "noise", "--ignore", "city") == {"temp", "price", "noise"}
    assert kept("--group", "pair=temp,noise") == {"pair", "price", "city"}
    assert kept("--cost", "temp=10", "--budget", 2) == {"price", "city"}
    assert kept("--max-drop", 0.9) == {"temp"}


def test_several_targets(tmp_path):
    table = TABLE.assign(z=TABLE.temp.abs())
    path, facts = fitted(tmp_path, table, target="y,z")
    outcome = run("predict", path, tmp_path / "table.csv")
    assert outcome.rows[0] == facts["targets"] == ["y", "z"]
    np.testing.assert_array_equal(numbers(outcome), ns.load(path).predict(table))


@pytest.mark.parametrize(
    "labels", [("low", "None"), ("0", "1"), ("False", "True"), ("007", "7.50")]
)
def test_labels_come_back_as_they_were_written(tmp_path, labels):
    table = TABLE.assign(y=np.where(TABLE.y > 12, *labels))
    path, facts = fitted(tmp_path, table, *["--task", "classification"] * ("007" in labels))
    header, *rows = run("predict", path, tmp_path / "table.csv", "--probabilities").rows
    assert facts["network"]["accuracy"] > 0.85
    assert header == ["y", *(f"P({label})" for label in sorted(labels))]
    assert np.mean([row[0] for row in rows] == table.y) > 0.9
    assert all(float(row[header.index(f"P({row[0]})")]) >= 0.5 for row in rows)


@pytest.mark.parametrize("classify", [False, True])
def test_rbf(tmp_path, classify):
    table = TABLE.assign(y=np.where(TABLE.y > 12, "a", "b")) if classify else TABLE
    file, path, page = write(tmp_path, table), tmp_path / "rbf.json", tmp_path / "rbf.html"
    options = "--out", path, "--report", page, "--neurons", 12, "--json"
    facts = run("rbf", file, "--target", "y", *options).json
    network = ns.load(path)
    assert network.hidden_layer_sizes == (12,)
    assert facts["network"]["performance"] > (0.5 if classify else 0.9)
    assert "Use 12 neurons" in page.read_text("utf-8")
    assert run("predict", path, file).rows[1:] == [[str(v)] for v in network.predict(table)]


def test_predict_matches_columns_by_name_however_the_file_is_saved(model, tmp_path):
    expected = ns.load(model).predict(TABLE)
    other = TABLE[["city", "price", "temp"]].rename(columns=str.upper)
    path = write(tmp_path, "Title\n" + other.to_csv(index=False, sep=";", decimal=","))
    assert "--decimal" in run("predict", model, path).error
    np.testing.assert_array_equal(numbers(run("predict", model, path, "--decimal", ",")), expected)
    one = run("predict", model, write(tmp_path, TABLE.head(1)))
    assert numbers(one) == pytest.approx(expected[0])
    assert "'price'" in run("predict", model, write(tmp_path, TABLE.drop(columns="price"))).error


@pytest.mark.parametrize("codes", [("1", "2", "3"), ("01", "02", "x"), ("1.1", "1.10", "NA")])
def test_predict_reads_categories_that_look_like_numbers(tmp_path, codes):
    table = TABLE.assign(
        city=TABLE.city.map(dict(zip(sorted(set(TABLE.city)), codes, strict=True)))
    )
    path, _ = fitted(tmp_path, table, "--categorical", "city")
    whole = numbers(run("predict", path, tmp_path / "table.csv"))
    assert np.std(whole - table.y) < 1.5
    for code in codes:
        chosen = table.city == code
        other = {"1": "1.0", "01": "1", "NA": ""}.get(code, code)
        part = run("predict", path, write(tmp_path, table[chosen].assign(city=other)))
        np.testing.assert_allclose(numbers(part), whole[chosen])
        assert "warning" not in part.err
    assert "not learned" in run("predict", path, write(tmp_path, table.assign(city="new"))).err


def test_predict_without_a_header_allows_for_a_missing_target(tmp_path):
    table = TABLE[["y", "noise", "temp", "price", "city"]]

    def predict(part):
        return run("predict", path, write(tmp_path, part.to_csv(index=False, header=False)))

    path, _ = fitted(tmp_path, table.to_csv(index=False, header=False), target="1")
    whole = numbers(predict(table))
    assert np.std(whole - table.y) < 1.5
    np.testing.assert_array_equal(numbers(predict(table.drop(columns="y"))), whole)
    assert "5 columns" in predict(table.iloc[:, 2:]).error


def test_predict_warns_of_values_that_training_never_saw(model, tmp_path):
    outcome = run("predict", model, write(tmp_path, "temp,price,city\n1,,Köln\n9e3,700,Rome\n"))
    assert len(outcome.rows) == 3
    for words in ("no value in row 2", "usual values in row 3", "'Rome'"):
        assert words in outcome.err


def test_predict_keeps_a_last_row_whose_category_is_average(model, tmp_path):
    text = "grade,temp,price,city\ngood,1,600,Köln\naverage,2,700,Köln\n"
    rows = run("predict", model, write(tmp_path, text), "--include", "grade").rows
    assert [row[0] for row in rows] == ["grade", "good", "average"]


def test_predict_takes_a_network_with_unnamed_inputs(tmp_path):
    ns.Network([[[2.0], [1.0]]], [[0.5]]).save(path := tmp_path / "plain.json")
    assert numbers(run("predict", path, write(tmp_path, "1,2\n3,4\n"))).tolist() == [4.5, 10.5]
    assert "in their order" in run("predict", path, write(tmp_path, "b,a\n1,2\n")).err
    assert "just those 2" in run("predict", path, write(tmp_path, "1,2,3\n")).error


def test_export(tmp_path):
    path, _ = fitted(tmp_path, TABLE, "--ignore", "city,noise")
    network = ns.load(path)
    assert run("export", path, "--out", tmp_path / "m.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    [wanted] = session.get_inputs()
    X = TABLE[["temp", "price"]].to_numpy(np.float64 if "double" in wanted.type else np.float32)
    found = session.run(None, {wanted.name: X})[0].ravel()
    np.testing.assert_allclose(found, network.predict(TABLE), atol=1e-3)
    assert run("export", path, "--out", tmp_path / "m.c", "--name", "pump").status == 0
    assert (tmp_path / "m.c").read_text() == network.to_c(name="pump")
    assert run("export", path, "--format", "c").out == network.to_c()
    assert ".onnx" in run("export", path, "--out", tmp_path / "m.txt").error


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_the_report_the_csv_and_the_c_file(tmp_path):
    names = ["<script>", "$x^$ 温度", "a*/b", "@{{ 7 * 7 }}", "=1+1"]
    table = TABLE.assign(y=np.where(TABLE.y > 12, "=2+2", "-1")).set_axis(names, axis=1)
    report, options = tmp_path / "report.html", ["--task", "classification", "--keep", "a*/b"]
    path, _ = fitted(tmp_path, table, "--report", report, *options, target="=1+1")
    page = Page(report.read_text("utf-8"))
    assert "script" not in page.tags
    assert set(names[:4]) <= set(page.texts)
    pictures = [link.removeprefix("data:image/svg+xml;base64,") for link in page.links]
    drawn = [ElementTree.fromstring(base64.b64decode(p, validate=True)) for p in pictures]
    assert len(drawn) == 5
    assert set(names[:4]) <= set(drawn[-1].itertext())

    header, *rows = run("predict", path, tmp_path / "table.csv", "--include", names[3]).rows
    assert header == [f"'{names[3]}", "'=1+1"]
    assert {row[1] for row in rows} == {"'=2+2", "-1"}
    code = run("export", path, "--format", "c").out
    assert "a*/b" not in code
    assert '"a\\052/b"' in code


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--target", "prize"], "did you mean 'price'?"),
        (["--target", "9"], "has 5 column"),
        (["--target", "y", "--ignore", "tmep"], "did you mean 'temp'?"),
        (["--target", "y", "--keep", "y"], "no input"),
        (["--target", "y", "--keep", "temp", "--ignore", "temp"], "ignored"),
        (["--target", "y,city"], "several targets"),
        (["--target", "city", "--task", "regression"], "should hold numbers"),
        (["--target", "y", "--task", "classification"], "too many for classes"),
        (["--target", "y", "--cost", "temp=-1"], "--cost"),
        (["--target", "y", "--group", "temp"], "--group"),
        (["--target", "y", "--budget", "0.5"], "budget"),
        (["--target", "y", "--max-drop", "nan"], "--max-drop"),
        (["--target", "y", "--test-size", "0.999"], "--test-size"),
        (["--target", "y", "--encoding", "hex"], "--encoding"),
        (["--target", "y", "--time-ordered", "--split-by", "city"], "only one"),
        ([], "--target"),
    ],
)
def test_a_bad_option_gets_one_line(file, options, words):
    assert words in run("shrink", file, *options).error


def test_outputs_are_checked_before_the_file_is_read(model, tmp_path):
    file, link, out = write(tmp_path, ""), tmp_path / "link", tmp_path / "out"
    os.link(file, link)
    for options, words in [
        (["--out", file], "overwrite"),
        (["--report", link], "overwrite"),
        (["--out", tmp_path], "folder"),
        (["--out", tmp_path / "nowhere" / "m.json"], "does not exist"),
        (["--out", out, "--report", out], "same file"),
    ]:
        assert words in run("shrink", file, "--target", "y", *options).error
    assert "overwrite" in run("predict", model, file, "--out", model).error
    assert "overwrite" in run("export", model, "--format", "c", "--out", model).error
    assert "not a netsieve" in run("predict", file, file).error


def test_without_the_extra_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setattr(_cli, "find_spec", lambda name: name != "duckdb")
    assert "netsieve[cli]" in run("--help").error


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_standard_input_and_progress_on_a_terminal(file):
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "netsieve", "rank", "-", "--target", "y"]
    with (
        file.open("rb") as table,
        subprocess.Popen(command, stdin=table, stdout=subprocess.PIPE, stderr=terminal) as process,
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        printed = process.stdout.read()
    os.close(screen)
    plain = run("rank", file, "--target", "y")
    assert printed.decode() == plain.out
    assert re.search(rb"\d+%\|", shown)
    assert "%|" not in plain.err
