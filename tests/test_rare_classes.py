"""Calibration to the classes' shares, and the threshold that a scorer of decisions chooses."""

import ctypes
import math
import pickle
import re
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score, make_scorer, precision_score

import netsieve as ns
from netsieve._base.types import Data
from netsieve._cli import main
from netsieve._data.targets import Labels
from netsieve._model.model import model_of
from netsieve._network import network_of
from netsieve._report.errors import errors_of
from netsieve._teachers.calibration import shifted, shifts_for
from netsieve._validation.answers import restated

pytestmark = pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
WEIGHTS = np.array([2.0, -1.5, 1.0, 0, 0])


def rare(rows, seed):
    """About 3% are positive. Also the true probabilities."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    truth = expit(X @ WEIGHTS - 6)
    return X, (rng.random(rows) < truth).astype(int), truth


@pytest.fixture(scope="module")
def table():
    return rare(4000, 0)[:2]


@pytest.fixture(scope="module")
def new():
    return rare(60_000, 1)


@pytest.mark.parametrize("kind", ["linear", "trees", "network"])
def test_a_teacher_with_balanced_weights_gives_the_real_share(table, new, kind):
    X, y = table
    options = {"class_weight": "balanced"}
    model = {
        "linear": LogisticRegression(**options),
        "trees": HistGradientBoostingClassifier(max_iter=20, max_depth=3, **options),
        "network": ns.Network([WEIGHTS[:, None]], [[-2.5]], classes=[0, 1]),
    }[kind]
    with pytest.warns(ns.NetsieveWarning, match="calibrated"):
        result = ns.shrink(X, y, model=model, validation_data=rare(1500, 2)[:2], random_state=0)
    assert result.predict_proba(new[0])[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)
    assert result.network.threshold == 0.5


def test_a_calibrated_network_stays_as_it_is(table):
    model = ns.Network([WEIGHTS[:, None]], [[-6.0]], classes=[0, 1])
    result = ns.shrink(*table, model=model, validation_data=rare(1500, 2)[:2], random_state=0)
    assert result.full_network.biases[0] == [-6]


@pytest.mark.parametrize("link", ["softmax", "multilabel"])
def test_shifts_undo_those_of_other_class_shares(link):
    rng, moved = np.random.default_rng(0), np.array([2.0, 0, -1])
    logits, weights = rng.normal(size=(5000, 3)) * 2 - [3, 0, 0], rng.random(5000)
    truth = softmax(logits, 1) if link == "softmax" else expit(logits)
    data, off = Data(logits, truth, weights, link), shifted(truth, moved, link)
    found = shifts_for(off, data, are_labels=True)
    np.testing.assert_allclose(shifted(off, found, link), truth, atol=3e-3)
    assert shifts_for(truth, data, are_labels=False) is None


def cost(y, called):
    return np.mean(20 * (y > called) + (y < called))


@pytest.mark.parametrize(
    ("scoring", "metric", "slack"),
    [
        ("f1", f1_score, 0.03),
        ("balanced_accuracy", balanced_accuracy_score, 0.015),
        (make_scorer(cost, greater_is_better=False), lambda *own: -cost(*own), 0.025),
    ],
)
def test_the_threshold_does_nearly_as_well_as_the_truth_at_its_best(
    table, new, scoring, metric, slack
):
    X, y, truth = new
    result = ns.shrink(*table, scoring=scoring, random_state=0)
    best = max(metric(y, (truth > bar).astype(int)) for bar in np.geomspace(0.01, 0.5, 15))
    assert metric(y, result.predict(X)) > best - slack
    assert result.network.threshold == result.full_network.threshold < 0.45
    assert (result.predict(X) == (result.predict_proba(X)[:, 1] > result.network.threshold)).all()


def test_the_judged_rows_have_no_say_in_the_threshold_and_score_what_is_handed_back(table):
    X, y, _ = rare(1500, 2)
    found = [
        ns.shrink(*table, scoring="f1", dtype="int8", validation_data=(X, own), random_state=0)
        for own in (y, y[::-1])
    ]
    assert found[0].quantized.threshold == found[1].quantized.threshold != 0.5
    assert found[0].performance == pytest.approx(f1_score(y, found[0].predict(X)))


@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_log_loss"])
def test_a_scorer_of_probabilities_leaves_the_threshold(scoring):
    assert ns.shrink(*rare(600, 0)[:2], scoring=scoring, random_state=0).network.threshold == 0.5


def test_only_two_classes_have_a_threshold():
    assert ns.Network([np.eye(3)], [np.zeros(3)]).threshold is None
    assert ns.Network([np.eye(3)], [np.zeros(3)], classes=[0, 1, 2]).threshold is None


def test_pooled_fits_keep_their_own_decisions():
    own, other = (Labels(np.arange(2), "logistic", None, bar) for bar in (0.2, 0.6))
    outputs = np.linspace(0, 1, 21)[:, None]
    for a, b in ((own, other), (other, own)):
        assert (b.decode(restated(outputs, a, b)) == a.decode(outputs)).all()


@pytest.fixture(params=[(1, 0.08), (2, 0.7)], ids=["one logit", "two logits"])
def deciding(request):
    """A network with a threshold, rows, and the labels that follow from its probabilities."""
    (outputs, bar), rng = request.param, np.random.default_rng(0)
    weights = [rng.normal(size=(3, 6)), rng.normal(size=(6, outputs))]
    plain = ns.Network(weights, [np.zeros(6), np.zeros(outputs)], classes=["ok", "fault"])
    model = model_of(plain)
    network = network_of(replace(model, target=replace(model.target, threshold=bar)))
    X = rng.normal(size=(300, 3))
    labels = np.where(plain.predict_proba(X)[:, 1] > bar, "fault", "ok")
    assert 10 < (labels != plain.predict(X)).sum() < 290
    return network, X, labels


def test_saved_and_imported_networks_keep_the_threshold(deciding, tmp_path):
    network, X, labels = deciding
    network.save(tmp_path / "a.json")
    copies = [network, ns.load(tmp_path / "a.json"), pickle.loads(pickle.dumps(network))]
    copies += [ns.as_network(network.to_onnx()), ns.as_network(network.to_sklearn())]
    copies += [ns.as_network(network.to_torch(), classes=network.classes)]
    for own in copies:
        assert (own.predict(X) == labels).all()
        assert own.predict(X[:1]) == labels[:1]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_onnx_sklearn_and_the_formula_use_the_threshold(deciding, dtype):
    import onnxruntime

    network, X, labels = deciding
    session = onnxruntime.InferenceSession(network.to_onnx(dtype=dtype).SerializeToString())
    assert (session.run(["label"], {"X": X.astype(np.float32)})[0] == labels).all()
    assert (network.to_sklearn().predict(X) == labels).all()
    code = compile(network.formula(), "formula", "exec")
    for row, label in zip(X.tolist(), labels, strict=True):
        exec(code, names := vars(math) | dict(zip(network.input_names, row, strict=True)))
        assert names["y"] == label


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "int8"])
def test_c_uses_the_threshold(deciding, dtype, tmp_path):
    network, X, labels = deciding
    if dtype.startswith("int"):
        network = network.quantize(X, dtype)
        assert (network.predict(X) == labels).mean() > 0.98
    source = network.to_c(**({} if dtype.startswith("int") else {"dtype": dtype}))
    real = ctypes.c_double if dtype == "float64" else ctypes.c_float
    (tmp_path / "a.c").write_text(source)
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "a.c", "-o", "a.so", "-lm"], cwd=tmp_path, check=True)
    predict = ctypes.CDLL(str(tmp_path / "a.so")).netsieve_predict
    chosen = [predict((real * 3)(*row), (real * 2)()) for row in X]
    assert (network.classes[chosen] == network.predict(X)).all()


def test_the_command_predicts_by_the_threshold(deciding, tmp_path):
    network, X, labels = deciding
    network.save(tmp_path / "a.json")
    pd.DataFrame(X, columns=network.input_names).to_csv(tmp_path / "a.csv", index=False)
    files = [str(tmp_path / name) for name in ("a.json", "a.csv", "b.csv")]
    assert main(["predict", *files[:2], "--out", files[2]]) == 0
    assert (pd.read_csv(files[2])["prediction"] == labels).all()


def test_a_file_with_an_impossible_threshold_is_refused(deciding, tmp_path):
    deciding[0].save(path := tmp_path / "a.json")
    path.write_text(re.sub(r'"threshold": ?[\d.]+', '"threshold": 1.5', path.read_text()))
    with pytest.raises(ValueError, match="threshold"):
        ns.load(path)


@pytest.mark.parametrize("rare_class", [0, 1])
def test_the_reports_curves_count_every_row(new, rare_class):
    _, y, truth = new
    target, weights = Labels(np.arange(2), "logistic", None, 0.3 if rare_class else 0.7), 1.0 + y
    given = (y, truth) if rare_class else (1 - y, 1 - truth)
    found = errors_of(target, given[0], given[1][:, None], weights, np.arange(len(y))).decisions
    recall, precision = (
        (truth > 0.3)[y == 1].mean(),
        precision_score(y, truth > 0.3, sample_weight=weights),
    )
    assert found.name == str(rare_class)
    assert found.chosen == pytest.approx((recall, precision))
    assert np.interp(-recall, -found.curve[0], found.curve[1]) == pytest.approx(precision, abs=0.01)
    claimed, actual, rows = found.calibration
    assert rows.sum() == pytest.approx(len(y))
    # The weights double the odds.
    np.testing.assert_allclose(actual[1:], 2 * claimed[1:] / (1 + claimed[1:]), atol=0.08)
