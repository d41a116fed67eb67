"""Free runs on real dynamic systems, beside a linear model, SysIdentPy's FROLS and fastcan's NARX.

Every tool is offered the same lags, starts from the same measured rows, and runs on one core. The
peers' degree and number of terms are chosen by a free run on the last fifth of the fitted rows.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import boards
import netsieve as ns
from tables import print_table

SEEDS = range(5)
# The longest lag of the inputs, and of the output.
LAGS = {"tanks": (10, 10), "silverbox": (4, 4), "debutanizer": (10, 3), "sulfur": (10, 3)}

Row = dict[str, Any]
Simulator = Callable[[Any, Any], Any]


class System(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    lags: int
    target_lags: int

    def error(self, simulate: Simulator) -> float:
        """Of a free run, after the rows that start it."""
        start = max(self.lags, self.target_lags)
        with np.errstate(all="ignore"):
            misses = np.ravel(simulate(self.X_test, self.y_test[:start])) - self.y_test
            return float(np.nan_to_num(np.sqrt(np.mean(misses[start:] ** 2)), nan=np.inf))


def load(folder: Path, name: str) -> System:
    def read(stem: str) -> Any:
        return (
            pd.read_csv(folder / "series" / f"{stem}.csv.gz")
            .drop(columns="y2", errors="ignore")
            .to_numpy(float)
        )

    if name == "tanks":
        fit, test = read("tanks_fit"), read("tanks_test")
    elif name == "silverbox":  # in mV
        fit, test = np.split(1000 * read(name)[40_650:127_400], [105_712 - 40_650])
    else:
        fit, test = np.split(rows := read(name), [2 * len(rows) // 3])
    return System(fit[:, :-1], fit[:, -1], test[:, :-1], test[:, -1], *LAGS[name])


def ours(system: System, seed: int, **options: Any) -> Any:
    lags = {"lags": system.lags, "target_lags": system.target_lags}
    return ns.shrink_series(
        system.X, system.y, horizon="free", random_state=seed, n_jobs=1, **lags, **options
    )


def linear(system: System) -> tuple[Simulator, int]:
    """ARX, by least squares."""
    start = max(system.lags, system.target_lags)

    def terms(X: Any, y: Any, t: int) -> Any:
        return np.r_[X[t - system.lags : t + 1].ravel(), y[t - system.target_lags : t], 1]

    rows = [terms(system.X, system.y, t) for t in range(start, len(system.y))]
    weights = np.linalg.lstsq(rows, system.y[start:])[0]

    def simulate(X: Any, y_start: Any) -> Any:
        y = np.r_[y_start, np.zeros(len(X) - start)]
        for t in range(start, len(X)):
            y[t] = terms(X, y, t) @ weights
        return y

    return simulate, len(weights)


def frols(system: System, degree: int, terms: int) -> Simulator:
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS

    # It counts lags from 1, so X is moved one row ahead to offer it lag 0 too.
    def ahead(X: Any) -> Any:
        return np.vstack([X[1:], X[-1:]])

    own, width = list(range(1, system.lags + 2)), system.X.shape[1]
    model = FROLS(
        order_selection=False,
        n_terms=terms,
        ylag=system.target_lags,
        xlag=own if width == 1 else [own] * width,
        basis_function=Polynomial(degree=degree),
    ).fit(X=ahead(system.X), y=system.y[:, None])

    def simulate(X: Any, y_start: Any) -> Any:
        padded = np.r_[y_start[:1], y_start][-model.max_lag :, None]
        skipped = len(y_start) + 1 - len(padded)
        found = model.predict(X=np.vstack([X[:1], ahead(X)])[skipped:], y=padded)
        return np.r_[np.zeros(skipped), found.ravel()][1:]

    return simulate


def fastcan(system: System, degree: int, terms: int) -> Simulator:
    """Fitted one step ahead. Refining it on its simulation takes minutes on the smallest set."""
    from fastcan.narx import make_narx

    delay = max(system.lags, system.target_lags)
    model = make_narx(system.X, system.y, terms, max_delay=delay, poly_degree=degree, verbose=0)
    model.fit(system.X, system.y)
    return lambda X, y_start: model.predict(X, y_init=y_start)


def tuned(fit: Callable[[System, int, int], Simulator], system: System) -> tuple[Simulator, int]:
    cut = 4 * len(system.y) // 5
    inner = system._replace(
        X=system.X[:cut], y=system.y[:cut], X_test=system.X[cut:], y_test=system.y[cut:]
    )
    # With several inputs, the cubes of all lags are too many.
    degrees = (1, 2, 3) if system.X.shape[1] == 1 else (1, 2)

    def error(settings: tuple[int, int]) -> float:
        try:
            return inner.error(fit(inner, *settings))
        except (ValueError, OverflowError, np.linalg.LinAlgError):
            return np.inf

    degree, terms = min(product(degrees, (8, 16)), key=error)
    return fit(system, degree, terms), terms


def free_runs(folder: Path, names: list[str]) -> Iterator[Row]:
    """netsieve's root mean squared error: the median and the worst of five seeds."""
    for name in names:
        system, runs = load(folder, name), []
        for seed in SEEDS:
            started = time.perf_counter()
            result = ours(system, seed)
            seconds = time.perf_counter() - started
            errors = [system.error(own.simulate) for own in (result, result.full_network)]
            runs.append((*errors, result.network.n_parameters, seconds))
        error, full, parameters, seconds = np.median(runs, axis=0).tolist()
        yield {
            "set": name,
            "error": error,
            "worst": max(runs)[0],
            "full network": full,
            "parameters": parameters,
            "seconds": seconds,
        }


