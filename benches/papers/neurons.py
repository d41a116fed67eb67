"""Barrio, Romero and Belanche: Table 1 and Figure 1."""

from argparse import Namespace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import netsieve as ns

from .page import NoData, Page, load

RUNS, ROWS, NEURONS = 8, 256, 100
STRATEGIES = {"PTA(2,1)": ns.PTA(2, 1), "SFFS": "sffs"}
# Relative error, relative cost and required neurons.
PUBLISHED = {
    "kin-8fm": {"PTA(2,1)": (0.75, 3, 87), "SFFS": (0.67, 14, 79)},
    "kin-8nm": {"PTA(2,1)": (0.67, 3, 84), "SFFS": (0.61, 16, 77)},
    "pumadyn-8fm": {"PTA(2,1)": (0.68, 3, 82), "SFFS": (0.62, 16, 75)},
    "pumadyn-8nm": {"PTA(2,1)": (0.69, 3, 86), "SFFS": (0.58, 15, 76)},
}
PLOTTED = "kin-8nm"


class Outcome(NamedTuple):
    """A strategy against forward selection."""

    errors: Any  # relative, at each size
    costs: Any  # relative, at each size
    cost: float  # relative, for the whole search
    cost_with_trials: float  # also the removal that SFFS weighs and declines after each addition
    required: float  # neurons that match forward selection's last error


def delve(options: Namespace, page: Page) -> None:
    rows, missing = [], []
    for name, published in PUBLISHED.items():
        try:
            X, y = load(partial(ns.datasets.load_delve, name), options.data)
        except NoData as lack:
            missing.append(f"{name} ({lack})")
            continue
        outcomes = mean_outcomes(X, y)
        for strategy, outcome in outcomes.items():
            error, cost, required = published[strategy]
            rows.append(
                {
                    "Set": name,
                    "Strategy": strategy,
                    "Error": f"{outcome.errors[-1]:.2f}",
                    "Paper's error": f"{error:.2f}",
                    "Cost": f"{outcome.cost:.0f}",
                    "With trials": f"{outcome.cost_with_trials:.0f}" if strategy == "SFFS" else "",
                    "Paper's cost": str(cost),
                    "Neurons": f"{outcome.required:.0f}",
                    "Paper's neurons": str(required),
                }
            )
        if name == PLOTTED:
            page.plot("neurons", plot(outcomes))
    if rows:
        page.table("delve", rows)
    if missing:
        raise NoData("; ".join(missing))


def mean_outcomes(X: Any, y: Any) -> dict[str, Outcome]:
    """Over disjoint training sets from the top of the table."""
    if len(X) < RUNS * ROWS:
        raise NoData(f"a DELVE set needs {RUNS * ROWS} rows, but one has {len(X)}")
    runs: dict[str, list[Outcome]] = {label: [] for label in STRATEGIES}
    for rows in np.arange(RUNS * ROWS).reshape(RUNS, ROWS):
        forward = search(X[rows], y[rows], "forward")
        for label, strategy in STRATEGIES.items():
            runs[label].append(compare(search(X[rows], y[rows], strategy), forward))
    return {
        label: Outcome(*(np.mean(field, axis=0) for field in zip(*outcomes, strict=True)))
        for label, outcomes in runs.items()
    }


def search(X: Any, y: Any, strategy: Any) -> ns.SearchPath:
    model = ns.RBFRegressor(
        NEURONS,
        strategy=strategy,
        candidates="rows",
        criterion="sse",
        gamma=1 / (0.3 * X.shape[1]),
        alpha=0,
        scaling="range",
        fit_intercept=False,
        refine=False,
    )
    return model.fit(X, y).path_


def compare(path: ns.SearchPath, forward: ns.SearchPath) -> Outcome:
    sizes = range(1, NEURONS + 1)
    return Outcome(
        [path.sse(size) / forward.sse(size) for size in sizes],
        [path.n_moves(size) / size for size in sizes],
        (path.n_additions + path.n_removals) / NEURONS,
        (2 * path.n_additions + path.n_removals) / NEURONS,
        min((size for size in sizes if path.sse(size) <= forward.sse(NEURONS)), default=np.nan),
    )


def plot(outcomes: dict[str, Outcome]) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    sizes = np.arange(1, NEURONS + 1)
    for (label, outcome), color in zip(outcomes.items(), ("#1f5fa8", "#c8551b"), strict=True):
        error, cost, _ = PUBLISHED[PLOTTED][label]
        for ax, ours, theirs in ((left, outcome.errors, error), (right, outcome.costs, cost)):
            ax.plot(sizes, ours, color=color, label=label)
            ax.plot(NEURONS, theirs, "o", color=color, fillstyle="none", label=f"{label}, paper")
    for ax, quantity in ((left, "Training error"), (right, "Additions and removals")):
        ax.set(xlabel="Neurons", title=quantity, ylabel="Relative to forward selection")
        ax.spines[["top", "right"]].set_visible(False)
    right.legend(frameon=False)
    return figure
