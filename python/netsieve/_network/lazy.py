"""Predictions for a Dask frame or array, made only when they are computed."""

from typing import Any

import numpy as np

from .._data.table import Table
from .._data.targets import Labels
from .ends import HasEnds, ends_of


def is_lazy(X: Any) -> bool:
    """xarray has the method even where its values are in memory."""
    return hasattr(type(X), "__dask_graph__") and X.__dask_graph__() is not None


def lazily(network: HasEnds, method: str, X: Any, n_jobs: int | None, **options: Any) -> Any:
    """The network's ``method`` on each block of rows. A frame gives a Series or a frame with its
    index, and an array an array. Dask spreads the blocks over the cores, so each gets one thread.

    With ``return_std``, the values and the deviations are two such results."""
    model = ends_of(network)
    options["n_jobs"] = n_jobs or 1
    if isinstance(model.target, Labels) and model.target.is_multilabel:
        names = model.target.classes.tolist()
        dtype = np.dtype(np.float64 if method == "predict_proba" else np.int64)
    elif isinstance(model.target, Labels):
        is_shares, classes = method == "predict_proba", model.target.classes
        names = classes.tolist() if is_shares else list(model.target.names or [None])
        dtype = np.dtype(np.float64) if is_shares else classes.dtype
    else:
        width, dtype = model.target.width, np.dtype(np.float64)
        names = list(model.target.names or (range(width) if width > 1 else [None]))
    count = 2 if options.get("return_std") else 1
    step = _Step(network, method, options, count * len(names), dtype)
    if not hasattr(X, "columns"):
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, but its shape is {X.shape}")
        X = (X.data if hasattr(X, "dims") else X).rechunk({1: -1})
        whole = X.map_blocks(
            step, chunks=(X.chunks[0], (step.width,)), meta=np.empty((0, 0), dtype)
        )
        parts = [whole[:, j * len(names) : (j + 1) * len(names)] for j in range(count)]
        parts = [part[:, 0] if len(names) == 1 else part for part in parts]
    else:
        import pandas as pd

        # A missing column is refused now, and Dask need not load the others.
        sample = pd.DataFrame([[0] * len(X.columns)], columns=X.columns)
        table = Table.of(sample)
        places = [place for place in model.encoding.locate(table) if place is not None]
        if model.encoding.named and table.names is not None:
            X = X[list(X.columns[places])]
        whole = X.map_partitions(step.framed, meta=step.framed(sample.iloc[:0]).dtypes.to_dict())
        parts = [whole[list(range(j * len(names), (j + 1) * len(names)))] for j in range(count)]
        parts = [
            part[part.columns[0]].rename(names[0])
            if len(names) == 1
            else part.rename(columns=dict(zip(part.columns, names, strict=True)))
            for part in parts
        ]
    return parts[0] if count == 1 else tuple(parts)


class _Step:
    """All of one block's results, side by side."""

    def __init__(
        self, network: HasEnds, method: str, options: dict[str, Any], width: int, dtype: Any
    ) -> None:
        self.network, self.method, self.options = network, method, options
        self.width, self.dtype = width, dtype

    def __call__(self, block: Any) -> Any:
        if not len(block):
            return np.empty((0, self.width), self.dtype)
        found = getattr(self.network, self.method)(block, **self.options)
        return np.column_stack(found if isinstance(found, tuple) else [found])

    def framed(self, block: Any) -> Any:
        return type(block)(self(block), index=block.index)
