"""RBF networks beside a grid-searched SVR, fastrvm and Nystroem, on rows that none has seen.

    python benches/rbf_quality.py --data FOLDER [regression] [classification] [criteria] ...
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

import netsieve as ns
from tables import CLASSIFICATION, Split, load, print_table, split

NEURONS = 50
# The defaults were chosen on the first group, and the second played no part in that.
TUNING = (
    "kin-8nm",
    "pumadyn-8nm",
    "pumadyn-32nm",
    "boston",
    "concrete",
    "auto_mpg",
    "cpu_act",
    "wine_red",
    "california",
    "tecator",
    "bike_hour",
)
HELD_BACK = (
    "kin-8fm",
    "pumadyn-8fm",
    "abalone",
    "ailerons",
    "elevators",
    "energy",
    "naval",
    "wine_white",
    "parkinsons",
)
DELVE = ("kin-8fm", "kin-8nm", "pumadyn-8fm", "pumadyn-8nm")
Rows = Iterator[dict[str, Any]]


def standard_split(folder: Path, name: str, rows: int, seed: int = 0) -> Split:
    """Standardised for the peers' sake, and with the last target only."""
    data = split(folder, name, rows, seed)
    inputs = StandardScaler().fit(data.X)
    y, y_test = (values.reshape(len(values), -1)[:, -1] for values in (data.y, data.y_test))
    if name not in CLASSIFICATION:
        y, y_test = ((values - y.mean()) / y.std() for values in (y, y_test))
    return Split(inputs.transform(data.X), y, inputs.transform(data.X_test), y_test)


def timed_fit(model: Any, data: Split) -> tuple[Any, float]:
    start = time.process_time()
    return model.fit(data.X, data.y), time.process_time() - start


def gammas(data: Split) -> list[float]:
    return [share / data.X.shape[1] for share in (0.03, 0.1, 0.3, 1.0, 3.0)]


def regression_peers(data: Split) -> dict[str, Any]:
    from fastrvm import RVR

    grid = {"C": [1, 10, 100], "gamma": gammas(data)}
    svr, svr_time = timed_fit(GridSearchCV(SVR(), grid, cv=3), data)
    rvm, rvm_time = timed_fit(RVR(gamma=svr.best_params_["gamma"], fit_intercept=True), data)
    features = Nystroem(n_components=NEURONS, random_state=0)
    pipeline = make_pipeline(features, RidgeCV(np.logspace(-8, 2, 11)))
    search = GridSearchCV(pipeline, {"nystroem__gamma": gammas(data)}, cv=3)
    nystroem, nystroem_time = timed_fit(search, data)
    return {
        "SVR": float(svr.score(data.X_test, data.y_test)),
        "fastrvm": float(r2_score(data.y_test, rvm.predict(data.X_test))),
        "Nystroem": float(nystroem.score(data.X_test, data.y_test)),
        "SVR vectors": float(len(svr.best_estimator_.support_)),
        "fastrvm vectors": float(len(rvm.relevance_)),
        "SVR s": svr_time,
        "fastrvm s": rvm_time,
        "Nystroem s": nystroem_time,
    }
