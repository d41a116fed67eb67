"""The median time to predict one row with eight numbers and a category, by the default MLP."""

import time

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import netsieve as ns

ROUNDS, CALLS = 20, 100


def main():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 8))).add_prefix("x")
    X["town"] = rng.choice(["Hull", "Leeds", "York"], 500)
    y = X["x0"] + (X["town"] == "York")
    network = ns.MLPRegressor(random_state=0).fit(X, y).network_
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder=StandardScaler())
    peer = make_pipeline(columns, MLPRegressor(hidden_layer_sizes=(64, 32))).fit(X, y)
    row = X.iloc[[3]]
    cases = {
        "scikit-learn pipeline, pandas": (peer, row, CALLS // 10),
        "pandas": (network, row, CALLS),
        "polars": (network, pl.from_pandas(row), CALLS),
        "dict": (network, row.iloc[0].to_dict(), CALLS),
    }
    times = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, (model, given, calls) in cases.items():
            for _ in range(calls):
                start = time.perf_counter()
                model.predict(given)
                times[name].append(time.perf_counter() - start)
    for name, (model, given, _) in cases.items():
        np.testing.assert_allclose(model.predict(given), model.predict(X)[3])
        print(f"{name}: {1e6 * np.median(times[name]):.0f} µs")


if __name__ == "__main__":
    main()