def peers(folder: Path, names: list[str]) -> Iterator[Row]:
    """The peers' error, terms and seconds, tuning included."""
    tools: dict[str, Callable[[System], tuple[Simulator, int]]] = {
        "linear": linear,
        "SysIdentPy": lambda system: tuned(frols, system),
        "fastcan": lambda system: tuned(fastcan, system),
    }
    for name, (tool, fit) in product(names, tools.items()):
        system, started = load(folder, name), time.perf_counter()
        simulate, terms = fit(system)
        seconds = time.perf_counter() - started
        yield {
            "set": name,
            "tool": tool,
            "error": system.error(simulate),
            "terms": str(terms),
            "seconds": seconds,
        }


def made_system(seed: int, rows: int = 3000) -> tuple[Any, Any, dict[str, list[int]]]:
    """Twenty slow signals that share a drift. Three drive y, by a line, a bend and a product."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 20)) + 0.5 * rng.normal(size=(rows, 1))
    for t in range(1, rows):
        X[t] = 0.7 * X[t - 1] + 0.64 * X[t]
    (a, b, c), (i, j, k), y = (
        rng.choice(20, 3, replace=False),
        rng.integers(0, 8, 3),
        np.zeros(rows),
    )
    for t in range(8, rows):
        u, v, w = X[t - i, a], X[t - j, b], X[t - k, c]
        y[t] = 0.7 * y[t - 1] + 0.5 * u + 0.6 * np.tanh(2 * v) + 0.3 * u * w
    return X, y + 0.1 * rng.normal(size=rows), {f"x{a}": [i], f"x{b}": [j], f"x{c}": [k]}


def true_signals(folder: Path, names: list[str]) -> Iterator[Row]:
    """Of twenty made systems, those that keep just the true signals, and their true lags."""
    found = []
    for seed in range(20):
        X, y, truth = made_system(seed)
        result = ns.shrink_series(X, y, lags=8, target_lags=2, horizon="free", random_state=seed)
        has_lags = all(lag in result.lags.get(name, ()) for name, (lag,) in truth.items())
        found.append((set(result.names) == set(truth), has_lags))
    yield dict(
        zip(
            ("just the true signals", "with their true lags"),
            map(str, np.sum(found, axis=0)),
            strict=True,
        )
    )


def firmware(folder: Path, names: list[str]) -> Iterator[Row]:
    """The tanks' model in int16: reset and step as linked for a Cortex-M0, and its error."""
    system = load(folder, "tanks")
    for seed in SEEDS:
        result = ours(system, seed, dtype="int16")
        with tempfile.TemporaryDirectory() as scratch:
            result.quantized.to_c(source := Path(scratch) / "tanks.c", name="tanks")
            code, others = (
                boards.compiled(source, "cortex-m0"),
                "-Wl,-u,tanks_reset,-u,tanks_measure_fixed",
            )
            flash = boards.linked(code, "cortex-m0", "tanks_step_fixed", others).flash
        exact, rounded = (system.error(own.simulate) for own in (result.network, result.quantized))
        yield {
            "seed": str(seed),
            "bytes": str(flash),
            "float64": exact,
            "int16": rounded,
            "ratio": rounded / exact,
        }


PARTS = {part.__name__: part for part in (free_runs, peers, true_signals, firmware)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds series/")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--sets", choices=LAGS, nargs="+", default=list(LAGS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.only:
        print(f"\n{PARTS[name].__doc__}\n")
        with threadpool_limits(1):
            print_table(PARTS[name](arguments.data, arguments.sets))


if __name__ == "__main__":
    main()
