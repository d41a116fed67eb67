"""Runs a fitted scikit-learn model on the rows that check its import."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..._base.checks import optional_module
from ..._data.targets import Labels
from ..._model.model import Model
from ..checking import Cells, check_import
from ..signals import Source


def check_against(original: Any, model: Model, sources: Sequence[Source]) -> None:
    method = "predict_proba" if isinstance(model.target, Labels) else "predict"
    if not hasattr(original, method):  # a mere holder of a network predicts nothing itself
        return

    def run(cells: Cells) -> Any:
        columns = dict(zip(model.encoding.names, map(_as_known, cells, sources), strict=True))
        return getattr(original, method)(_table(columns, model.encoding.named))

    # The rows are float64, so that even a model that was fitted on float32 computes so.
    check_import(model, type(original).__name__, run, sources, float(np.finfo(np.float64).eps))


def _as_known(values: Any, source: Source) -> Any:
    """The cells as the model met them in training."""
    if values.dtype != object:
        return values
    cells = {None: np.nan} | source.cells
    return np.fromiter((cells.get(x, x) for x in values), object, len(values))


def _table(columns: dict[str, Any], named: bool) -> Any:
    if named and find_spec("pandas"):
        pandas = optional_module("pandas", "checking an import")
        return pandas.DataFrame({n: pandas.Series(x, dtype=x.dtype) for n, x in columns.items()})
    if named and find_spec("polars"):
        lists = {name: [None if x != x else x for x in cells] for name, cells in columns.items()}
        return optional_module("polars", "checking an import").DataFrame(lists, strict=False)
    return np.column_stack(list(columns.values()))
