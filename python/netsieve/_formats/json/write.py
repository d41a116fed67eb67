"""A network as plain lists and dictionaries."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._base.types import Layer
from ..._data.columns import CategoricalColumn, Column, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import Target, Values
from ..._model.model import Model
from ..._model.posterior import Process


def describe(model: Model) -> dict[str, Any]:
    document: dict[str, Any] = {
        "kind": "rbf" if model.is_rbf else "dense",
        **describe_ends(model.encoding, model.target, model.reading),
        "layers": [_layer(layer) for layer in model.layers],
    }
    if model.is_rbf:
        posterior = model.posterior
        document["posterior"] = posterior and {
            "factor": posterior.factor.tolist(),
            "noise": posterior.noise.tolist(),
            "process": posterior.process and _process(posterior.process),
        }
    return document


def describe_ends(encoding: Encoding, target: Target, reading: dict[str, Any]) -> dict[str, Any]:
    """The fields that every kind of network has."""
    return {
        "named_inputs": bool(encoding.named),
        "inputs": [_column(column) for column in encoding.columns],
        "output": _target(target),
        "reading": reading,
    }


def _column(column: Column) -> dict[str, Any]:
    if isinstance(column, NumericColumn):
        return {
            "name": column.name,
            "kind": "numeric",
            "offset": float(column.offset),
            "scale": float(column.scale),
            "fill": None if column.fill is None else float(column.fill),
            "flags_gaps": bool(column.flags_gaps),
            "bounds": column.bounds and list(map(float, column.bounds)),
            "gap_codes": list(map(float, column.gap_codes)),
            "is_duration": bool(column.is_duration),
            "curve": [list(map(float, corner)) for corner in column.curve],
        }
    if isinstance(column, CategoricalColumn):
        return {
            "name": column.name,
            "kind": "categorical",
            "categories": _scalars(column.categories, f"category of column {column.name!r}"),
            "unseen": None if column.unseen is None else list(map(float, column.unseen)),
            "exact": bool(column.exact),
            "aliases": [[text, int(position)] for text, position in column.aliases],
        }
    return {"name": column.name, "kind": "ignored"}


def _layer(layer: Layer) -> dict[str, Any]:
    affine = {"weights": layer.weights.tolist(), "bias": layer.bias.tolist()}
    if layer.centers is None:
        return {"kind": "dense", "activation": layer.activation, **affine}
    return {"kind": "radial", **affine, "centers": layer.centers.tolist()}


def _process(process: Process) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in process._asdict().items()}


def _target(target: Target) -> dict[str, Any]:
    names = None if target.names is None else list(target.names)
    if isinstance(target, Values):
        offset, scale = target.offset.tolist(), target.scale.tolist()
        return {
            "kind": "values",
            "names": names,
            "offset": offset,
            "scale": scale,
            "transform": target.transform,
        }
    dtype = target.classes.dtype
    return {
        "kind": "labels",
        "names": names,
        "link": target.link,
        "threshold": float(target.threshold),
        "classes": _scalars(target.classes, "class"),
        "dtype": dtype.name if dtype.kind in "biuf" else "str" if dtype.kind == "U" else "object",
    }


def _scalars(values: Iterable[Any], what: str) -> list[Any]:
    # A date's item() may be a whole number, which would lose its type.
    plain = np.str_ | np.bool_ | np.number
    items = [value.item() if isinstance(value, plain) else value for value in values]
    for item in items:
        if not is_scalar(item):
            raise ValueError(
                f"cannot save {item!r} as a {what}; use text, finite numbers or booleans"
            )
    return items


def is_scalar(value: Any) -> bool:
    """Whether JSON holds it exactly."""
    return isinstance(value, str | int | None) or (
        isinstance(value, float) and math.isfinite(value)
    )
