"""Record one of each thing that a release can save, with the answers that it gives.

With the release installed: ``python tests/release.py tests/fixtures/released/COMMIT``.
Only the public API and the command are used.
"""

import json
import pickle
import sys
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

import netsieve as ns
from netsieve.__main__ import main


def table():
    """Rows with numbers, gaps, text and a flag, from arithmetic that every version repeats."""
    t = np.arange(160.0)
    X = pd.DataFrame({"a": np.sin(1.7 * t), "b": 50 + 9 * np.cos(2.9 * t), "idle": np.sin(t * t)})
    X["town"] = np.resize(np.array(["Leeds", "York", None, "Hull", "York"], object), len(t))
    X["open"] = t % 3 == 0
    y = X["a"] + (X["b"] - 50) ** 2 / 60 + (X["town"] == "York") + 0.05 * np.cos(7.3 * t)
    X.loc[::11, "a"] = np.nan
    return X, y.rename("sales")


def new_rows():
    """Some lie far out or are spelled anew, which a saved model must treat as it always has."""
    X = table()[0].iloc[:12].copy()
    X.loc[1, "b"], X.loc[2, "a"] = 900.0, -40.0
    X.loc[3, "town"], X.loc[4, "town"], X.loc[5, "town"] = "LEEDS", " York", "Bath"
    return X.assign(day=pd.Timestamp("2024-01-31"), wait=pd.Timedelta(seconds=90))


def fitted_objects():
    X, y = table()
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [0.3, 1.2])]
    flags = pd.DataFrame({"large": y > 1, "york": X["town"] == "York"}).astype(int)
    untidy = X.assign(day=pd.date_range("2024", periods=len(X)), wait=pd.to_timedelta(X["b"], "s"))
    untidy.loc[[1, 6], "town"], untidy.loc[::20, "b"] = "YORK ", -999
    seed, small = {"random_state": 0}, ns.MLPRegressor((3,))
    mlp = ns.MLPRegressor((6, 4), **seed).fit(X, y)
    objects = {
        "mlp": mlp,
        "classifier": ns.MLPClassifier((5,), **seed).fit(X, labels),
        "two-classes": ns.MLPClassifier((2,), **seed).fit(X, y > 1),
        "log": ns.MLPRegressor((3,), target_transform="log", **seed).fit(X, np.exp(y)),
        "two-targets": ns.MLPRegressor((3,), extrapolate=True, **seed).fit(X, flags),
        "untidy": ns.MLPRegressor((3,), loss="absolute_error", **seed).fit(untidy, y),
        "rbf": ns.RBFRegressor(n_neurons=4, strategy=ns.PTA(2, 1), **seed).fit(X[:60], y[:60]),
        "rbf-classifier": ns.RBFClassifier(n_neurons=3, strategy=ns.Swap(2), **seed).fit(X, labels),
        "saocif": ns.SAOCIFRegressor(n_neurons=4, activation="sine", **seed).fit(X, y),
        "selector": ns.InputSelector(small, n_networks=2, **seed).fit(X, y),
        "unfitted": ns.MLPRegressor((3,), max_iter=7),
        "shrink": ns.shrink(X, y, model=ns.MLPRegressor((6,)), **seed),
        "shrink-regressor": ns.ShrinkRegressor(small, groups=[["a", "b"]], **seed).fit(X, y),
        "shrink-classifier": ns.ShrinkClassifier(ns.MLPClassifier((3,)), **seed).fit(X, labels),
        "relevance": ns.input_relevance(mlp, X, y),
        "significance": ns.significance(X, y, **seed),
        "effects": ns.effects(mlp, X, n_bins=3),
        "columns": ns.select_columns(X[["b", "idle", "open"]].to_numpy(float), y, 2),
        "pruned": pruned(),
        "curved": ns.shrink(X[["b"]], y, model=DecisionTreeRegressor(max_depth=3), **seed).network,
        "series": ns.shrink_series(X, y, lags=1, target_lags=1, dtype="int16", **seed),
        "footprint": mlp.network_.footprint(),
        "methods": [getattr(ns.methods, name)() for name in ns.methods.__all__],
        "stand-in": ns.StandIn(("a",), 0.5),
        "sklearn": mlp.network_.to_sklearn(),
        "torch": mlp.network_.to_torch(),
        "int16": mlp.network_.quantize(X),
    }
    objects["int8-classifier"] = objects["classifier"].network_.quantize(X, "int8")
    objects["series-network"], objects["series-int16"] = (
        objects["series"].network,
        objects["series"].quantized,
    )
    objects["int16-curved"] = objects["curved"].quantize(X)
    objects["int16-log"] = objects["log"].network_.quantize(X)
    objects["int8-two-classes"] = objects["two-classes"].network_.quantize(X, "int8")
    objects["sklearn-log"] = objects["log"].network_.to_sklearn()
    objects["torch-log"] = objects["log"].network_.to_torch()
    objects["torch-sine"] = objects["saocif"].network_.to_torch()
    for method in ("partial_retraining", "obs"):
        path = ns.backward_elimination(objects["two-classes"], X, y > 1, method=method, **seed)
        objects[f"path-{path.method}"] = path
    return objects


def pruned():
    import torch

    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    return ns.prune_model(module.double(), torch.randn(200, 3).double(), keep=0.5)


