"""The figures of a result, measured on the model that is handed back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._base.runtime import runtime_for
from .._base.types import Indices
from .._base.warning import warn_user
from .backend import NOT_LOADABLE, Backend
from .backends import backend_for
from .batches import Calibration
from .comparing import agreement_measure, compare
from .gauges import Gauge
from .graph import Trace
from .parts import Block, Shape
from .planning import Plan
from .result import PrunedBlock, PruneResult


def result_of(
    backend: Backend,
    plan: Plan,
    shape: Shape,
    kept: Mapping[Block, Indices],
    small: Any,
    calibration: Calibration,
    gauge: Gauge,
    scores: tuple[float | None, float | None],
    is_timed: bool,
) -> PruneResult:
    """``is_timed`` says that a speed was asked for, which then deserves more rounds."""

    def pruned(block: Block) -> PrunedBlock:
        is_gone = any(layer.holds(block) for layer in shape.removed)
        own = kept[block].tolist() if block in kept else range(0 if is_gone else block.width)
        return PrunedBlock(block.layers, block.width, tuple(own), block.part)

    finished, held = backend.finished(small), calibration.reporting
    if not backend.loads(finished):
        warn_user(NOT_LOADABLE)
    sides = (backend, finished), (backend, backend.full)
    error, agreement, terms = _compared(sides, plan.trace, held.pieces)
    per_example = 2 / (held.examples or calibration.probe_examples)
    return PruneResult(
        blocks={block.name: pruned(block) for block in plan.blocks},
        skipped=plan.skipped,
        n_parameters=backend.n_parameters(small),
        full_n_parameters=backend.n_parameters(backend.full),
        error=error,
        score=scores[0],
        full_score=scores[1],
        removed_layers=tuple(layer.name for layer in plan.layers if layer in shape.removed),
        speedup=gauge.of(small, care=2 if is_timed else 2 / 3),
        measure=gauge.measure,
        flops=round(per_example * gauge.multiplications(small)),
        full_flops=round(per_example * gauge.full_multiplications),
        agreement=agreement,
        agreement_measure=terms,
        model=backend.model(finished),  # last, since it may take the given model's place
    )


def remeasured(
    result: PruneResult, small: Any, full: Any, batches: Sequence[Any], n_jobs: int | None
) -> PruneResult:
    """For the ONNX model that was made of a result, against the original in the same form."""
    ours, theirs = (backend_for(own, None, False, runtime_for(n_jobs)) for own in (small, full))
    batches = list(theirs.batches(batches))
    sides = (ours, ours.full), (theirs, theirs.full)
    error, agreement, terms = _compared(sides, theirs.trace(batches[0]), batches)
    speedup = result.speedup
    if result.measure == "time":
        speedup = Gauge(theirs, "time", batches, batches).times_quicker(ours.runner(ours.full), 2)
    figures = {"error": error, "agreement": agreement, "agreement_measure": terms}
    return replace(result, model=small, speedup=speedup, **figures)  # type: ignore[arg-type]


def _compared(
    sides: Sequence[tuple[Backend, Any]], trace: Trace, batches: Sequence[Any]
) -> tuple[float | None, float | None, str]:
    """The error, the agreement and its terms, for a small and a full variant."""
    if not batches:
        warn_user(
            "the result was not checked, since no example could be held out; pass two batches "
            "or more, with different examples",
        )
        return None, None, ""
    (ours, small), (theirs, full) = sides
    logits = theirs.run(full, batches[0]).logits
    terms = agreement_measure(logits, theirs.output_names, trace.outputs[0])
    error, agreement = compare(((ours.run(small, b), theirs.run(full, b)) for b in batches), terms)
    if not math.isfinite(error):
        raise ValueError("the outputs on the held-out examples hold NaN or inf; check the data")
    return error, agreement, terms
