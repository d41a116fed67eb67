"""The real tables that the quality benchmarks read from a folder of ``NAME.csv.gz`` files.

Each file has one header row, numeric inputs and its target last.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

CLASSIFICATION = ("spambase", "segment", "satimage")
TWO_TARGETS = ("energy", "naval", "parkinsons")


@dataclass(frozen=True)
class Split:
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def load(folder: Path, name: str) -> tuple[Any, Any]:
    frame = pd.read_csv(Path(folder) / f"{name}.csv.gz")
    if name in TWO_TARGETS:
        return frame.iloc[:, :-2].to_numpy(float), frame.iloc[:, -2:].to_numpy(float)
    target = frame.iloc[:, -1].to_numpy(None if name in CLASSIFICATION else float)
    return frame.iloc[:, :-1].to_numpy(float), target


def split(folder: Path, name: str, most_rows: int | None = None, seed: int = 0) -> Split:
    """Up to ``most_rows`` of a random three quarters for training, and the rest for testing. Rows
    with the same inputs stay on one side, so that learning them by heart earns nothing."""
    X, y = load(folder, name)
    order = np.random.default_rng(seed).permutation(len(X))
    _, first, copies = np.unique(X[order], axis=0, return_index=True, return_inverse=True)
    is_trained = first[copies] < 3 * len(X) // 4
    train, test = order[is_trained], order[~is_trained]
    return Split(X[train[:most_rows]], y[train[:most_rows]], X[test], y[test])


def print_table(rows: Iterable[dict[str, Any]], *, summarize: bool = False) -> None:
    """Markdown, row by row as results arrive, and the mean and median of each column of floats."""

    def show(cells: Iterable[Any]) -> None:
        texts = (f"{c:.{3 if abs(c) < 10 else 1}f}" if isinstance(c, float) else c for c in cells)
        print("|", " | ".join(texts), "|", flush=True)

    seen: list[dict[str, Any]] = []
    for row in rows:
        if not seen:
            show(row)
            show(["---"] * len(row))
        seen.append(row)
        show(row.values())
    numeric = [key for key, value in seen[0].items() if isinstance(value, float)]
    for summary in (np.mean, np.median) if summarize and numeric else ():
        cells = [summary([row[key] for row in seen]) if key in numeric else "" for key in seen[0]]
        show([f"**{summary.__name__}**", *cells[1:]])
