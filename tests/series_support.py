"""Made systems and networks over time, and a plain simulation to hold the core against."""

import numpy as np
import pandas as pd

from netsieve._data.columns import CategoricalColumn, IgnoredColumn, NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._data.targets import Labels, Values
from netsieve._model.series.model import SeriesModel
from netsieve._model.series.recurrent import Recurrent, feedback_for
from netsieve._network.series import series_network_of

TARGETS = {
    "one": Values(np.array([5.0]), np.array([2.0]), ("level",)),
    "two": Values(np.array([5.0, -300.0]), np.array([2.0, 40.0]), ("level", "flow")),
    "log": Values(np.array([1.0]), np.array([0.5]), None, "log"),
    "binary": Labels(np.array(["off", "on"]), "logistic"),
    "classes": Labels(np.array(["a", "b", "c"]), "softmax"),
    "labels": Labels(np.array([0, 1]), "multilabel"),
}


def plant(rows=700, seed=0, noise=0.02):
    """y follows u three steps late, through a bend. v and w are idle."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.normal(size=rows).cumsum() % 4 - 2 for name in "uvw"})
    y = np.zeros(rows)
    for t in range(3, rows):
        y[t] = 0.8 * y[t - 1] + 0.4 * np.tanh(X.u[t - 3])
    return X, pd.Series(y + noise * rng.normal(size=rows), name="y")


def random_series(target, units=3, seed=0):
    rng, target = np.random.default_rng(seed), TARGETS[target]
    columns = (
        NumericColumn("u", 10.0, 3.0, 10.0, True, (2.0, 19.0), (-999.0,)),
        IgnoredColumn("idle"),
        CategoricalColumn("mode", ("low", "high"), (0.5, 0.5)),
        NumericColumn("v", -0.2, 0.1, -0.2, True, (-0.5, 0.1)),
    )
    terms = ((0, 0), (0, 3), (2, 1), (3, 2), (4, 1), (3 + target.width, 5))
    limits = np.tile([-2.0, 2.5] if target.link == "identity" else [0.0, 1.0], (target.width, 1))
    hidden = rng.normal(0, 0.3, (units, 7))
    output = rng.normal(0, 0.3 if target.link == "identity" else 1, (target.width, 7 + units))
    network = Recurrent(terms, hidden, output, feedback_for(target.link, limits), target.link)
    return series_network_of(SeriesModel(Encoding(columns, True), network, target))


def signals(rows=60, seed=0):
    """With gaps, a code for one, and readings far out of range."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "u": rng.normal(10, 3, rows),
            "mode": rng.choice(["low", "high"], rows),
            "v": rng.normal(-0.2, 0.1, rows),
        }
    )
    X.loc[[0, 7, 8], "u"], X.loc[20, "u"], X.loc[30, "v"], X.loc[11, "mode"] = (
        np.nan,
        -999,
        50.0,
        None,
    )
    return X


def measured_for(network, rows=60):
    """As y, and as the numbers that the exports take. Every third row has none."""
    target, rng = network._model.target, np.random.default_rng(1)
    if target.link in ("identity", "multilabel"):
        drawn = rng.uniform(-1, 1, (rows, target.width))
        numbers = (
            target.decode(drawn).reshape(rows, -1)
            if target.link == "identity"
            else (drawn > 0) * 1.0
        )
        numbers[2::3] = np.nan
        return numbers, numbers
    codes = rng.integers(len(target.classes), size=rows)
    y, numbers = target.classes[codes].astype(object), codes[:, None] * 1.0
    y[2::3], numbers[2::3] = None, np.nan
    return y, numbers


def plainly_simulated(network, X, numbers, corrects):
    """Values or probabilities, a row and a term at a time. ``corrects(t)`` says whether the
    measurements before row t are known by then."""
    model, target = network._model, network._model.target
    terms, hidden, output, feedback, link = model.network
    channels, last = [], [0.0] * 4
    for u, mode, v in X[["u", "mode", "v"]].itertuples(index=False):
        if u == u and u != -999:
            last[0] = (min(max(u, 2), 19) - 10) / 3
        if mode in ("low", "high"):
            last[1:3] = float(mode == "low"), float(mode == "high")
        last[3] = (min(max(v, -0.5), 0.1) + 0.2) / 0.1
        channels.append(list(last))
    if link == "identity":
        known = ((np.log(numbers) if target.transform else numbers) - target.offset) / target.scale
    else:
        keys = np.arange(target.width) if link == "softmax" else np.ones(target.width)
        known = np.where(np.isnan(numbers), np.nan, numbers == keys)
    fed, found = np.zeros((len(X), target.width)), []
    for t in range(len(X)):
        if corrects(t):
            fed[:t] = np.where(np.isnan(known[:t]), fed[:t], known[:t])
        x = [[*channels[max(t - lag, 0)], *fed[max(t - lag, 0)]][at] for at, lag in terms]
        h = np.clip(hidden @ [*x, 1], -1, 1)
        z = output @ [*x, *(h * (3 - h**2) / 2), 1]
        if link == "identity":
            fed[t] = np.clip(z, *feedback[0][2:4])
            found.append(target.decode(fed[t][None]).ravel())
        elif link == "softmax":
            fed[t] = np.maximum(1 + (z - z.max()) / 4, 0)
            found.append(np.exp(z) / np.exp(z).sum())
        else:
            fed[t], p = np.clip(0.5 + z / 4, 0, 1), 1 / (1 + np.exp(-z))
            found.append(np.r_[1 - p, p] if link == "logistic" else p)
    return np.array(found)


def answers(network, X, y, **options):
    method = network.predict if network.classes is None else network.predict_proba
    return method(X, y, **options).reshape(len(X), -1)