def questions(thing):
    """What a user can read from an object, each as a function that gives JSON's types."""
    X = new_rows()
    if isinstance(thing, list):
        return {"names": lambda: [type(item).__name__ for item in thing]}
    if hasattr(thing, "state_dict"):
        return {"forward": lambda: thing(thing[0].tensor(X)).tolist()}
    if isinstance(thing, ns.EliminationPath):
        return {
            "order": thing.order.tolist,
            "performance": lambda: [thing.performance(k) for k in thing.sizes],
            "stand_ins": lambda: [list(entry.inputs) for entry in thing.stand_ins(2).values()],
            "predict": lambda: thing.network(2).predict(X).tolist(),
        }
    if isinstance(thing, ns.SeriesResult | ns.SeriesNetwork):
        return {
            "lags": lambda: thing.lags,
            "run": lambda: thing.simulate(X.drop(columns="day"), [1.0]).tolist(),
        }
    if isinstance(thing, ns.InputSelector):
        votes = {"votes": thing.stability_.frequencies.tolist}
        return questions(thing.path_) | votes | {"support": thing.get_support().tolist}
    if isinstance(thing, ns.Relevance):
        return {"scores": thing.scores.tolist, "r2": lambda: thing.stand_in("a").r2}
    if isinstance(thing, ns.Significance):
        arrays = {key: getattr(thing, key).tolist for key in ("scores", "intervals", "p_values")}
        return arrays | {"selected": lambda: list(thing.select())}
    if isinstance(thing, ns.Effects):
        return {"spreads": thing.spreads.tolist, "effects": thing.to_frame()["effect"].tolist}
    if isinstance(thing, ns.SearchPath):
        return {"sse": lambda: [thing.sse(k) for k in thing.sizes]}
    if isinstance(thing, ns.PruneResult):
        return {
            "kept": lambda: [list(block.kept) for block in thing.blocks.values()],
            "error": lambda: thing.error,
            "forward": lambda: thing.model(thing.model[0].weight.new_ones(1, 3)).tolist(),
        }
    if isinstance(thing, ns.Footprint):
        return {key: lambda key=key: getattr(thing, key) for key in asdict(thing)}
    if isinstance(thing, ns.StandIn):
        return {"r2": lambda: thing.r2}
    if isinstance(thing, ns.MLPRegressor) and not hasattr(thing, "network_"):
        return {"max_iter": lambda: thing.get_params()["max_iter"]}
    return questions_of_a_model(thing, X)


def questions_of_a_model(thing, X):
    network, found = getattr(thing, "network_", thing), {}
    result = getattr(thing, "result_", thing)
    if isinstance(result, ns.ShrinkResult):
        found |= {
            "names": lambda: result.names,
            "performances": lambda: [result.performance, result.full_performance],
            "full": lambda: result.full_network.predict(X).tolist(),
            "interval": lambda: list(result.loss_interval),
            "report": lambda: reported(result),
        }
    if isinstance(getattr(thing, "path_", None), ns.SearchPath):
        found |= questions(thing.path_)
    if isinstance(thing, ns.QuantizedNetwork):
        found["integers"] = lambda: thing.predict_fixed(thing.fixed_inputs(X)).tolist()
    if hasattr(thing, "feature_names_in_"):
        X = X[list(thing.feature_names_in_)]
    if getattr(network, "classes", None) is not None:
        found["probabilities"] = lambda: thing.predict_proba(X).tolist()
    elif isinstance(network, ns.RBFNetwork):
        found["std"] = lambda: thing.predict(X, return_std=True)[1].tolist()
    found["code"] = lambda: thing.predict(X[:1].assign(b=-999.0)).tolist()
    return found | {"predict": lambda: thing.predict(X).tolist()}


def answers(thing, keys=None):
    asked = questions(thing)
    return {key: asked[key]() for key in keys or asked}


def reported(result):
    """The kept inputs that the report names."""
    with tempfile.TemporaryDirectory() as folder:
        result.report(page := Path(folder) / "report.html")
        return [name for name in result.names if name in page.read_text("utf-8")]


def write_files(folder):
    """Tables for the command, each with the options that it is fitted with."""
    X, y = table()
    X[["a", "b"]].assign(b=1000 * X["b"], sales=y).to_csv(
        folder / "commas.csv", sep=";", decimal=",", na_rep="kA", index=False
    )
    for unit in ("ns", "ms"):
        wait = pd.to_timedelta(X["b"].round(2), "s").astype(f"timedelta64[{unit}]")
        pd.DataFrame({"wait": wait, "sales": X["b"]}).to_parquet(folder / f"wait-{unit}.parquet")
    options = ["--delimiter", ";", "--decimal", ",", "--missing", "kA"]
    return {"commas.csv": options, "wait-ns.parquet": [], "wait-ms.parquet": []}


def predicted_by_the_command(model, file):
    out = file.with_name("predictions.csv")
    out.unlink(missing_ok=True)
    assert not main(["predict", str(model), str(file), "--out", str(out)])
    return (
        pd.read_csv(out, sep=";", dtype=str).iloc[:12, 0].str.replace(",", ".").map(float).tolist()
    )


def record(folder):
    folder.mkdir(parents=True)
    expected, commands = {}, {}
    for name, thing in fitted_objects().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing))
        expected[f"{name}.pickle"] = answers(thing)
        network = getattr(thing, "network_", thing)
        if isinstance(network, ns.Network | ns.QuantizedNetwork | ns.SeriesNetwork):
            network.save(folder / f"{name}.json")
            expected[f"{name}.json"] = answers(network)
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in write_files(Path(scratch)).items():
            file, model = Path(scratch, name), folder / f"{name}.json"
            assert not main(["shrink", str(file), "--target=sales", f"--out={model}", *options])
            commands[name] = predicted_by_the_command(model, file)
    promises = {"answers": expected, "commands": commands}
    (folder / "promises.json").write_text(json.dumps(promises) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    record(Path(sys.argv[1]))
