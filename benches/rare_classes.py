"""``shrink`` where 2% of the rows are positive, beside LightGBM with a tuned threshold. Prints a
table of docs/quality.md."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import TunedThresholdClassifierCV

import netsieve as ns
from boosting import tuned_lightgbm
from tables import Split, print_table, split

SHARE, ROWS, SEEDS = 0.02, 8000, 3
# A row is positive if its target is among the highest.
TABLES = ("california", "elevators", "kin-8nm", "bike_hour", "pumadyn-32nm")


def simulated(seed: int) -> Split:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6 * ROWS, 12))
    y = rng.random(len(X)) < expit(1.5 * X[:, 0] + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) - 6.4)
    return Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])


def highest(folder: Path, name: str, seed: int) -> Split:
    data = split(folder, name, ROWS, seed)
    # Targets that were capped have many ties at the top.
    y, y_test = (
        own + 1e-9 * np.random.default_rng(0).random(len(own)) for own in (data.y, data.y_test)
    )
    bar = np.quantile(y, 1 - SHARE)
    return Split(data.X, y > bar, data.X_test, y_test > bar)


def figures(data: Split, seed: int) -> dict[str, float]:
    [boosted] = tuned_lightgbm(data.X, data.y, True).models
    tuned = TunedThresholdClassifierCV(clone(boosted), scoring="f1").fit(data.X, data.y)
    ours = ns.shrink(data.X, data.y, scoring="f1", random_state=seed)
    balanced = clone(boosted).set_params(class_weight="balanced")
    taught = ns.shrink(data.X, data.y, model=balanced, random_state=seed)

    def ratio(model: Any) -> float:
        return float(model.predict_proba(data.X_test)[:, 1].mean() / data.y.mean())

    return {
        "F1": f1_score(data.y_test, ours.predict(data.X_test)),
        "LightGBM's": f1_score(data.y_test, tuned.predict(data.X_test)),
        "mean probability over the share": ratio(ours),
        "from a balanced teacher": ratio(taught),
        "that teacher's own": ratio(balanced.fit(data.X, data.y)),
    }


def rows(folder: Path | None) -> Iterator[dict[str, Any]]:
    for name in ("simulated", *(TABLES if folder else ())):
        runs = [
            figures(
                highest(folder, name, seed) if folder and name in TABLES else simulated(seed), seed
            )
            for seed in range(SEEDS)
        ]
        means = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
        worst = min(run["F1"] - run["LightGBM's"] for run in runs)
        yield {"set": name} | means | {"worst F1 difference": float(worst)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    warnings.simplefilter("ignore")
    print_table(rows(parser.parse_args().data), summarize=True)
