"""Nothing that is saved, pickled or exported holds a user's row."""

import pickle
import re
import struct

import numpy as np
import pandas as pd
import pytest

import netsieve as ns

pytestmark = pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(50, 10, (240, 3)), columns=list("abc"))
Y = (np.sin(X.a / 10) + X.b / 10 + 0.1 * RNG.normal(size=240)).rename("y")
TABLE = X.assign(mail=[f"person{i % 60}@example.org" for i in range(240)])
ESTIMATORS = [
    *(ns.MLPRegressor(4), ns.RBFRegressor(), ns.RBFRegressor(refine=False), ns.SAOCIFRegressor(5)),
    *(ns.RBFClassifier(), ns.ShrinkRegressor(), ns.ShrinkClassifier(), ns.InputSelector()),
]


def outputs_of(fitted, folder):
    yield pickle.dumps(fitted)
    if hasattr(fitted, "result_"):
        fitted.result_.report(folder / "report.html")
        yield (folder / "report.html").read_bytes()
    if network := getattr(fitted, "network_", None):
        network.save(folder / "model.json")
        yield (folder / "model.json").read_bytes()
        yield from (network.to_c(self_test=True).encode(), network.formula().encode())
        yield network.to_onnx().SerializeToString()
        if not isinstance(network, ns.RBFNetwork):
            yield from map(pickle.dumps, (network.to_sklearn(), network.to_torch()))
            yield network.quantize(TABLE, "int16").to_c(self_test=True).encode()


def numbers_in(content):
    """Every double at any offset, and every decimal."""
    raw = [np.frombuffer(content[at:][: (len(content) - at) // 8 * 8]) for at in range(8)]
    raw += [own.byteswap() for own in raw]
    return np.r_[*raw, np.array(re.findall(rb"-?\d+\.\d+(?:e[-+]?\d+)?", content), float)]


def rows_in(content, scales):
    """The rows of which two values appear, raw or as a network scales them."""
    found = numbers_in(content)
    with np.errstate(all="ignore"):
        found = np.sort(found[np.abs(found) < 1e3])
    raw = np.c_[X, Y]
    standard = (raw - raw.mean(axis=0)) / raw.std(axis=0)
    counts = 0
    for values in (raw, standard, standard[:, :3] * scales):
        after = np.searchsorted(found, values - 1e-11).clip(max=len(found) - 1)
        counts = np.maximum(counts, (np.abs(found[after] - values) <= 1e-11).sum(axis=1))
    return np.count_nonzero(counts >= 2)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_no_output_holds_a_row_or_an_address(estimator, tmp_path):
    y = Y.median() < Y if "Classifier" in type(estimator).__name__ else Y
    fitted = estimator.set_params(random_state=0).fit(TABLE, y)
    scales = np.sqrt(getattr(fitted, "gamma_", 1.0))
    for content in outputs_of(fitted, tmp_path):
        assert b"example.org" not in content
        assert rows_in(content, scales) == 0


def test_no_result_holds_a_row():
    model = ns.MLPRegressor(4, random_state=0).fit(X, Y)
    results = (
        ns.input_relevance(model, X, Y),
        ns.backward_elimination(model, X, Y),
        ns.significance(X, Y),
    )
    assert [rows_in(pickle.dumps(result), 1.0) for result in results] == [0, 0, 0]


def test_the_search_finds_the_rows_where_they_were_asked_for():
    fitted = ns.RBFRegressor(5, candidates="rows", refine=False, random_state=0).fit(X, Y)
    assert rows_in(fitted.network_.to_c().encode(), np.sqrt(fitted.gamma_)) == 5
    assert rows_in(struct.pack("4d", *X.iloc[0], 1.0), 1.0) == 1


@pytest.mark.parametrize("gamma", [30.0, 3000.0])
def test_narrow_blends_still_reach_a_row(gamma):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 4)), rng.normal(size=40)
    model = ns.RBFRegressor(n_neurons=5, gamma=gamma, random_state=0).fit(X, y)
    squares = (np.square(model.centers_[:, None] - X) * model.gamma_).sum(axis=2).min(axis=1)
    assert (squares > 0.1).all()
    assert (squares < 2.01).all()
    assert np.abs(model.predict(model.centers_)).max() < 30


def test_blends_of_few_noisy_rows_with_categories_predict_sanely():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = np.c_[
            np.eye(3)[rng.integers(3, size=540)],
            rng.normal(size=(540, 1)) + 0.2 * rng.normal(size=(540, 6)),
        ]
        y = X[:, 3] + 1.5 * rng.normal(size=540)
        assert ns.RBFRegressor(random_state=seed).fit(X[:40], y[:40]).score(X[40:], y[40:]) > -0.5
