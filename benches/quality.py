"""How good the defaults are on real tables. Prints the tables of docs/quality.md."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.inspection import permutation_importance

import netsieve as ns
import peers
from boosting import Boosted, searched_lightgbm, tuned_lightgbm
from tables import CLASSIFICATION, Split, print_table, split

ROWS = 5000
SMALL = ["boston", "concrete", "energy", "auto_mpg", "tecator"]
LARGE = [
    *("kin-8nm", "pumadyn-8nm", "pumadyn-32nm", "cpu_act", "ailerons", "elevators", "california"),
    *("bike_hour", "abalone", "wine_white", "parkinsons", "naval", *CLASSIFICATION),
]
CHOSEN_ON = [
    *("concrete", "auto_mpg", "kin-8nm", "pumadyn-32nm", "ailerons", "california", "abalone"),
    *("parkinsons", "spambase", "satimage"),
]
CUT_TO_200 = ["kin-8nm", "pumadyn-8nm", "cpu_act", "ailerons", "elevators", "california"]
SUBSET_SIZES = {
    **{"cpu_act": 5, "ailerons": 5, "elevators": 5, "california": 4, "bike_hour": 4},
    **{"kin-8nm": 4, "pumadyn-32nm": 4, "abalone": 4, "wine_white": 4, "concrete": 4},
    **{"segment": 4, "satimage": 6, "spambase": 12},
}

Row = dict[str, Any]


def our_mlp(name: str, **options: Any) -> Any:
    kind = ns.MLPClassifier if name in CLASSIFICATION else ns.MLPRegressor
    return kind(**{"random_state": 0} | options)


def tested(model: Any, data: Split, name: str) -> float:
    return peers.performance(model, data.X_test, data.y_test, name in CLASSIFICATION)


def five_splits(folder: Path, name: str) -> list[Split]:
    return [split(folder, name, ROWS, seed) for seed in range(5)]


def training(folder: Path, cached: Any) -> Iterator[Row]:
    """Test performance of the default MLP beside a grid-searched scikit-learn MLP."""
    X, y = make_friedman1(120_000, 20, noise=1.0, random_state=0)
    sets = [(name, split(folder, name, 200)) for name in CUT_TO_200]
    sets += [(name, split(folder, name, ROWS)) for name in SMALL + LARGE]
    sets += [("Friedman (simulated)", Split(X[:100_000], y[:100_000], X[100_000:], y[100_000:]))]
    for name, data in sets:
        ours = tested(our_mlp(name).fit(data.X, data.y), data, name)
        tuned = cached(peers.tuned_mlp_performance)(data, name in CLASSIFICATION)
        yield {"set": name, "rows": str(len(data.X)), "netsieve": ours, "tuned scikit-learn": tuned}


def shrinking(folder: Path, cached: Any) -> Iterator[Row]:
    """``shrink`` with its defaults beside tuned LightGBM, over three splits. The spread of its size
    and the overlap of its inputs are over three seeds on the first. Defaults were chosen on the
    sets with a star."""
    each = (joblib.delayed(against_lightgbm)(folder, name, cached) for name in SMALL + LARGE)
    yield from joblib.Parallel(-1, return_as="generator")(each)


def against_lightgbm(folder: Path, name: str, cached: Any) -> Row:
    warnings.simplefilter("ignore")
    splits = [split(folder, name, ROWS, seed) for seed in range(3)]
    runs = [shrunk(name, data, n_jobs=1) for data in splits]
    boosted = np.array([tested(lightgbm(name, data, cached), data, name) for data in splits])
    seeds = [runs[0], *(shrunk(name, splits[0], random_state=seed, n_jobs=1) for seed in (1, 2))]
    full, small = (np.array([run[key] for run in runs]) for key in ("full", "small"))
    pairs, sizes = (
        combinations([set(run["inputs"]) for run in seeds], 2),
        [run["parameters"] for run in seeds],
    )
    return {
        "set": name + "*" * (name in CHOSEN_ON),
        "CPU seconds": float(np.median([run["seconds"] for run in runs])),
        "stacks": str(sum(run["stacks"] for run in runs)),
        "inputs": f"{runs[0]['columns']} → {np.median([len(run['inputs']) for run in runs]):.0f}",
        "parameters": float(np.median([run["parameters"] for run in runs])),
        "full": full.mean(),
        "small": small.mean(),
        "worst loss": (full - small).max(),
        "LightGBM": boosted.mean(),
        "lead": (small - boosted).mean(),
        "worst lead": (small - boosted).min(),
        "largest over smallest": max(sizes) / min(sizes),
        "overlap": np.mean([len(a & b) / len(a | b) for a, b in pairs]),
    }


def search_time(folder: Path, cached: Any) -> Iterator[Row]:
    """Seconds on all cores, beside a random search of 30 LightGBM settings with 5 folds."""
    for name in ("concrete", "california", "segment"):
        data, started = split(folder, name, ROWS), time.perf_counter()
        shrunk(name, data)
        ours = time.perf_counter() - started
        searched_lightgbm(data.X, data.y, name in CLASSIFICATION)
        yield {"set": name, "shrink": ours, "search": time.perf_counter() - started - ours}


def shrunk(name: str, data: Split, **options: Any) -> Row:
    task = "classification" if name in CLASSIFICATION else "regression"
    started = time.process_time()
    result = ns.shrink(data.X, data.y, task=task, **{"random_state": 0} | options)
    return {
        "seconds": time.process_time() - started,
        "stacks": result.stack_performance is not None,
        "columns": data.X.shape[1],
        "inputs": result.inputs.tolist(),
        "parameters": result.network.n_parameters,
        "full": tested(result.full_network, data, name),
        "small": tested(result, data, name),
    }


def lightgbm(name: str, data: Split, cached: Any) -> Boosted:
    return cached(tuned_lightgbm)(data.X, data.y, name in CLASSIFICATION)


def teachers(folder: Path, cached: Any) -> Iterator[Row]:
    """``shrink`` from tuned LightGBM, which is fitted without the fifth of the rows that judge."""
    for name in SMALL + LARGE:
        data = split(folder, name, ROWS)
        cut = 4 * len(data.X) // 5
        fitted = Split(data.X[:cut], data.y[:cut], data.X_test, data.y_test)
        trees, held = lightgbm(name, fitted, cached), (data.X[cut:], data.y[cut:])
        taught = shrunk(name, fitted, model=trees.teacher, validation_data=held)
        yield {
            "set": name,
            "LightGBM": tested(trees, data, name),
            "from LightGBM": taught["small"],
            "with no teacher": shrunk(name, data)["small"],
            "parameters": float(taught["parameters"]),
            "times smaller": trees.n_parameters / taught["parameters"],
        }


def pruning(folder: Path, cached: Any) -> Iterator[Row]:
    """Test R² of ``prune_units`` from 128 units to 32, with no fine-tuning."""
    for name in ("kin-8nm", "cpu_act", "bike_hour", "california"):
        data = split(folder, name, ROWS)
        theirs = peers.scaled_mlp(False, hidden_layer_sizes=128, early_stopping=True, max_iter=500)
        models = {
            "ours, relu": our_mlp(name, hidden_layer_sizes=128).fit(data.X, data.y),
            "ours, tanh": our_mlp(name, hidden_layer_sizes=128, activation="tanh").fit(
                data.X, data.y
            ),
            "scikit-learn, relu": cached(peers.fitted)(theirs, data.X, data.y),
        }
        for label, model in models.items():
            pruned = ns.prune_units(model, data.X, data.y, hidden_layer_sizes=32)
            before, after = tested(model, data, name), tested(pruned, data, name)
            yield {
                "set": name,
                "network": label,
                "128": before,
                "32": after,
                "loss": before - after,
            }


def subsets(folder: Path, cached: Any) -> Iterator[Row]:
    """Test performance of one scikit-learn MLP retrained on each tool's pick, over five splits."""
    for name, count in SUBSET_SIZES.items():
        splits = five_splits(folder, name)
        scores = np.array([judged_picks(name, data, count, cached) for data in splits])
        ours, boosted, permuted = scores.mean(axis=0)
        yield {
            "set": name,
            "inputs": f"{count} of {splits[0].X.shape[1]}",
            "netsieve": ours,
            "RFE with LightGBM": boosted,
            "permutation": permuted,
            "lead": ours - max(boosted, permuted),
            "lead in the worst split": np.min(scores[:, 0] - scores[:, 1:].max(axis=1)),
        }


