"""Whether the figures can be believed, on made tables whose truth is known.

    python benches/trust.py [--only PART ...] [--runs N]

Each run takes one thread, and runs are spread over the cores.
"""

import argparse
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import make_friedman1
from sklearn.utils.class_weight import compute_sample_weight

import netsieve as ns
import peers
import rows
from significance_cases import NEEDED, correlated, normal_inputs, signal
from simulated import PROBLEMS
from tables import print_table

Row = dict[str, Any]
SIZES = [30, 100, 300, 1000, 3000, 10_000]


def each(work: Callable[..., Any], jobs: Iterable[Any]) -> Any:
    def quietly(job: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return work(job)

    return np.array(Parallel(-1)(delayed(quietly)(job) for job in jobs), float)


def medical(runs: int) -> Iterator[Row]:
    """1300 independent people, many of whom agree in all three inputs by chance."""

    def run(seed: int) -> list[float]:
        X, y = rows.medical(seed)
        result = ns.shrink(X, y, random_state=seed, n_jobs=1)
        tests = ns.significance(X, y, random_state=seed, n_jobs=1)
        return [result.learned, result.performance, tests.p_values[tests.names.index("age")]]

    learned, performance, p_values = each(run, range(runs or 12)).T
    yield {
        "`learned`": f"{learned.sum():.0f} of {len(learned)}",
        "lowest `performance`": performance.min(),
        "highest": performance.max(),
        "age's largest p-value": f"{p_values.max():.1g}",
    }


def repeats(runs: int) -> Iterator[Row]:
    """Test performance from 150 noisy rows, and from the same rows four times over."""

    def run(name: str, seed: int) -> list[float]:
        X, y = make_friedman1(5150, 6, noise=3.0, random_state=seed)
        classify = name.endswith("Classifier")
        y = y > np.median(y) if classify else y
        model = getattr(ns, name)(random_state=seed, n_jobs=1)
        fits = (model.fit(np.tile(X[:150], (n, 1)), np.tile(y[:150], n)) for n in (1, 4))
        return [peers.performance(fit, X[150:], y[150:], classify) for fit in fits]

    names = [f"{a}{b}" for a in ("MLP", "RBF", "Shrink") for b in ("Regressor", "Classifier")]
    for name in [*names, "SAOCIFRegressor"]:
        once, repeated = each(partial(run, name), range(runs or 5)).T
        gap = np.abs(once - repeated).max()
        yield {
            "estimator": name,
            "once": once.mean(),
            "four times": repeated.mean(),
            "largest gap": gap,
        }


def dependent(runs: int) -> Iterator[Row]:
    """Rows that belong together, a target that no input explains, and default settings."""

    def timed(seed: int) -> Any:
        X, y = rows.drifting(seed)
        return X.set_axis(pd.date_range("2024-01-01", periods=len(X), freq="h")), y

    def named(seed: int) -> Any:
        X, y, subject = rows.visits(seed)
        return X.assign(patient=[f"p{number}" for number in subject]), y

    def run(make: Any, seed: int) -> list[float]:
        X, y = make(seed)[:2]
        result = ns.shrink(X, y, random_state=seed, n_jobs=1)
        passed = ns.significance(X, y, random_state=seed, n_jobs=1).p_values[:5] <= 0.05
        return [result.learned, result.performance, passed.mean()]

    cases = {
        "random walks with a time index": timed,
        "random walks without one": rows.drifting,
        "60 patients, named in a column": named,
        "60 patients, not named": rows.visits,
    }
    for name, make in cases.items():
        learned, performance, passed = each(partial(run, make), range(runs or 20)).T
        yield {
            "table": name,
            "`learned`": f"{learned.sum():.0f} of {len(learned)}",
            "highest `performance`": performance.max(),
            "inputs that pass at 5%": f"{passed.mean():.1%}",
        }


def level(runs: int) -> Iterator[Row]:
    """The share of idle inputs that ``significance`` passes at the 5% level."""

    def run(count: int, kind: str, seed: int) -> list[float]:
        rng = np.random.default_rng([count, seed])
        x, weights = normal_inputs(rng, 0.5, count), None
        y = signal(x) + rng.normal(size=count)
        if "positives" in kind:
            latent = 2 * signal(x) + rng.logistic(size=count)
            y = latent > np.quantile(latent, 0.94)
        if "balanced" in kind:
            weights = compute_sample_weight("balanced", y)
        elif "log-normal" in kind:
            weights = rng.lognormal(0, 1, count)
        found = ns.significance(x, y, sample_weight=weights, random_state=seed, n_jobs=1)
        passed = found.p_values <= 0.05
        return [passed[NEEDED:].mean(), passed[:NEEDED].mean()]

    kinds = ["values", "values, log-normal weights", "6% positives"]
    for kind in [*kinds, "6% positives, balanced weights", "6% positives, log-normal weights"]:
        row = {"target": kind}
        for count in (300, 1000):
            idle, needed = each(partial(run, count, kind), range(runs or 100)).mean(axis=0)
            row |= {f"idle, {count} rows": f"{idle:.1%}", f"needed, {count} rows": f"{needed:.0%}"}
        yield row


def true_relevances(correlation: float) -> Any:
    """E Var(signal | the others) / Var y, by redrawing each input given the others."""
    rng = np.random.default_rng(0)
    x = normal_inputs(rng, correlation, 400_000)
    precision, values, losses = np.linalg.inv(np.cov(x.T)), signal(x), []
    for j, own in enumerate(precision):
        other = x.copy()
        other[:, j] += rng.normal(size=len(x)) / np.sqrt(own[j]) - x @ own / own[j]
        losses.append(np.mean((values - signal(other)) ** 2) / 2)
    return np.array(losses) / (values.var() + 1)


def relevance(runs: int) -> Iterator[Row]:
    """How often the 90% intervals of ``significance`` hold an input's true relevance."""

    def run(count: int, correlation: float, truth: Any, seed: int) -> Any:
        case = correlated(np.random.default_rng([count, seed]), correlation, count)
        found = ns.significance(case.X, case.y, alpha=0.1, random_state=seed, n_jobs=1)
        return [found.intervals[:, 0] > truth, found.intervals[:, 1] < truth]

    for correlation in (0, 0.8):
        truth = true_relevances(correlation)
        for count in (300, 1000, 3000):
            misses = each(partial(run, count, correlation, truth), range(runs or 40))
            covered = 1 - misses.sum(axis=1)
            yield {
                "correlation": f"{correlation:g}",
                "rows": str(count),
                "all inputs": f"{covered.mean():.1%}",
                "needed": f"{covered[:, :NEEDED].mean():.1%}",
                "idle": f"{covered[:, NEEDED:].mean():.1%}",
                "truth above the interval": f"{misses[:, 1, :NEEDED].mean():.1%}",
            }


def promise(runs: int) -> Iterator[Row]:
    """What ``shrink`` loses on 100,000 new rows of simulated problems, for a max_drop of 0.01."""
    found = {}
    for count in SIZES:
        jobs = [(key, count, seed) for key in PROBLEMS for seed in range(runs or 5)]
        found[str(count)] = each(shrunk, jobs)
        yield promise_row(str(count), found[str(count)])
    yield promise_row("all", np.vstack(list(found.values())))


def shrunk(job: tuple[tuple[str, str], int, int]) -> list[float]:
    (key, count, _), seed = job, zlib.crc32(repr(job).encode()) // 2
    X, y = PROBLEMS[key](count + 100_000, seed)
    result = ns.shrink(X[:count], y[:count], task=key[0], random_state=seed, n_jobs=1)
    full, small = (
        peers.performance(model, X[count:], y[count:], key[0] == "classification")
        for model in (result.full_network, result)
    )
    (low, high), (least, most) = result.loss_interval, result.performance_interval
    covered = low - 1e-9 <= full - small <= high + 1e-9, least <= small <= most
    size = result.network.n_parameters
    return [full - small, *covered, result.performance - small, result.learned, size]


def promise_row(label: str, runs: Any) -> Row:
    loss, has_loss, has_performance, optimism, learned, parameters = runs.T
    return {
        "rows": label,
        "mean loss": f"{loss.mean():.4f}",
        "worst": f"{loss.max():.4f}",
        "above 0.01": f"{np.mean(loss > 0.01):.1%}",
        "`loss_interval` covers": f"{has_loss.mean():.1%}",
        "`performance_interval` covers": f"{has_performance.mean():.1%}",
        "`performance` less the truth": f"{optimism.mean():.3f}",
        "`learned`": f"{learned.mean():.0%}",
        "median parameters": f"{np.median(parameters):.0f}",
    }


def noise(runs: int) -> Iterator[Row]:
    """How often pure noise counts as learned. Half of the runs have two classes."""

    def run(count: int, columns: int, copies: int, seed: int) -> list[float]:
        table = np.random.default_rng([count, seed]).normal(size=(count, columns + 1))
        y, *X = np.tile(table, (copies, 1)).T
        result = ns.shrink(np.transpose(X), y > 0 if seed % 2 else y, random_state=seed, n_jobs=1)
        return [result.learned, result.performance]

    for shape in [(60, 10, 1), (100, 30, 1), (200, 5, 2), (1000, 10, 1)]:
        learned, performance = each(partial(run, *shape), range(runs or 40)).T
        yield {
            "table": f"{shape[0]} × {shape[1]}" + ", each row twice" * (shape[2] > 1),
            "`learned`": f"{learned.sum():.0f} of {len(learned)}",
            "highest `performance`": performance.max(),
        }


PARTS = {p.__name__: p for p in (medical, repeats, dependent, noise, promise, level, relevance)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=0, help="for each case, if not the usual")
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n{PARTS[name].__doc__}\n")
        print_table(PARTS[name](arguments.runs))


if __name__ == "__main__":
    main()
