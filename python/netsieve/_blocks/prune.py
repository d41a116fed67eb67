"""``prune_model``."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

from .._base.checks import check_flag
from .._base.runtime import generator_for, progress, runtime_for
from .._base.types import RandomState
from .._base.warning import warn_user, warns_once
from .backend import Backend
from .backends import backend_for
from .batches import Calibration
from .gauges import Gauge
from .ladder import Ladder
from .measuring import Measurement
from .measuring import measure as measure_maps
from .parts import PARTS, Map, Shape
from .planning import INEXPRESSIBLE, Plan, make_plan, rows_in
from .reporting import result_of
from .request import Request
from .result import PruneResult
from .searching import Choice, Search, removable
from .sharing import Sharing

_SHORT = 0.9  # two timings of one model can differ by this much


@warns_once
def prune_model(
    model: Any,
    batches: Any,
    *,
    speedup: float | None = None,
    keep: float | Mapping[str, int] | None = None,
    max_drop: float | None = None,
    measure: Literal["time", "flops", "parameters"] = "time",
    score: Callable[[Any], float] | None = None,
    parts: Collection[str] | None = None,
    blocks: Collection[str] | None = None,
    multiple_of: int | None = None,
    forward: Callable[[Any, Any], Any] | None = None,
    uniform: bool | Literal["auto"] = "auto",
    refine: bool | Literal["auto"] = "auto",
    inplace: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> PruneResult:
    """Remove a model's units, heads, channels and layers, and repair it by least squares.

    It needs no labels and no fine-tuning. Give one of ``speedup``, ``keep`` and ``max_drop``.

    Parameters
    ----------
    model
        A torch module, an ``onnx.ModelProto``, or the path of an ONNX file.
    batches
        Data like that which the model will see; it is read once. A batch is a tensor, a tuple of
        positional arguments or a dict of keyword arguments; for ONNX, a feed.
    speedup
        How many times less of ``measure`` the model is to take.
    keep
        The share of all blocks' units that stays, or a width for each block's name.
    max_drop
        Find the smallest model whose ``score`` is at most this much below the original's.
    measure
        Time is measured on the batches, where the model is.
    score
        A function of a model that is higher for a better one.
    parts
        Any of "units", "heads", "channels" and "layers". By default all, but units with ``keep``.
    blocks
        Prune only these. A name is that of one of a block's layers, or of a module around blocks.
    multiple_of
        Each width that is cut becomes a multiple of this.
    forward
        For torch: ``forward(model, batch)`` runs the model and returns the outputs that matter.
    uniform
        True gives every block one width, and False lets them compete. "auto" keeps a Hugging Face
        model to the sizes that ``from_pretrained`` can load, and lets any other's compete.
    refine
        For torch: whether to refit each feed-forward block's first layer too. "auto" does so for
        blocks of up to half a million weights, where it is quick.
    inplace
        Whether the given model becomes the smaller one. Otherwise it is not changed.
    random_state
        Seeds the projections of the outputs whose gradients are taken.
    n_jobs
        Threads for the sums, the search and onnxruntime. torch keeps its own setting.
    verbose
        Shows progress bars.
    """
    parts = (PARTS[:1] if keep is not None else PARTS) if parts is None else _listed(parts)
    names = None if blocks is None else _listed(blocks)
    request = Request(
        keep, max_drop, speedup, measure, score, parts, names, multiple_of, uniform, refine
    )
    runtime, rng = runtime_for(n_jobs), generator_for(random_state)
    backend = backend_for(model, forward, check_flag("inplace", inplace), runtime)
    calibration = Calibration(backend, batches, chooses=speedup is not None)
    plan = make_plan(backend, calibration.probe, request)
    calibration.probe_rows = rows_in(plan.trace)
    full_score = None if score is None else _scored(backend, score, backend.full)
    if speedup is not None:
        _check_reach(
            backend, plan, request, Gauge(backend, measure, calibration.timed, [calibration.probe])
        )

    with progress(runtime, verbose, "Measuring", None, "row") as counting:
        measurements, has_gradients = measure_maps(
            backend, plan.watch, plan.staging.stages, calibration.pieces(), rng, counting
        )
    least = plan.least_widths(request.share)
    removals = sum(block.width - width for block, width in least.items())
    with progress(runtime, verbose, "Choosing units", removals, "unit") as counting:
        ladder = Ladder(backend, measurements, least, calibration, plan.staging.cached, counting)
    gauge = Gauge(
        backend, measure, calibration.timed, calibration.reporting.pieces or [calibration.probe]
    )
    with progress(runtime, verbose, "Trying plans", None, "model") as counting:
        search = Search(ladder, plan.dials, plan.layers, has_gradients, counting)
        shape, folded = _choice(backend, plan, request, ladder, search, gauge, full_score)

    _warn_of_few_rows(measurements, shape)
    small = ladder.variant(shape, refined=True, folded=folded)
    scores = None if score is None else _scored(backend, score, small), full_score
    result = result_of(
        backend,
        plan,
        shape,
        ladder.kept(shape),
        small,
        calibration,
        gauge,
        scores,
        speedup is not None,
    )
    if speedup is not None and (result.speedup or 0) < _SHORT * speedup:
        warn_user(f"the speed-up is {result.speedup:.3g}, short of the {speedup:g} asked for")
    return result


def _listed(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_reach(backend: Backend, plan: Plan, request: Request, gauge: Gauge) -> None:
    """Before the long work."""
    count, speedup = plan.count_of(backend, request.measure), request.speedup or 1.0
    by_size = sorted(plan.layers, key=lambda layer: count.share(Shape({}, frozenset([layer]))))
    smallest = Sharing(plan.dials, None, count, frozenset(removable(by_size))).within(0)
    if speedup > 1 and (most := gauge.of_shape(smallest)) < speedup:
        hint = "; uniform=False frees more of it" * (INEXPRESSIBLE in plan.skipped.values())
        raise ValueError(
            f"a speedup of {speedup:g} in {request.measure} cannot be reached: with all removed "
            f"that can be, which would ruin the model, it is {most:.3g}{hint}"
        )


def _choice(
    backend: Backend,
    plan: Plan,
    request: Request,
    ladder: Ladder,
    search: Search,
    gauge: Gauge,
    full_score: float | None,
) -> Choice:
    if plan.widths is not None or request.speedup == 1:
        return Choice(Shape(plan.widths or {}))
    if request.share is not None:
        return Choice(search.by_share(request.share, plan.competing))
    count = plan.count_of(backend, request.measure)
    if request.speedup is not None:
        return search.by_speed(request.speedup, count, gauge)
    bar = (full_score or 0.0) - (request.max_drop or 0.0)

    def holds(choice: Choice) -> bool:
        variant = ladder.variant(choice.shape, refined=True, folded=choice.folded)
        return _scored(backend, request.score, variant) >= bar

    return search.by_score(holds, count)


def _scored(backend: Backend, score: Any, variant: Any) -> float:
    value = score(backend.model(backend.finished(variant), to_score=True))
    try:
        number = float(value.detach() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"score must return one number, got {value!r}") from None
    if variant is backend.full and not math.isfinite(number):
        raise ValueError(f"score gives {number} for the original model")
    return number


def _warn_of_few_rows(measurements: Mapping[Map, Measurement], shape: Shape) -> None:
    for block, width in shape.cut.items():
        for reader in block.readers:
            rows, full = measurements[reader].rows, reader.columns
            if rows < max(full, 2 * full * width / block.width):
                what = "units" if full == block.width else "columns"
                warn_user(
                    f"only {rows:,} calibration rows for the {full:,} {what} of {block.name!r}, so "
                    f"its repair may not hold on new data; pass batches with {5 * full:,} rows "
                    "or more",
                )
                return
