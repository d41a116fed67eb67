import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline as chain
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

import netsieve as ns
from sample_networks import EVERY, numbers_of, rows_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(seed, rows=120):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": random.normal(1e3, 10, rows),
            "b": random.normal(0, 1e-3, rows),
            "gappy": random.normal(5, 2, rows),
            "empty": np.nan,
            "colour": random.choice(list("rgbxy"), rows, p=[0.4, 0.3, 0.2, 0.05, 0.05]),
            "shop": random.choice(["p", "q", "?"], rows),
            "doors": random.choice([2, 4, 5], rows),
            "flag": random.random(rows) < 0.5,
        }
    )
    for name in ("gappy", "colour"):
        frame.loc[random.random(rows) < 0.15, name] = np.nan
    return frame


X, KNOWN = table(0), table(1)
UNSEEN = KNOWN.assign(colour=KNOWN.colour.replace("g", "new"), doors=KNOWN.doors.replace(4, 3))
NUMBERS = X[["a", "b", "doors"]]
Y = np.random.default_rng(2).normal(size=(len(X), 2)) * [1, 50] + [0, 300]


def mlp(kind=MLPRegressor, **options):
    options = {"activation": "tanh", "max_iter": 2, "random_state": 0} | options
    return kind(hidden_layer_sizes=(5, 3), **options)


def columns(*parts, **options):
    return ColumnTransformer([(f"t{i}", *part) for i, part in enumerate(parts)], **options)


def hot(**options):
    return OneHotEncoder(**{"handle_unknown": "ignore", "sparse_output": False} | options)


def assert_same(model, rows):
    network = ns.as_network(model)
    np.testing.assert_allclose(numbers_of(network, rows), numbers_of(model, rows), 0, 1e-9)
    return network


@pytest.mark.parametrize("activation", ["identity", "tanh", "relu", "logistic"])
@pytest.mark.parametrize(
    "scaler",
    [
        "passthrough",
        StandardScaler(),
        StandardScaler(with_mean=False),
        StandardScaler(with_std=False),
        MinMaxScaler((-2, 3)),
        MinMaxScaler((-2, 3), clip=True),
        chain(StandardScaler(), MinMaxScaler(clip=True), RobustScaler()),
        MaxAbsScaler(),
        RobustScaler(),
        RobustScaler(with_centering=False, with_scaling=False),
        chain(FunctionTransformer(), MinMaxScaler(), chain(StandardScaler(), VarianceThreshold())),
    ],
)
def test_scaled_regressors_match(scaler, activation):
    assert_same(chain(scaler, mlp(activation=activation)).fit(NUMBERS, Y), KNOWN[NUMBERS.columns])


@pytest.mark.parametrize("labels", [X.flag, X.shop, X.doors])
def test_classifiers_match_and_keep_their_labels(labels):
    model = chain(StandardScaler(), mlp(MLPClassifier)).fit(NUMBERS.to_numpy(), labels)
    network = assert_same(model, NUMBERS.to_numpy())
    np.testing.assert_array_equal(network.predict(NUMBERS), model.predict(NUMBERS), strict=True)