def judged_picks(name: str, data: Split, count: int, cached: Any) -> list[float]:
    classify = name in CLASSIFICATION
    task = "classification" if classify else "regression"
    selector = ns.InputSelector(n_features_to_select=count, task=task, random_state=0)
    picks = [
        selector.fit(data.X, data.y).get_support(indices=True),
        cached(peers.lightgbm_rfe)(data.X, data.y, count, classify),
        cached(peers.permutation_pick)(data.X, data.y, count, classify),
    ]
    return [cached(peers.subset_performance)(data, pick.tolist(), classify) for pick in picks]


def needles(folder: Path, cached: Any) -> Iterator[Row]:
    """The inputs, from 1, that the defaults keep on pumadyn-32nm."""
    for seed in range(10):
        data = split(folder, "pumadyn-32nm", ROWS, seed)
        selector = ns.InputSelector(random_state=seed).fit(data.X, data.y)
        picks = {
            "shrink": ns.shrink(data.X, data.y, random_state=seed).inputs,
            "InputSelector": selector.get_support(indices=True),
        }
        yield {"seed": str(seed)} | {tool: str(pick + 1) for tool, pick in picks.items()}


def closeness(folder: Path, cached: Any) -> Iterator[Row]:
    """The mean absolute difference from full retraining's scores, on the test rows."""
    for name in ("cpu_act", "elevators", "california"):
        data = split(folder, name, ROWS)
        model, held_out = our_mlp(name).fit(data.X, data.y), (data.X_test, data.y_test)
        truth, ours = (
            ns.input_relevance(
                model, data.X, data.y, method=method, validation_data=held_out, random_state=0
            ).scores
            for method in ("full_retraining", "partial_retraining")
        )
        theirs = permutation_importance(model, *held_out, random_state=0).importances_mean
        errors = np.abs(ours - truth).mean(), np.abs(theirs - truth).mean()
        yield {
            "set": name,
            "partial retraining": f"{errors[0]:.4f}",
            "permutation": f"{errors[1]:.4f}",
            "times closer": f"{errors[1] / errors[0]:.1f}",
        }


PARTS: dict[str, Callable[[Path, Any], Iterator[Row]]] = {
    part.__name__: part
    for part in (
        shrinking,
        search_time,
        teachers,
        subsets,
        needles,
        closeness,
        pruning,
        training,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of NAME.csv.gz files")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", category=UserWarning)
    # LightGBM's replacement for this argument fails on text labels.
    warnings.filterwarnings("ignore", ".*eval_set")
    cached = joblib.Memory(arguments.cache, verbose=0).cache
    for name in arguments.only:
        print(f"\n{PARTS[name].__doc__}\n")
        print_table(PARTS[name](arguments.data, cached), summarize=True)


if __name__ == "__main__":
    main()
