"""Record what a release promises: its public names, saved models, pickles and predictions.

With the release installed: ``python tests/release.py tests/fixtures/released/COMMIT``.
Only the public API is used, so that it runs on any release.
"""

import dataclasses
import inspect
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import netsieve as ns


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
    return X


def fitted_objects():
    X, y = table()
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [0.3, 1.2])]
    seed = {"random_state": 0}
    mlp = ns.MLPRegressor((6, 4), **seed).fit(X, y)
    shrunk = ns.shrink(X, y, model=ns.MLPRegressor((6,)), **seed)
    objects = {
        "mlp": mlp,
        "classifier": ns.MLPClassifier((5,), **seed).fit(X, labels),
        "rbf": ns.RBFRegressor(n_neurons=4, strategy=ns.PTA(2, 1), **seed).fit(X, y),
        "rbf-classifier": ns.RBFClassifier(n_neurons=3, strategy=ns.Swap(2), **seed).fit(X, labels),
        "saocif": ns.SAOCIFRegressor(n_neurons=4, activation="sine", **seed).fit(X, y),
        "selector": ns.InputSelector(ns.MLPRegressor((4,)), n_networks=2, **seed).fit(X, y),
        "unfitted": ns.MLPRegressor((3,), max_iter=7),
        "shrink": shrunk,
        "relevance": ns.input_relevance(mlp, X, y),
        "methods": [getattr(ns.methods, name)() for name in ns.methods.__all__],
        "stand-in": ns.StandIn(("a",), 0.5),
        "sklearn": mlp.network_.to_sklearn(),
        "torch": mlp.network_.to_torch(),
    }
    objects["torch-sine"] = objects["saocif"].network_.to_torch()
    for method in ("partial_retraining", "obs", "ard", ns.methods.FullRetraining(n_networks=1)):
        path = ns.backward_elimination(mlp, X, y, method=method, **seed)
        objects[f"path-{path.method}"] = path
    return objects


def answers(thing):
    """What a user can read from an object, as JSON's types."""
    X, found = new_rows(), {}
    if isinstance(thing, list):
        return {"names": [type(item).__name__ for item in thing]}
    if hasattr(thing, "state_dict"):
        return {"forward": thing(thing[0].tensor(X)).tolist()}
    if isinstance(thing, ns.EliminationPath):
        return {
            "order": thing.order.tolist(),
            "performance": [thing.performance(k) for k in thing.sizes],
            "stand_ins": [list(entry.inputs) for entry in thing.stand_ins(2).values()],
            "predict": thing.network(2).predict(X).tolist(),
        }
    if isinstance(thing, ns.InputSelector):
        votes = thing.stability_.frequencies.tolist()
        return answers(thing.path_) | {"support": thing.get_support().tolist(), "votes": votes}
    if isinstance(thing, ns.Relevance):
        return {"scores": thing.scores.tolist(), "r2": thing.stand_in("a").r2}
    if isinstance(thing, ns.StandIn):
        return {"r2": thing.r2}
    if isinstance(thing, ns.MLPRegressor) and not hasattr(thing, "network_"):
        return {"max_iter": thing.get_params()["max_iter"]}
    if isinstance(thing, ns.ShrinkResult):
        found = {"names": thing.names, "performances": [thing.performance, thing.full_performance]}
        found["full"] = thing.full_network.predict(X).tolist()
    network = getattr(thing, "network_", thing)
    if isinstance(getattr(thing, "path_", None), ns.SearchPath):
        found["sse"] = [thing.path_.sse(k) for k in thing.path_.sizes]
    if getattr(network, "classes", None) is not None:
        found["probabilities"] = thing.predict_proba(X).tolist()
    elif isinstance(network, ns.RBFNetwork):
        found["std"] = thing.predict(X, return_std=True)[1].tolist()
    return found | {"predict": thing.predict(X).tolist()}


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in listed
    ]


def public_names():
    """Each public name, with the parameters of those that can be called."""
    found = {}
    for module in (ns, ns.methods, ns.datasets):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            is_result = dataclasses.is_dataclass(thing) and hasattr(thing, "to_frame")
            found[path] = parameters(thing) if callable(thing) and not is_result else None
            if not inspect.isclass(thing):
                continue
            for member in [*dir(thing), *getattr(thing, "__dataclass_fields__", ())]:
                value = getattr(thing, member, None)
                is_ours = inspect.isfunction(value) and value.__module__.startswith("netsieve")
                if not member.startswith("_"):
                    found[f"{path}.{member}"] = parameters(value) if is_ours else None
    return found


def flags():
    """Each command's options, from its help."""
    import contextlib
    import io
    import re

    from netsieve.__main__ import main

    def help_of(*command):
        with contextlib.redirect_stdout(text := io.StringIO()):
            main([*command, "--help"])
        return text.getvalue()

    commands = re.findall(r"^  (\w+)", help_of().partition("Commands:")[2], re.MULTILINE)
    options = {name: help_of(name).partition("Options:")[2] for name in commands}
    return {name: sorted(set(re.findall(r"--[a-z-]+\b", text))) for name, text in options.items()}


def record(folder):
    folder.mkdir(parents=True)
    objects = fitted_objects()
    for name, thing in objects.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing))
    expected = {f"{name}.pickle": answers(thing) for name, thing in objects.items()}
    for name in ("mlp", "classifier", "rbf", "rbf-classifier"):
        objects[name].network_.save(folder / f"{name}.json")
        expected[f"{name}.json"] = answers(objects[name].network_)
    attributes = {
        name: [key for key in vars(thing) if not key.startswith("_")]
        for name, thing in objects.items()
        if hasattr(thing, "network_") or hasattr(thing, "support_")
    }
    promises = {"answers": expected, "attributes": attributes}
    promises |= {"names": public_names(), "flags": flags()}
    (folder / "promises.json").write_text(json.dumps(promises) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    record(Path(sys.argv[1]))
