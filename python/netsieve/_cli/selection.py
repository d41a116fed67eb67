"""``shrink`` on a file's rows, as the options ask."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._formats.c.footprint import flash_bound
from .._model.model import model_of
from .._network import as_network
from .._shrinking.options import SizeLimit
from .._shrinking.result import ShrinkResult
from .._shrinking.shrink import shrink_with
from .._significance.result import Significance
from .._significance.significance import significance
from .dataset import Dataset
from .request import Request
from .streaming import Stream

# Gives the inputs that some keys name; its second argument is their option.
Naming = Callable[[tuple[str, ...], str], list[str]]


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """The options that steer the choice of inputs and units. ``rank`` has none for the size."""

    group: tuple[str, ...]
    cost: tuple[str, ...]
    budget: float | None
    max_drop: float
    model: str | None
    unseen: bool
    scoring: str | None
    loss: str
    target_transform: str | None
    extrapolate: bool
    max_parameters: int | None = None
    max_bytes: int | None = None
    dtype: str = "float64"
    processor: str = "cortex-m0"


def with_teacher(data: Dataset, path: str | None) -> tuple[Dataset, Any]:
    """The model in a file, and the rows with its columns read as it takes them."""
    if path is None:
        return data, None
    try:
        network = as_network(path)
    except (TypeError, ValueError):
        if not path.lower().endswith(".onnx"):
            raise
        return data, path  # no dense chain, but it can still teach one
    if not model_of(network).encoding.named:
        unused = {*data.targets, *(n for n, why in data.left_out.items() if why == "ignored")}
        names = [name for name in data.sheet.header.names if name not in unused]
        if len(names) != len(network.input_names):
            raise ValueError(
                f"the model takes {len(network.input_names)} unnamed inputs, but the file has "
                f"{len(names)} besides the target; leave the others out with --ignore"
            )
        network = as_network(network, input_names=names)
    return data.read_for(network), network


def select(
    data: Dataset,
    teacher: Any,
    request: Request,
    wanted: Constraints,
    *,
    prune: bool,
    verbose: bool,
) -> ShrinkResult:
    groups = groups_of(data.inputs, wanted.group)
    return shrink_with(
        data.table,
        data.y,
        model=teacher,
        task=data.task,
        max_drop=wanted.max_drop,
        max_parameters=wanted.max_parameters,
        limit=_flash_limit(wanted),
        scoring=wanted.scoring,
        loss=wanted.loss,
        target_transform=wanted.target_transform,
        extrapolate=wanted.extrapolate,
        dtype=wanted.dtype,
        test_size=request.test_size,
        is_unseen=wanted.unseen,
        widen=Stream(data, request.seed).widened,
        cv_groups=data.cv_groups,
        groups=groups,
        keep=data.inputs(request.keep, "--keep"),
        costs=costs_of(data.inputs, wanted.cost, groups) or None,
        budget=wanted.budget,
        sample_weight=data.weights,
        random_state=request.seed,
        n_jobs=request.threads,
        verbose=verbose,
        prune=prune,
        check_table=False,
    )


def tests_of(data: Dataset, request: Request, wanted: Constraints) -> Significance:
    return significance(
        data.table,
        data.y,
        task=data.task,
        groups=groups_of(data.inputs, wanted.group),
        cv_groups=data.cv_groups,
        sample_weight=data.weights,
        random_state=request.seed,
        n_jobs=request.threads,
    )


def _flash_limit(wanted: Constraints) -> SizeLimit | None:
    if (most := wanted.max_bytes) is None:
        return None
    return SizeLimit(
        lambda model: flash_bound(model, wanted.dtype, wanted.processor) <= most,
        f"{most:,} bytes in {wanted.dtype}",
    )


def groups_of(inputs: Naming, given: tuple[str, ...]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in given:
        name, sign, columns = text.partition("=")
        if not (name and sign and columns):
            raise ValueError(f"--group takes NAME=COLUMN,COLUMN,..., but got {text!r}")
        groups.setdefault(name, []).extend(inputs((columns,), "--group"))
    return groups


def costs_of(
    inputs: Naming, given: tuple[str, ...], groups: dict[str, list[str]]
) -> dict[str, float]:
    costs: dict[str, float] = {}
    for text in given:
        key, _, number = text.rpartition("=")
        try:
            cost = float(number)
        except ValueError:
            cost = 0.0
        if not key or not 0 < cost < np.inf:
            raise ValueError(f"--cost takes COLUMN=NUMBER, above zero, but got {text!r}")
        costs |= dict.fromkeys([key] if key in groups else inputs((key,), "--cost"), cost)
    return costs
