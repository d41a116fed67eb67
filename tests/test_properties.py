"""Over shapes, scales and ranks, each call gives finite numbers or a clear error."""

import warnings
from contextlib import contextmanager

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import netsieve as ns

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)
KINDS = {
    "normal": lambda rng, rows, earlier: rng.normal(size=rows),
    "constant": lambda rng, rows, earlier: np.ones(rows),
    "copy": lambda rng, rows, earlier: earlier[-1],
    "sum": lambda rng, rows, earlier: earlier[0] + earlier[-1],
    "binary": lambda rng, rows, earlier: rng.integers(0, 2, rows),
    "spike": lambda rng, rows, earlier: np.arange(rows) == rows // 2,
    "heavy": lambda rng, rows, earlier: rng.standard_cauchy(rows) ** 3,
    "offset": lambda rng, rows, earlier: 1e9 + rng.normal(size=rows),
}


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**20)))
    rows = draw(st.sampled_from([60, 241, 17, 11, 3, 1]))
    columns = [rng.normal(size=rows)]
    for kind in draw(st.lists(st.sampled_from(list(KINDS)), max_size=12)):
        columns.append(KINDS[kind](rng, rows, columns))
    exponents = st.sampled_from([0, 0, -4, 6, -100, 100])
    X = np.column_stack([column * 10.0 ** draw(exponents) for column in columns])
    y = columns[0] + 0.1 * KINDS[draw(st.sampled_from(list(KINDS)))](rng, rows, columns)
    target = draw(st.sampled_from(["one", "two", "labels"]))
    if target == "labels":
        return X, np.array(["low", "mid", "high"])[np.digitize(y, [-0.5, 0.5])]
    return X, (y if target == "one" else np.column_stack([y, y**2])) * 10.0 ** draw(exponents)


@contextmanager
def refusals_only_for_few_rows(X, y):
    """A table with enough rows and a target that varies must work."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            yield
        except ValueError as error:
            message = str(error)
        else:
            return
    assert len(X) < 10 or len(np.unique(y)) == 1, message
    assert any(cause in message for cause in ("class", "constant", "sample", "rows")), message


def assert_finite_outputs(network, X):
    outputs = network.predict(X) if network.classes is None else network.predict_proba(X)
    assert len(outputs) == len(X)
    assert np.isfinite(outputs).all()


@seeded
@given(
    tables(),
    st.sampled_from([(), (1,), (7,), (5, 3)]),
    st.sampled_from(["relu", "tanh", "logistic", "identity"]),
    st.sampled_from(["adam", "lbfgs", "sgd"]),
)
def test_training_scoring_eliminating_and_pruning(table, sizes, activation, solver):
    X, y = table
    kind = ns.MLPClassifier if y.dtype.kind == "U" else ns.MLPRegressor
    with refusals_only_for_few_rows(X, y):
        model = kind(sizes, activation, solver=solver, max_iter=15, random_state=0).fit(X, y)
        assert_finite_outputs(model.network_, X)
        relevance = ns.input_relevance(model, X, y)
        assert np.isfinite([*relevance.scores, *relevance.stderr, relevance.baseline]).all()
        path = ns.backward_elimination(model.network_, X, y)
        assert sorted(path.order) == list(range(X.shape[1]))
        for size in path.sizes:
            assert_finite_outputs(path.network(size), X[:, path.subset(size)])
            claimed = path.network(size).performance(X[:, path.subset(size)], y)
            assert abs(claimed - path.performance(size)) < 1e-4
        pruned = ns.prune_units(model, X, y)
        assert pruned.performance(X, y) >= model.network_.performance(X, y) - 0.0101


@settings(seeded, max_examples=25)
@given(tables())
def test_shrinking(table):
    X, y = table
    with refusals_only_for_few_rows(X, y):
        result = ns.shrink(X, y, random_state=0)
        assert_finite_outputs(result.network, X[:, result.inputs])
        assert result.performance >= result.full_performance - 0.0101
        assert all(0 <= found.r2 <= 1 for found in result.stand_ins.values())


@settings(seeded, max_examples=25)
@given(tables())
def test_rbf_networks(table):
    X, y = table
    kind = ns.RBFClassifier if y.dtype.kind == "U" else ns.RBFRegressor
    with refusals_only_for_few_rows(X, y):
        model = kind(max_neurons=6, max_iter=10, random_state=0).fit(X, y)
        assert_finite_outputs(model.network_, X)
        assert np.isfinite(ns.input_relevance(model, X, y).scores).all()