CATEGORIES = ["colour", "doors", "flag"]
LENIENT = [
    columns((hot(), CATEGORIES)),
    columns((hot(drop="first", sparse_output=True), CATEGORIES)),
    columns((hot(drop="if_binary"), CATEGORIES), (StandardScaler(), slice("a", "b"))),
    *(
        columns((hot(min_frequency=12, handle_unknown=unknown, drop=drop), CATEGORIES))
        for unknown in ("ignore", "infrequent_if_exist", "warn")
        for drop in (None, "first", ["g", 4, True])
    ),
    columns((hot(max_categories=2, drop="if_binary"), CATEGORIES)),
    columns((chain(SimpleImputer(strategy="most_frequent"), hot()), ["colour"])),
    columns((chain(SimpleImputer(strategy="constant"), hot(), StandardScaler()), ["colour"])),
    columns((chain(SimpleImputer(missing_values="?", strategy="most_frequent"), hot()), ["shop"])),
    columns((hot(), ["colour"]), (hot(max_categories=3), ["colour"])),
    columns((chain(SimpleImputer(add_indicator=True), RobustScaler()), ["a", "empty", "gappy"])),
    columns((SimpleImputer(keep_empty_features=True), [2, 3]), ("passthrough", [-1])),
    columns((chain(MinMaxScaler(), SimpleImputer(strategy="constant", fill_value=-1)), [2])),
    columns(
        (chain(MinMaxScaler(clip=True), SimpleImputer(strategy="constant", fill_value=-1)), [2])
    ),
    *(
        columns(
            (chain(scaler, SimpleImputer(keep_empty_features=keep, add_indicator=True)), [2, 3])
        )
        for scaler in (StandardScaler(), MinMaxScaler(clip=True), RobustScaler())
        for keep in (True, False)
    ),
    chain(columns((hot(), CATEGORIES), (SimpleImputer(), [2])), RFE(Ridge())),
    chain(
        columns((OneHotEncoder(), ["shop"]), (SimpleImputer(), [2])), columns(("passthrough", [3]))
    ),
    columns((SimpleImputer(), [2]), (chain(SimpleImputer(strategy="median"), MinMaxScaler()), [2])),
    columns((StandardScaler(), X.columns.isin(["a", "b"])), (hot(), []), (hot(), slice(4, 6))),
    columns((hot(), make_column_selector(dtype_exclude="number"))),
    columns(("drop", ["empty", "gappy"]), (hot(), [4, 5]), remainder=StandardScaler()),
    columns(("drop", ["a", "empty", "gappy"]), (hot(), [4, 5]), remainder="passthrough"),
    columns((hot(), [4]), (MaxAbsScaler(), [0]), transformer_weights={"t0": -2.5, "t1": 0}),
    chain(columns((hot(), CATEGORIES), (SimpleImputer(), [2])), SelectKBest(f_regression, k=4)),
    chain(
        columns((SimpleImputer(), [2]), ("passthrough", ["shop"])).set_output(transform="pandas"),
        columns((hot(), ["t1__shop"]), remainder=StandardScaler()),
    ),
]
STRICT = [
    columns((OneHotEncoder(), CATEGORIES)),
    columns((OneHotEncoder(drop="first"), ["doors"]), (StandardScaler(), ["doors"])),
    columns((chain(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["colour"])),
]


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:invalid value")  # scalers' own
@pytest.mark.parametrize("steps", LENIENT)
def test_tables_match_with_gaps_and_unseen_categories(steps):
    network = assert_same(chain(steps, mlp()).fit(X, Y[:, 0]), pd.concat([KNOWN, UNSEEN]))
    assert network.input_names == tuple(X.columns)
    np.testing.assert_allclose(network.to_sklearn().predict(UNSEEN), network.predict(UNSEEN))


@pytest.mark.parametrize("steps", STRICT)
def test_a_strict_encoder_stays_strict(steps):
    network = assert_same(chain(steps, mlp()).fit(X, Y), KNOWN)
    with pytest.raises(ValueError, match="not one of the categories"):
        network.predict(UNSEEN)


def test_features_stay_standardised_and_dropped_columns_are_not_needed():
    model = chain(columns((StandardScaler(), ["a", "b"])), mlp()).fit(X, Y)
    features = ns.as_network(model)._model.encoding.transform(X[["b", "a"]])
    np.testing.assert_allclose(features, model[0].transform(X))


def test_none_that_an_imputer_let_through_is_the_gap():
    rows = X[["colour"]].astype(object).where(X[["colour"]].notna(), None)
    model = chain(SimpleImputer(strategy="constant"), hot(), mlp()).fit(rows, Y)
    with pytest.warns(UserWarning, match="None"):
        assert_same(model, rows)
    rows.iloc[0, 0] = np.nan
    with pytest.raises(ValueError, match="None from NaN"):
        ns.as_network(chain(hot(), mlp()).fit(rows, Y))


@pytest.mark.parametrize("scaler", [None, StandardScaler(), chain(MinMaxScaler(), RobustScaler())])
def test_wrappers_nest(scaler):
    inner = TransformedTargetRegressor(chain(MaxAbsScaler(), mlp()), transformer=scaler)
    search = GridSearchCV(inner, {"regressor__mlpregressor__alpha": [0, 1]}, cv=2)
    assert_same(chain(StandardScaler(), search).fit(NUMBERS, Y), NUMBERS)


@pytest.mark.parametrize(
    "options",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"func": np.log1p, "inverse_func": np.expm1},
        {"func": lambda y: np.log(y + 1), "inverse_func": lambda z: np.exp(z) - 1},
        {"transformer": chain(FunctionTransformer(np.log, np.exp), StandardScaler())},
    ],
)
@pytest.mark.parametrize("y", [np.abs(Y), np.abs(Y[:, 0])], ids=["two", "one"])
def test_a_logarithm_of_the_target_is_undone(options, y):
    model = TransformedTargetRegressor(chain(StandardScaler(), mlp()), **options).fit(NUMBERS, y)
    network = assert_same(model, NUMBERS)
    np.testing.assert_allclose(network.to_sklearn().predict(NUMBERS), model.predict(NUMBERS))


@pytest.mark.parametrize("name", ["filled", "table classes", "rbf table"])
def test_a_pipeline_may_end_in_an_estimator_with_its_own_encoding(name):
    last, network = BaseEstimator(), EVERY[name]
    last.network_, rows = network, rows_for(network)
    steps = columns(("passthrough", slice(None)), verbose_feature_names_out=False)
    model = chain(steps.set_output(transform="pandas").fit(rows), last)
    np.testing.assert_allclose(numbers_of(ns.as_network(model), rows), numbers_of(network, rows))


