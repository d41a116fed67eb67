"""Fitted RBF networks go wherever dense ones do."""

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from c_support import library_of, run_c
from export_support import run_onnx
from sample_networks import numbers_of


def table(rows, seed=0):
    """The dose, its gaps and the plant matter; the batch and the hour do not."""
    rng = np.random.default_rng(seed)
    dose, plant = rng.uniform(0, 60, rows), rng.choice(["east", "north", "west"], rows)
    lost = rng.random(rows) < 0.1
    y = np.where(lost, 2, np.sin(dose / 10)) + (plant == "north") + rng.normal(0, 0.1, rows)
    columns = {
        "batch": rng.choice(["a", "b", None], rows),
        "dose": np.where(lost, np.nan, dose),
        "hour": rng.integers(0, 24, rows),
        "plant": plant,
    }
    return pd.DataFrame(columns), y


@pytest.fixture(scope="module", params=["values", "classes"])
def fitted(request):
    """An estimator, the rows that it was fitted to, and fresh ones."""
    parts, kind = [table(600), table(400, seed=1)], ns.RBFRegressor
    if request.param == "classes":
        labels, kind = np.array(["low", "fair", "high"]), ns.RBFClassifier
        parts = [(X, labels[np.digitize(y, [0, 1.2])]) for X, y in parts]
    return kind(max_neurons=20, random_state=0).fit(*parts[0]), *parts


def test_text_and_gaps_are_learned(fitted):
    model, _, (X, y) = fitted
    assert model.score(X, y) > 0.9
    shuffled = X.iloc[:, ::-1].assign(extra=1)
    np.testing.assert_array_equal(model.network_.predict(shuffled), model.predict(X))


def test_a_saved_network_predicts_the_same(fitted, tmp_path):
    model, _, (X, _) = fitted
    model.network_.save(tmp_path / "model.json")
    loaded = ns.load(tmp_path / "model.json")
    np.testing.assert_array_equal(numbers_of(loaded, X), numbers_of(model.network_, X))
    np.testing.assert_array_equal(loaded.input_gradients(X), model.input_gradients(X))
    if loaded.classes is None:
        np.testing.assert_array_equal(loaded.predict(X, return_std=True), model.predict(X, True))


def test_onnx_predicts_the_same(fitted):
    model, _, (X, _) = fitted
    expected = numbers_of(model.network_, X)
    np.testing.assert_allclose(run_onnx(model.network_, X)[-1], expected, atol=1e-5)


def test_c_predicts_the_same(fitted, tmp_path):
    model, _, (X, _) = fitted
    library = library_of(model.network_.to_c(name="net", dtype="float64"), tmp_path)
    _, outputs, _ = run_c(library, "net", model.network_, X, "float64")
    np.testing.assert_allclose(outputs, numbers_of(model.network_, X), atol=1e-8)


def test_relevance_singles_out_the_inputs_that_matter(fitted):
    model, training, held = fitted
    batch, dose, hour, plant = ns.input_relevance(model, *training, validation_data=held).scores
    assert min(dose, plant) > 0.1
    assert max(abs(batch), abs(hour)) < 0.02


def test_elimination_gives_rbf_networks_that_perform_as_reported(fitted):
    model, training, (X, y) = fitted
    path = ns.backward_elimination(model, *training, validation_data=(X, y))
    assert list(path.names(2)) == ["dose", "plant"]
    assert path.performance(2) > path.performance(4) - 0.02
    small = path.network(2)
    assert isinstance(small, ns.RBFNetwork)
    predicted = small.predict(X[["dose", "plant"]])
    if small.classes is None:
        assert 1 - np.mean((predicted - y) ** 2) / y.var() == pytest.approx(path.performance(2))
    else:
        assert np.mean(predicted == y) > 0.9
