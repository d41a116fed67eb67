"""Van de Laar, Heskes and Gielen: Table 2 and Figures 1 and 2."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure

import netsieve as ns

from .backpropagation import Fitted, descend, train_until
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

Paths = dict[str, list[ns.EliminationPath]]


def rule_plus_exception(options: Namespace, page: Page) -> None:
    X, y = ns.datasets.rule_plus_exception()

    def attempt(rng: np.random.Generator) -> Fitted:
        network = descend(X, y, units=2, bound=0.5, epochs=8000, rng=rng)
        return Fitted(network, X, y, np.array_equal(network.predict(X) > 0.5, y))

    good, rejected = train_until(attempt, options.networks, options.seed)
    rows = []
    for method, paths in eliminations(good).items():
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
    page.table("rule", rows, f"{len(good)} networks were kept and {len(rejected)} rejected.")


def friedman(options: Namespace, page: Page) -> None:
    def attempt(rng: np.random.Generator) -> Fitted:
        X, y = ns.datasets.friedman(400, random_state=rng)
        network = descend(X, y, units=5, bound=0.1, epochs=6000, rng=rng, held_out=200)
        return Fitted(network, X, y, network.performance(X[200:], y[200:]) >= 0.9)

    good, rejected = train_until(attempt, options.networks, options.seed)
    exact = ns.datasets.friedman_performance
    note = f"{len(good)} networks were kept and {len(rejected)} rejected."
    if rejected:
        [values] = qualities(eliminations(rejected, ["partial_retraining"]), exact).values()
        note += (
            f" On the rejected ones, partial retraining's mean Q is {values.mean():.3f} over all "
            f"sizes, and {values.mean(0).min():.3f} at its worst size."
        )
    report(page, "friedman", qualities(eliminations(good), exact), note)


def boston(options: Namespace, page: Page) -> None:
    X, y = load(ns.datasets.load_boston, options.data)
    seen, test = np.split(np.random.default_rng(options.seed).permutation(len(X)), [380])

    def attempt(rng: np.random.Generator) -> Fitted:
        rows = rng.permutation(seen)
        network = descend(X[rows], y[rows], units=4, bound=0.1, epochs=2000, rng=rng, held_out=76)
        return Fitted(network, X[rows], y[rows])

    networks, _ = train_until(attempt, options.networks, options.seed)
    estimate = ns.retrained_performance(
        networks[0].network,
        X[seen],
        y[seen],
        validation_data=(X[test], y[test]),
        n_networks=options.networks,
        random_state=options.seed,
    )
    note = f"The estimated test R² with all six inputs is {estimate(range(6)):.3f}."
    report(page, "boston", qualities(eliminations(networks), estimate), note)


def eliminations(networks: list[Fitted], methods: Sequence[str] = METHODS) -> Paths:
    """Each method's path for each of the same networks."""

    def eliminate(seed: int, fitted: Fitted) -> list[ns.EliminationPath]:
        network, X, y, _ = fitted
        return [
            ns.backward_elimination(network, X, y, method=method, random_state=seed, n_jobs=1)
            for method in methods
        ]

    found = Parallel(-1)(delayed(eliminate)(*entry) for entry in enumerate(networks))
    return {method: [paths[index] for paths in found] for index, method in enumerate(methods)}


def qualities(paths: Paths, subset_performance: Callable[[Any], float]) -> dict[str, Any]:
    """For each method, Q as (networks, sizes), the smallest size first."""
    remembered = cache(subset_performance)

    def at_each_size(path: ns.EliminationPath) -> list[float]:
        found = ns.quality(path, lambda columns: remembered(tuple(columns.tolist())))
        return [found[size] for size in sorted(found)]

    return {method: np.array([at_each_size(path) for path in paths[method]]) for method in paths}


def report(page: Page, name: str, found: dict[str, Any], note: str) -> None:
    def row(method: str, means: Any) -> dict[str, str]:
        sizes = {str(size): f"{mean:.3f}" for size, mean in enumerate(means[:5], 1)}
        overall = {"Worst size": f"{means.min():.3f}", "All sizes": f"{means.mean():.3f}"}
        return {"Method": f"`{method}`", **sizes, **overall}

    ranked = sorted(found, key=lambda method: -found[method].mean())
    page.table(name, [row(method, found[method].mean(0)) for method in ranked], note)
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