class Doubled(StandardScaler):
    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (chain(PCA(), mlp()), "PCA"),
        (chain(columns((PCA(), [0, 1])), mlp()), "PCA"),
        (chain(Doubled(), mlp()), "Doubled"),
        (chain(StandardScaler(), Ridge()), "Ridge"),
        (chain(columns((MinMaxScaler(clip=True), [0]), ("passthrough", [0])), mlp()), "clipped"),
        (chain(FunctionTransformer(np.abs), mlp()), "FunctionTransformer"),
        (chain(SimpleImputer(missing_values=2), mlp()), "missing_values"),
        (chain(StandardScaler(), hot(), mlp()), "OneHotEncoder"),
        (chain(columns((hot(), [2]), ("passthrough", [2])), mlp()), "doors"),
        (TransformedTargetRegressor(mlp(), func=np.sqrt, inverse_func=np.square), "sqrt"),
        (GridSearchCV(mlp(), {}, cv=2, refit=False), "refit"),
        (mlp(loss="poisson"), "poisson"),
    ],
)
def test_what_a_network_cannot_express_is_refused_by_name(model, named):
    model.fit(NUMBERS, Y[:, 1])
    with pytest.raises((TypeError, ValueError), match=named):
        ns.as_network(model)


def test_several_labels_keep_their_own_probabilities():
    model = mlp(MLPClassifier).fit(NUMBERS, Y.mean(axis=0) < Y)
    network = ns.as_network(model)
    np.testing.assert_allclose(network.predict_proba(NUMBERS), model.predict_proba(NUMBERS))
    np.testing.assert_array_equal(network.predict(NUMBERS), model.predict(NUMBERS))


@pytest.mark.parametrize(
    "model",
    [mlp(), chain(StandardScaler(), mlp()), GridSearchCV(mlp(), {}), TransformedTargetRegressor()],
)
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError):
        ns.as_network(model)


def test_a_network_is_taken_from_whatever_holds_it():
    network = EVERY["rbf"]
    for holder in (network, SimpleNamespace(network_=network)):
        assert ns.as_network(holder) is network


def test_names_and_classes_can_be_given():
    network, rows = EVERY["two values"], rows_for(EVERY["two values"])
    named = ns.as_network(network, classes=["no", "yes"], input_names=list("abc"))
    expected = np.array(["no", "yes"])[network.predict(rows).argmax(axis=1)]
    assert (named.predict(pd.DataFrame(rows[:, ::-1], columns=list("cba"))) == expected).all()
    for names in ("abc", ["a"], list("cba"), list("aab")):
        with pytest.raises(ValueError, match="input_names"):
            ns.as_network(named, input_names=names)


def test_torch_is_not_loaded_for_other_models():
    code = "import sys, netsieve as n; n.as_network(n.Network([[[1]]], [[0]])); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def test_our_estimators_import_after_other_steps_and_only_when_fitted():
    steps = columns((MinMaxScaler(), ["a", "gappy"]), ("passthrough", ["colour"]))
    model = chain(steps.set_output(transform="pandas"), ns.MLPRegressor(max_iter=3))
    with pytest.raises(NotFittedError):
        ns.as_network(model)
    assert_same(model.fit(X, Y), UNSEEN)
    assert_same(model, UNSEEN.assign(a=5e3, colour=UNSEEN.colour.str.upper()))


def test_a_step_that_is_misread_is_caught_by_the_check(monkeypatch):
    model = chain(columns((hot(), ["shop"]), (StandardScaler(), ["a"])), mlp()).fit(X, Y)
    transform = OneHotEncoder.transform

    def with_unknown_as_first(self, rows):
        features = transform(self, rows)
        features[:, 0] += features.sum(axis=1) == 0
        return features

    monkeypatch.setattr(OneHotEncoder, "transform", with_unknown_as_first)
    with pytest.raises(ValueError, match="differs from it"):
        ns.as_network(model)


def test_an_encoder_is_asked_what_it_makes_of_unknown_values(monkeypatch):
    """In scikit-learn 1.6, "warn" ignores them."""
    model = chain(columns((hot(min_frequency=12, handle_unknown="warn"), ["colour"])), mlp())
    ignoring, transform = hot(min_frequency=12).fit(X[["colour"]]), OneHotEncoder.transform
    model.fit(X, Y)
    monkeypatch.setattr(OneHotEncoder, "transform", lambda _, rows: transform(ignoring, rows))
    assert_same(model, UNSEEN)


def test_a_model_that_was_fitted_on_float32_imports():
    rows = NUMBERS.to_numpy(np.float32)
    for scaler in (StandardScaler(), MinMaxScaler(), RobustScaler()):
        inner = chain(scaler, mlp())
        model = TransformedTargetRegressor(inner, transformer=StandardScaler())
        model.fit(rows, Y.astype(np.float32))
        np.testing.assert_allclose(ns.as_network(model).predict(rows), model.predict(rows), 0, 2e-3)
