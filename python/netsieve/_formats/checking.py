"""The check of an import against its original on made-up rows, so that no wrong one is silent."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.types import Floats, Layers, Runtime
from .._data.columns import CategoricalColumn, Column, IgnoredColumn, NumericColumn
from .._data.targets import TRANSFORMS, Labels
from .._model.model import Model
from .chain.values import NoChain
from .feature_map import has_text
from .signals import Source

Cells: TypeAlias = list[NDArray[Any]]  # an array for each column

_LEAST_ROWS, _MOST_ROWS = 32, 256
# How many scales the rows lie from the offsets. A model need not have scaled its inputs.
_REACHES = (1, 1, 0.1, 1, 4, 1, 1, 50)
# Beyond this, the exponential of an output overflows in float32.
_LARGEST_EXPONENT = 80


def check_import(
    model: Model,
    name: str,
    original: Callable[[Cells], Any],
    sources: Sequence[Source],
    epsilon: float,
) -> None:
    """Refuse the model unless it gives the values or probabilities that ``original`` does.
    ``epsilon`` is the precision in which that computes."""
    failure = None
    # The original may refuse a gap or an unseen category that the network takes.
    for odd in (True, False):
        cells = _probes(model, sources, epsilon, odd)
        features = _features(model, cells)
        actual, usable = _predictions(model, model.layers, features)
        if not usable.any():
            return
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                expected = original([column[usable] for column in cells])
            break
        except MemoryError:
            raise
        except Exception as raised:  # the user's code and other libraries may raise anything
            failure = raised
    else:
        raise NoChain(
            f"cannot import {name}: it fails on rows made to check the import ({failure}). "
            "shrink(X, y, model=...) finds a network that stands in for any model"
        ) from failure
    features, actual = features[usable], actual[usable]
    expected = np.asarray(expected, np.float64).reshape(len(actual), -1)
    if isinstance(model.target, Labels):
        # A single column is the second class's.
        expected, size = expected if expected.shape[1] > 1 else np.c_[1 - expected, expected], 1.0
    else:
        size = np.abs(actual) + np.median(np.abs(actual), axis=0)
    error = np.abs(actual - expected) if actual.shape == expected.shape else np.inf
    allowed = max(1e-7, 16 * epsilon) * size
    if np.all(error <= allowed):
        return
    if not np.all(error <= allowed + 30 * _rounding_noise(model, features, actual, epsilon)):
        raise NoChain(
            f"cannot import {name}: the network that was read from it differs from it by "
            f"{np.max(error):.3g} on rows made to check that, so it does something that netsieve "
            "cannot see. shrink(X, y, model=...) finds a network that stands in for any model"
        )


def _probes(model: Model, sources: Sequence[Source], epsilon: float, odd: bool) -> Cells:
    """Numbers near and far, and every category. If ``odd``, gaps and unseen categories too."""
    columns, random = model.encoding.columns, np.random.default_rng(0)
    rows = min(max([_LEAST_ROWS, *(column.width + 2 for column in columns)]), _MOST_ROWS)
    draws = random.normal(size=(len(columns), rows)) * np.resize(_REACHES, rows)
    cells = []
    for column, source, draw in zip(columns, sources, draws, strict=True):
        if isinstance(column, NumericColumn):
            # Numbers that the original holds exactly.
            mantissas, exponents = np.frexp(column.offset + column.scale * draw)
            values = np.ldexp(np.rint(mantissas / epsilon) * epsilon, exponents)
            if source.whole:
                values = np.rint(values)
            elif odd and column.fill is not None:
                values[random.integers(rows, size=3)] = np.nan
        elif isinstance(column, IgnoredColumn) and odd and not source.cells:
            # That a column is ignored must be checked too.
            values = np.rint(draw) if source.whole else draw
        else:
            pool = np.array(_pool(column, source, odd), object)
            values = random.permutation(np.resize(random.permutation(pool), rows))
        cells.append(values)
    return cells


def _pool(column: Column, source: Source, odd: bool) -> list[Any]:
    if not isinstance(column, CategoricalColumn):
        # An encoder may see the column before it is dropped.
        return [*source.cells] if odd else [next(reversed(source.cells), 0.0)]
    pool: list[Any] = list(column.spellings)
    if odd and column.unseen is not None:
        known = [x for x in pool if x is not None]
        if has_text(column):
            pool.append("unseen " + max(map(str, pool), key=len))
        elif not all(isinstance(x, bool) for x in known):
            pool.append(2 * math.ceil(max(map(abs, known))) + 1)
    return pool


def _features(model: Model, cells: Cells) -> Floats:
    encoding = model.encoding
    features = np.empty((len(cells[0]) if cells else 1, encoding.width))
    for column, values, start in zip(encoding.columns, cells, encoding.starts, strict=False):
        if isinstance(column, NumericColumn | CategoricalColumn):
            column.encode(values, features[:, start : start + column.width])
    return features


def _predictions(model: Model, layers: Layers, features: Floats) -> tuple[Floats, NDArray[Any]]:
    """Values or probabilities, and the rows in which nothing overflows."""
    target = model.target
    outputs = _core.predict(layers, features, target.link, Runtime(1))
    if isinstance(target, Labels):
        return target.probabilities(outputs), np.ones(len(outputs), bool)
    values = outputs * target.scale + target.offset
    if not target.transform:
        return values, np.ones(len(values), bool)
    undone = TRANSFORMS[target.transform][1](np.minimum(values, _LARGEST_EXPONENT))
    return undone, values.max(axis=1) < _LARGEST_EXPONENT


def _rounding_noise(model: Model, features: Floats, actual: Floats, epsilon: float) -> Floats:
    """How far each prediction moves when every number is off by about ``epsilon``. Weights that
    cancel make that far more than ``epsilon`` itself."""
    random, encoding, noise = np.random.default_rng(0), model.encoding, np.zeros_like(actual)
    origins = [
        abs(c.offset / c.scale) if isinstance(c, NumericColumn) else 0 for c in encoding.columns
    ]

    def shaken(array: Floats, floor: Any = 0.0) -> Floats:
        moved: Floats = (
            array + (np.abs(array) + floor) * random.uniform(-1, 1, array.shape) * epsilon
        )
        return moved

    for _ in range(6):
        layers = tuple(
            layer._replace(
                weights=shaken(layer.weights),
                bias=shaken(layer.bias, np.linalg.norm(layer.weights, axis=0)),
            )
            for layer in model.layers
        )
        rows = shaken(features, np.repeat(origins, np.diff(encoding.starts)))
        noise = np.maximum(noise, np.abs(_predictions(model, layers, rows)[0] - actual))
    return noise
