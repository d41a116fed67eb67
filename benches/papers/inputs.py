"""Van de Laar, Heskes and Gielen: Table 2 and Figures 1 and 2."""

from argparse import Namespace
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure

import netsieve as ns

from .backpropagation import accepted, descend
from .page import Page, load

# The paper's methods, with its Table 2: of 100 networks, the first two and the last two right.
PUBLISHED = {
    "constant_substitution": (99, 99),
    "translation": (99, 100),
    "permutation": (100, 100),
    "average_substitution": (99, 100),
    "linear_substitution": (99, 100),
    "obs": (98, 82),
    "absolute_derivative": (0, 48),
    "weight_analysis": (99, 100),
    "partial_retraining": (99, 100),
}
ONLY_DESCRIBED = (
    "knn_substitution",
    "parzen_substitution",
    "network_substitution",
    "ocd",
    "ard",
    "full_retraining",
)
METHODS = (*PUBLISHED, *ONLY_DESCRIBED)

Fitted = tuple[ns.Network, Any, Any]  # with the rows that it has seen
Paths = dict[str, list[ns.EliminationPath]]


def rule_plus_exception(options: Namespace, page: Page) -> None:
    X, y = ns.datasets.rule_plus_exception()

    def attempt(rng: np.random.Generator) -> Fitted | None:
        network = descend(X, y, units=2, bound=0.5, epochs=8000, rng=rng)
        return (network, X, y) if np.array_equal(network.predict(X) > 0.5, y) else None

    rows = []
    for method, paths in eliminations("rule-plus-exception", attempt, options).items():
        first, last = PUBLISHED.get(method, ("", ""))
        rows.append(
            {
                "Method": f"`{method}`",
                "First two right": str(sum(set(path.order[:2]) == {4, 5} for path in paths)),
                "Paper, first": str(first),
                "Last two right": str(sum(set(path.order[-2:]) == {0, 1} for path in paths)),
                "Paper, last": str(last),
            }
        )
    page.table("rule", rows)


def friedman(options: Namespace, page: Page) -> None:
    def attempt(rng: np.random.Generator) -> Fitted | None:
        X, y = ns.datasets.friedman(400, random_state=rng)
        network = descend(X, y, units=5, bound=0.1, epochs=6000, rng=rng, held_out=200)
        return (network, X, y) if network.performance(X[200:], y[200:]) >= 0.9 else None

    paths = eliminations("Friedman", attempt, options)
    report(page, "friedman", qualities(paths, ns.datasets.friedman_performance))


def boston(options: Namespace, page: Page) -> None:
    X, y = load(ns.datasets.load_boston, options.data)
    seen, test = np.split(np.random.default_rng(options.seed).permutation(len(X)), [380])

    def attempt(rng: np.random.Generator) -> Fitted:
        rows = rng.permutation(seen)
        network = descend(X[rows], y[rows], units=4, bound=0.1, epochs=2000, rng=rng, held_out=76)
        return network, X[rows], y[rows]

    paths = eliminations("Boston housing", attempt, options)
    estimate = ns.retrained_performance(
        paths["permutation"][0].network(6),
        X[seen],
        y[seen],
        validation_data=(X[test], y[test]),
        n_networks=options.networks,
        random_state=options.seed,
    )
    report(page, "boston", qualities(paths, estimate))


def eliminations(title: str, attempt: Callable[[Any], Fitted | None], options: Namespace) -> Paths:
    """Every method's path for each of the same well-trained networks."""
    networks, tries = accepted(attempt, options.networks, options.seed)
    print(f"{title}: kept {len(networks)} of {tries} networks", flush=True)

    def eliminate(seed: int, fitted: Fitted) -> list[ns.EliminationPath]:
        return [
            ns.backward_elimination(*fitted, method=method, random_state=seed, n_jobs=1)
            for method in METHODS
        ]

    found = Parallel(-1)(delayed(eliminate)(*entry) for entry in enumerate(networks))
    return {method: [paths[index] for paths in found] for index, method in enumerate(METHODS)}


def qualities(paths: Paths, subset_performance: Callable[[Any], float]) -> dict[str, Any]:
    """For each method, Q as (networks, sizes), the smallest size first."""
    remembered = cache(subset_performance)

    def at_each_size(path: ns.EliminationPath) -> list[float]:
        found = ns.quality(path, lambda columns: remembered(tuple(columns.tolist())))
        return [found[size] for size in sorted(found)]

    return {method: np.array([at_each_size(path) for path in paths[method]]) for method in paths}


def report(page: Page, name: str, found: dict[str, Any]) -> None:
    def row(method: str, means: Any) -> dict[str, str]:
        sizes = {str(size): f"{mean:.3f}" for size, mean in enumerate(means[:5], 1)}
        return {"Method": f"`{method}`", **sizes, "All sizes": f"{means.mean():.3f}"}

    ranked = sorted(found, key=lambda method: -found[method].mean())
    page.table(name, [row(method, found[method].mean(0)) for method in ranked])
    figure = Figure((11, 6.2), layout="constrained")
    axes = figure.subplots(3, 5, sharex=True, sharey=True)
    for ax, (method, values) in zip(axes.flat, found.items(), strict=True):
        sizes = np.arange(1, values.shape[1] + 1)
        color = "#1f5fa8" if method in PUBLISHED else "#777777"
        ax.axhline(1, color="#dddddd", linewidth=1)
        ax.errorbar(sizes, values.mean(0), values.std(0), color=color, marker=".", elinewidth=0.8)
        ax.set_title(method, fontsize=10)
        ax.set_xticks(sizes)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Inputs left")
    figure.supylabel("Quality Q: mean and standard deviation")
    page.plot(name, figure)
