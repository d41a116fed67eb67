"""The study's report."""

import base64
import pickle
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import netsieve as ns
from netsieve._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=["dose", "age", "idle", HOSTILE])
    X["twin"] = X["age"] + 0.01 * rng.normal(size=600)
    X["site"] = rng.choice(["north", "south"], 600)
    y = (
        2 * X["dose"]
        + X["age"]
        + X[HOSTILE] ** 2
        + (X["site"] == "north")
        + rng.normal(0, 0.5, 600)
    )
    return X, y.rename("response")


@pytest.fixture(scope="module")
def tests(frame):
    return ns.significance(*frame, random_state=0)


def rows_of(html):
    rows = (re.findall(r"<t[dh][^>]*>(.*?)</t", row) for row in re.findall("<tr>(.*?)</tr>", html))
    return [list(map(unescape, row)) for row in rows]


def drawn(html):
    return "".join(base64.b64decode(own).decode() for own in re.findall('base64,([^"]+)', html))


def assert_is_the_study(html, names):
    assert "<script" not in html + drawn(html)
    assert ["age", "twin", "100%"] in rows_of(html)
    assert "age, twin each fail alone" in html
    assert "600 rows were tested. On each of 5 folds" in html
    effects = drawn(html[html.index("The shape of each effect") :])
    assert all(name in unescape(effects) for name in names)


def test_the_page_gives_each_inputs_figures(tests, tmp_path):
    tests.report(path := tmp_path / "study.html")
    html = path.read_text("utf-8")
    assert_is_the_study(html, tests.names)
    for name, score, (low, high), p in zip(
        tests.names, tests.scores, tests.intervals, tests.p_values, strict=True
    ):
        row = next(row for row in rows_of(html) if row[0] == name)
        assert float(row[1]) == pytest.approx(score, abs=5e-4)
        assert (row[4] == "yes") == (name in ("dose", "site", HOSTILE))
        if np.isfinite(high):
            assert row[2] == f"{low:z.3f} to {high:z.3f}"
            assert float(row[3].lstrip("< ")) == pytest.approx(p, rel=0.05, abs=1e-299)


def test_the_effects_are_the_true_ones(tests):
    curves = {curve.name: curve for curve in tests._study.curves}
    assert np.polyfit(curves["dose"].values, curves["dose"].effects[:, 0], 1)[0] == pytest.approx(
        2, abs=0.2
    )
    assert np.ptp(curves["site"].effects) == pytest.approx(1, abs=0.35)
    assert curves["idle"].spread < 0.1


def test_a_pickle_writes_the_same_page_and_an_old_one_what_it_has(tests, tmp_path):
    pages = []
    for own in (tests, pickle.loads(pickle.dumps(tests)), replace(tests, _study=None)):
        own.report(path := tmp_path / "study.html")
        pages.append(path.read_text("utf-8"))
    assert pages[0] == pages[1]
    assert b"_page" not in pickle.dumps(tests)
    assert rows_of(pages[2]) == rows_of(pages[0])[: 1 + len(tests.names)]


def test_a_users_classifier_is_named_and_drawn(frame, tmp_path):
    X, y = frame
    found = ns.significance(X, y > 2, model=LogisticRegression(), random_state=0)
    found.report(path := tmp_path / "study.html")
    assert "one LogisticRegression was fitted" in (html := path.read_text("utf-8"))
    assert "P(True)" in drawn(html)


def test_shrinks_report_takes_the_tests_of_the_same_inputs(frame, tests, tmp_path):
    result, path = ns.shrink(*frame, random_state=0), tmp_path / "study.html"
    with pytest.raises(ValueError, match="only one side has 'dose'"):
        result.report(path, significance=replace(tests, names=("x", *tests.names[1:])))
    with pytest.raises(TypeError, match="significance"):
        result.report(path, significance=True)
    assert not path.exists()
    result.report(path, significance=tests)
    assert_is_the_study(html := path.read_text("utf-8"), tests.names)
    assert "p-value" in next(row for row in rows_of(html) if row[0] == "#")


@pytest.mark.parametrize("command", ["rank", "shrink"])
def test_the_commands_write_it(frame, tmp_path, command):
    X, y = frame
    X.assign(response=y).to_csv(file := tmp_path / "a.csv", index=False)
    options = ["--target", "response", "--significance", "--report", str(tmp_path / "a.html")]
    assert main([command, str(file), *options]) == 0
    assert_is_the_study((tmp_path / "a.html").read_text("utf-8"), X.columns)
