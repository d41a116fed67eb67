"""The report's figures are right, and none contradicts its advice unexplained."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeRegressor

import netsieve as ns
from netsieve._data.targets import Labels, Values
from netsieve._report import tables
from netsieve._report.errors import errors_of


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
    target, w = Labels(classes, "logistic" if count == 2 else "softmax"), rng.random(300)
    found = errors_of(target, actual, shares[:, -target.width :], w, np.arange(300)).figures
    ranked = shares[:, 1] if count == 2 else shares
    auc = metrics.roc_auc_score(codes, ranked, multi_class="ovr", sample_weight=w)
    recall = metrics.recall_score(actual, predicted, labels=classes, average=None, sample_weight=w)
    assert found["auc"] == pytest.approx(auc)
    assert found["recall"] == pytest.approx(recall)
    assert found["accuracy"] == pytest.approx(np.average(actual == predicted, weights=w))
    assert found["base_rate"] == pytest.approx(np.bincount(codes, w).max() / w.sum())
    assert (
        found["confusion"] == metrics.confusion_matrix(actual, predicted, labels=classes).tolist()
    )


def test_the_worst_errors_count_each_target_by_its_spread():
    actual = np.random.default_rng(0).normal(size=(50, 2)) * [1, 1000]
    predicted = actual + np.array([0, 100])
    predicted[7, 0] += 3
    target = Values(np.zeros(2), np.ones(2))
    found, densities, _ = errors_of(target, actual, predicted, None, np.arange(50) + 2)
    assert found["worst_errors"][0] == {"row": 9, "target": 0, "error": 3}
    assert found["mean_absolute_error"] == pytest.approx([0.06, 100])
    assert [density.counts.sum() for density in densities] == [50, 50]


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


def test_the_recall_counts_every_validation_row(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4200, 2))
    y = X[:, 0] + 0.4 * rng.normal(size=len(X)) > 1.75
    result = ns.shrink(X[:600], y[:600], validation_data=(X[600:], y[600:]), random_state=0)
    result.report(tmp_path / "report.html")
    recall = metrics.recall_score(y[600:], result.predict(X[600:]))
    assert f"finds {recall:.1%} of the rows" in (tmp_path / "report.html").read_text("utf-8")


def test_a_teacher_and_its_surrogate_each_have_their_own_score(tmp_path):
    X, y = ns.datasets.friedman(700, random_state=0)
    tree, held = DecisionTreeRegressor(random_state=0).fit(X[:400], y[:400]), (X[400:], y[400:])
    result = ns.shrink(X[:400], y[:400], model=tree, validation_data=held, random_state=0)
    scores = {
        "DecisionTreeRegressor": tree.score(*held),
        "surrogate": result.full_network.performance(*held),
        "small": metrics.r2_score(held[1], result.predict(held[0])),
    }
    lines = repr(result).splitlines()
    assert lines[1].endswith("R²")
    printed = {line.split()[0]: float(line.split()[-1]) for line in lines[2:5]}
    assert printed == pytest.approx(scores, abs=1e-3)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    row = re.search(r"performance \(R²\)(.*)", page).group(1)
    assert re.findall(r"\d\.\d+", row) == [f"{score:.3f}" for score in scores.values()]


def test_a_pickle_holds_no_value_of_any_row_and_gives_the_same_report(tmp_path):
    X, y = ns.datasets.friedman(300, random_state=0)
    model = ns.ShrinkRegressor(extrapolate=True, random_state=0).fit(X, y)
    saved = pickle.dumps(model)
    assert not [value for value in (*X.ravel(), *y) if value.tobytes() in saved]
    model.result_.report(tmp_path / "before.html")
    pickle.loads(saved).result_.report(tmp_path / "after.html")
    assert (tmp_path / "before.html").read_bytes() == (tmp_path / "after.html").read_bytes()


def test_a_regressions_page_leads_with_the_verdict_and_ends_with_the_wiring(tmp_path):
    X, y = ns.datasets.friedman(1200, random_state=0)
    result, page = report_of(X, y, tmp_path)
    assert titles(page)[0] == "Predicted against actual"
    assert titles(page)[-2:] == ["The shape of each effect", "The network before and after"]
    top = page[: page.index("<h2>")]
    assert f"Keep {len(result.names)} of the 10 inputs" in top
    assert "between {:z.3f} and {:z.3f}".format(*result.loss_interval) in top
    row, error = re.search(r"<tr><td>(\d+)</td>.*<td>(.*)</td></tr>", page).groups()
    assert float(error) == pytest.approx(result.predict(X)[int(row)] - y[int(row)], abs=y.std() / 4)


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
