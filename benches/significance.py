"""The level, power and time of ``significance``, beside hidimstat's CFICV and LOCOCV.

    python benches/significance.py level --data FOLDER
    python benches/significance.py time

All three use five folds and one thread. The peers are given netsieve's
perceptron, in the shape that ``significance`` uses, and otherwise keep their defaults. The times
are also taken with scikit-learn's perceptron.
"""

import argparse
import contextlib
import io
import json
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.neural_network import MLPRegressor

import netsieve as ns
from significance_cases import Case, cases, correlated
from tables import print_table

FIRST_SEED, TIMED_SEED = 20_000, 10_000
LEVEL = 0.05


def ours(case: Case, seed: int) -> Any:
    cv = KFold() if case.is_ordered else None
    options = {"cv": cv, "cv_groups": case.subjects, "random_state": seed, "n_jobs": 1}
    return ns.significance(case.X, case.y, **options).p_values


class SubjectFolds(GroupKFold):
    """hidimstat passes no groups to its splitter."""

    def __init__(self, subjects: Any) -> None:
        super().__init__()
        self.subjects = subjects

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        return super().split(X, y, self.subjects)


def squared_error(y: Any, predicted: Any) -> Any:
    """These two equal scikit-learn's metrics, whose checks would take most of CFICV's time."""
    return np.mean((y - predicted) ** 2)


def log_loss(y: Any, shares: Any) -> Any:
    return -np.log(np.where(y, shares[:, 1], shares[:, 0]).clip(np.finfo(float).eps)).mean()


def indicators(column: Any) -> Any:
    """Without the rarest values: CFICV fails on a column that is constant in a fold."""
    return pd.get_dummies(column).loc[:, lambda each: each.sum() >= 5]


def peer(name: str, case: Case, seed: int, model: Any = None) -> Any:
    import hidimstat

    frame, options = pd.DataFrame(case.X), {"loss": squared_error}
    texts = [not pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
    parts = [
        indicators(frame[key]) if is_text else frame[[key]]
        for key, is_text in zip(frame, texts, strict=True)
    ]
    if any(texts):
        starts = np.cumsum([0, *(part.shape[1] for part in parts)])
        groups = {key: list(range(*starts[i : i + 2])) for i, key in enumerate(frame)}
        options["features_groups"] = groups
    X = np.hstack([part.to_numpy(float) for part in parts])
    if name == "CFICV":
        kinds = ["categorical" if is_text else "continuous" for is_text in texts]
        options |= {"random_state": seed, "feature_types": kinds}
        options["imputation_model_categorical"] = LogisticRegression()  # the default takes a minute
    kind, cv = ns.MLPRegressor, KFold(shuffle=True, random_state=seed)
    if case.y.dtype == bool:
        kind, cv = ns.MLPClassifier, StratifiedKFold(shuffle=True, random_state=seed)
        options |= {"method": "predict_proba", "loss": log_loss}
    if case.is_ordered or case.subjects is not None:
        cv = KFold() if case.is_ordered else SubjectFolds(case.subjects)
    if model is None:
        model = kind((32,) if len(X) < 2000 else (32, 16), random_state=seed, n_jobs=1)
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bars
        test = getattr(hidimstat, name)(model, cv, **options)
        test.fit_importance(X, case.y * 1)  # LOCOCV cannot take booleans
    return test.pvalues_


THEIR_MLP = MLPRegressor(hidden_layer_sizes=(32, 16), early_stopping=True, random_state=0)
METHODS = {
    "netsieve": ours,
    **{name: partial(peer, name) for name in ("CFICV", "LOCOCV")},
    **{f"{name}-sklearn": partial(peer, name, model=THEIR_MLP) for name in ("CFICV", "LOCOCV")},
}


def measured(method: str, name: str, make: Any, runs: int, cache: Path | None) -> tuple[Any, Any]:
    """Which inputs pass and which matter, for each run. Finished runs are kept in ``cache``."""
    path = cache and cache / f"{method} {name}.json"
    records = json.loads(path.read_text()) if path and path.exists() else []
    for seed in range(FIRST_SEED + len(records), FIRST_SEED + runs):
        case = make(np.random.default_rng(seed))
        records.append([METHODS[method](case, seed).tolist(), case.truth.tolist()])
        if path:
            path.write_text(json.dumps(records))
    values = np.array(records[:runs], float)
    return values[:, 0] <= LEVEL, values[:, 1] > 0


def level_rows(arguments: Any) -> Any:
    for name, make in cases(arguments.data).items():
        if arguments.cases and name not in arguments.cases:
            continue
        passed, needed = measured("netsieve", name, make, arguments.runs, arguments.cache)
        worst = ((passed & ~needed).sum(axis=0) / np.maximum((~needed).sum(axis=0), 1)).max()
        row = {"Case": name, "False positives": passed[~needed].mean(), "Worst input": worst}
        row["Power"] = passed[needed].mean()
        for method in ("CFICV", "LOCOCV"):
            theirs, _ = measured(method, name, make, arguments.runs, arguments.cache)
            row[f"{method}: false positives"] = theirs[~needed].mean()
            row[f"{method}: power"] = theirs[needed].mean()
        yield row


def time_rows(methods: list[str]) -> Any:
    case = correlated(np.random.default_rng(TIMED_SEED), 0.5, 5000, 40)
    for method in ("netsieve", "CFICV"):  # their imports are not timed
        METHODS[method](correlated(np.random.default_rng(0), 0.5, 50), 0)
    for method in methods:
        start = time.process_time()
        passed = METHODS[method](case, TIMED_SEED) <= LEVEL
        found = f"{passed[case.truth].sum()} of 5, and {passed[~case.truth].sum()} of 35 idle"
        yield {"Method": method, "CPU seconds": time.process_time() - start, "Found": found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["level", "time"])
    parser.add_argument("--data", type=Path, help="the folder of real tables")
    parser.add_argument("--cache", type=Path, help="a folder in which finished runs are kept")
    parser.add_argument("--cases", nargs="*")
    parser.add_argument("--methods", nargs="*", default=list(METHODS), help="those to time")
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_table(
        level_rows(arguments) if arguments.what == "level" else time_rows(arguments.methods)
    )


if __name__ == "__main__":
    main()
