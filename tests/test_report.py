"""The report's figures are right, and none contradicts its advice unexplained."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import netsieve as ns
from netsieve._report import tables, verdict
from netsieve._report.errors import Predictions, classification_errors, regression_errors


def titles(page):
    return re.findall("<h2>(.*)</h2>", page)


def report_of(X, y, folder):
    result = ns.shrink(X, y, random_state=0)
    result.report(folder / "report.html")
    return result, (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("count", [2, 4])
def test_class_figures_match_scikit_learns(count):
    rng, classes = np.random.default_rng(count), np.array(list("dcba")[:count])
    shares = rng.dirichlet(np.ones(count), 300)
    codes = (shares + rng.random(shares.shape) / 2).argmax(axis=1)
    actual, predicted = classes[codes], classes[shares.argmax(axis=1)]
    found = classification_errors(Predictions(np.arange(300), actual, predicted, shares), classes)
    auc = metrics.roc_auc_score(codes, shares[:, 1] if count == 2 else shares, multi_class="ovr")
    recall = metrics.recall_score(actual, predicted, labels=classes, average=None)
    assert found["auc"] == pytest.approx(auc)
    assert found["recall"] == pytest.approx(recall)
    assert found["accuracy"] == np.mean(actual == predicted)
    assert found["base_rate"] == np.bincount(codes).max() / 300
    assert (
        found["confusion"] == metrics.confusion_matrix(actual, predicted, labels=classes).tolist()
    )


def test_the_worst_errors_count_each_target_by_its_spread():
    actual = np.random.default_rng(0).normal(size=(50, 2)) * [1, 1000]
    predicted = actual + np.array([0, 100])
    predicted[7, 0] += 3
    found = regression_errors(Predictions(np.arange(50) + 2, actual, predicted), ["a", "b"])
    assert (found["worst_errors"][0]["row"], found["worst_errors"][0]["target"]) == (9, "a")
    assert found["mean_absolute_error"] == pytest.approx({"a": 0.06, "b": 100})


@pytest.mark.parametrize("seed", range(20))
def test_advice_against_the_relevance_always_gives_a_reason(seed):
    rng = np.random.default_rng(seed)
    inputs = [
        {"name": f"x{i}", "relevance": rng.normal(0.02, 0.04), "stderr": rng.uniform(0, 0.02)}
        | {"kept": i < 3, "mandatory": False, "frequency": 1.0, "stand_ins": ["x0"]}
        | {"stand_in_r2": rng.uniform(0, 0.6)}
        for i in range(6)
    ]
    sizes = [{"size": 1, "inputs": ["x0"], "performance": 0.5, "cost": None}]
    facts = {"inputs": inputs, "sizes": sizes, "learned": True, "max_drop": 0.01, "reasons": {}}
    advice = [row[-1] for row in tables.ranking_table(facts)[1:]]
    scores = np.array([entry["relevance"] for entry in inputs])
    for score, text in zip(scores, advice, strict=True):
        assert text != "keep" or score >= max(0, scores[3:].max())
        assert text != "drop" or score <= min(0.01, scores[:3].min())


def test_a_loss_outside_its_interval_is_explained():
    sizes = [{"size": 1, "performance": 0.8, "cost": None}]
    facts = {"learned": True, "sizes": sizes, "kept": ["a"], "reasons": {}, "test_rows": 50}
    facts |= {"loss_interval": [0, 0.01], "max_drop": 0.01, "measure": "R²", "drop_measure": "R²"}
    inside, outside = (
        " ".join(verdict.details(facts | {"full_network": {"performance": full}}))
        for full in (0.805, 0.85)
    )
    assert "outside" not in inside
    assert "0.050 seen here lies outside" in outside


def test_a_regressions_page_leads_with_the_verdict_and_ends_with_the_wiring(tmp_path):
    X, y = ns.datasets.friedman(1200, random_state=0)
    result, page = report_of(X, y, tmp_path)
    assert titles(page)[0] == "Predicted against actual"
    assert titles(page)[-2:] == ["The shape of each effect", "The network before and after"]
    top = page[: page.index("<h2>")]
    assert f"Keep {len(result.names)} of the 10 inputs" in top
    assert "between {:z.3f} and {:z.3f}".format(*result.loss_interval) in top
    row, predicted = re.search(r"<tr><td>(\d+)</td>.*<td>(.*)</td></tr>", page).groups()
    assert float(predicted) == pytest.approx(result.predict(X[[int(row)]])[0], rel=1e-3)


def test_an_imbalanced_tables_verdict_says_how_much_of_the_rare_class_is_found(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2500, 3)), columns=["<b>", "idle", "other"])
    y = np.where(X["<b>"] + rng.normal(size=len(X)) > 2, "<i>ill", "well")
    _, page = report_of(X, y, tmp_path)
    assert re.search(r"finds [\d.]+% of the rows of class &lt;i&gt;ill", page[: page.index("<h2>")])
    assert "base rate" in page
    assert "<b>" not in page
    assert "<i>" not in page


def test_a_page_about_noise_advises_nothing(tmp_path):
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="nothing was learned"):
        _, page = report_of(rng.normal(size=(150, 4)), rng.normal(size=150), tmp_path)
    assert "<strong>Nothing was learned" in page
    assert titles(page) == ["Predicted against actual", "The worst errors"]
