"""``prune_model`` and ``load_pruned``."""

import math
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from .._base.checks import check_number
from .._base.runtime import generator_for, progress, runtime_for
from .._base.types import RandomState, Runtime
from .._base.warning import warn_user, warns_once
from .._formats.onnx.files import is_onnx
from .backend import Backend
from .batches import Calibration
from .comparing import outputs_of, relative_error
from .cutting import cut_variant
from .graph import Block
from .ladder import Ladder
from .measuring import Measurement, measure
from .planning import Plan, make_plan
from .result import PrunedBlock, PruneResult
from .widths import competing_widths, equal_widths, least_share

_Widths: TypeAlias = Mapping[Block, int]


@warns_once
def prune_model(
    model: Any,
    batches: Any,
    *,
    keep: float | Mapping[str, int] | None = None,
    max_drop: float | None = None,
    score: Callable[[Any], float] | None = None,
    blocks: Collection[str] | None = None,
    forward: Callable[[Any, Any], Any] | None = None,
    uniform: bool | Literal["auto"] = "auto",
    refine: bool | Literal["auto"] = "auto",
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> PruneResult:
    """Remove units from a model's feed-forward blocks, and repair it by least squares.

    It needs no labels and no fine-tuning. The original is not changed.

    Parameters
    ----------
    model
        A torch module, an ``onnx.ModelProto``, or the path of an ONNX file.
    batches
        Data like that which the model will see; it is read once. A batch is a tensor, a tuple of
        positional arguments or a dict of keyword arguments; for ONNX, a feed.
    keep
        The share of all blocks' units that stays, or a width for each block's name.
    max_drop
        In the place of ``keep``: find the smallest model whose ``score`` is at most this much
        below the original's.
    score
        A function of a model that is higher for a better one.
    blocks
        Prune only these. A name is that of one of a block's layers, or of a module around blocks.
    forward
        For torch: ``forward(model, batch)`` runs the model and returns the outputs that matter.
    uniform
        True gives every block one width, and False lets them compete for units. "auto" keeps
        to one width where the model's Hugging Face configuration holds only one.
    refine
        For torch: whether to refit each block's first layer too, to the block's own original
        outputs. "auto" does so for blocks of up to half a million weights, where it is quick.
    random_state
        Seeds the projections of the outputs whose gradients are taken.
    n_jobs
        Threads for the sums, the search and onnxruntime. torch keeps its own setting.
    verbose
        Shows progress bars.
    """
    names = [blocks] if isinstance(blocks, str) else None if blocks is None else list(blocks)
    _check_request(keep, max_drop, score, names, uniform, refine)
    runtime, rng = runtime_for(n_jobs), generator_for(random_state)
    backend = _backend_for(model, forward, runtime)
    calibration = Calibration(backend, batches)
    sizes = keep if isinstance(keep, Mapping) else None
    plan = make_plan(backend, calibration.probe, names, sizes, uniform, refine)
    scored = partial(_scored, backend, score)
    full_score = None if score is None else scored(backend.full)

    probe_rows = max(math.prod(block.steps[-1].outputs[0].shape[:-1]) for block in plan.blocks)
    with progress(runtime, verbose, "Measuring", None, "row") as counting:
        pieces = calibration.pieces(probe_rows)
        measurements, trials = measure(backend, plan.blocks, plan.refined, pieces, rng, counting)

    share = None if keep is None or isinstance(keep, Mapping) else float(keep)
    least = _least_widths(plan, share)
    removals = sum(block.width - width for block, width in least.items())
    with progress(runtime, verbose, "Choosing units", removals, "unit") as counting:
        ladder = Ladder(backend, measurements, least, counting)
    widths_at = _widths_by_share(plan, ladder, trials, share)
    if max_drop is not None and full_score is not None:
        bar = full_score - max_drop
        with progress(runtime, verbose, "Scoring", None, "model") as counting:

            def holds(share: float) -> bool:
                found = scored(cut_variant(backend, ladder.cuts(widths_at(share))))
                if counting.advance:
                    counting.advance(1)
                return found >= bar

            share = least_share(holds, sum(block.width for block in plan.blocks))

    widths = widths_at(1.0 if share is None else share)
    _warn_of_few_rows(measurements, widths)
    cuts = ladder.cuts(widths)
    small = cut_variant(backend, cuts)
    kept = {cut.block: cut.kept.tolist() for cut in cuts}
    return PruneResult(
        model=backend.model(small),
        blocks={
            b.name: PrunedBlock(b.layers, b.width, tuple(kept.get(b, range(b.width))))
            for b in plan.blocks
        },
        skipped=plan.skipped,
        n_parameters=backend.n_parameters(small),
        full_n_parameters=backend.n_parameters(backend.full),
        error=_held_out_error(backend, small, calibration.held_out),
        score=None if score is None else scored(small),
        full_score=full_score,
    )


def load_pruned(module: Any, state_dict: Mapping[str, Any]) -> Any:
    """Resize the blocks of a freshly built torch module to a pruned model's, and load its weights.

    Returns ``module``, which is changed in place.
    """
    if not _is_module(module):
        raise TypeError(f"module must be a torch module, got {type(module).__name__}")
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"state_dict must map names to tensors, got {type(state_dict).__name__}")
    from .torch.tensors import load_resized

    load_resized(module, state_dict)
    return module


def _is_module(thing: Any) -> bool:
    # Whoever holds a module has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def _check_request(
    keep: Any, max_drop: Any, score: Any, names: Any, uniform: Any, refine: Any
) -> None:
    if (keep is None) == (max_drop is None):
        raise ValueError("give either keep, or max_drop with score")
    if max_drop is not None:
        check_number("max_drop", max_drop)
        if score is None:
            raise ValueError("max_drop needs score, a function of a model")
    elif isinstance(keep, Mapping):
        if uniform is True and len(set(keep.values())) > 1:
            raise ValueError("uniform=True gives every block one width, but keep gives several")
    elif check_number("keep", keep, 0.0, 1.0) == 0:
        raise ValueError("keep is the share of the units that stays, and must be above 0")
    if score is not None and not callable(score):
        raise TypeError(f"score must be a function of a model, got {score!r}")
    if names == [] or keep == {}:
        raise ValueError("blocks and keep must name at least one block")
    for name, value in (("uniform", uniform), ("refine", refine)):
        if not isinstance(value, bool) and value != "auto":
            raise ValueError(f"{name} must be True, False or 'auto', got {value!r}")


def _backend_for(model: Any, forward: Any, runtime: Runtime) -> Backend:
    if _is_module(model):
        if forward is not None and not callable(forward):
            raise TypeError(f"forward must be a function of (model, batch), got {forward!r}")
        from .torch.backend import TorchBackend

        return TorchBackend(model, forward)
    if not is_onnx(model):
        raise TypeError(
            "model must be a torch module, an onnx.ModelProto or the path of an ONNX file, got "
            f"{type(model).__name__}; for a Network or a scikit-learn model, use prune_units"
        )
    if forward is not None:
        raise ValueError("forward is for torch modules; give an ONNX model feeds as its batches")
    from .onnx.backend import OnnxBackend

    return OnnxBackend(model, runtime.threads)


def _least_widths(plan: Plan, share: float | None) -> _Widths:
    """How far each block's units need ranking."""
    if plan.widths is not None:
        return {block: plan.widths[block] for block in plan.blocks}
    if plan.groups is not None and share is not None:
        return equal_widths(plan.groups, share)
    return dict.fromkeys(plan.blocks, 1)


def _widths_by_share(
    plan: Plan, ladder: Ladder, trials: Sequence[Any], share: float | None
) -> Callable[[float], _Widths]:
    if plan.widths is not None:
        return lambda _: _least_widths(plan, None)
    if plan.groups is not None:
        return partial(equal_widths, plan.groups)
    return partial(competing_widths, ladder.costs(trials, share or 0.5))


def _scored(backend: Backend, score: Any, variant: Any) -> float:
    value = score(backend.model(variant, to_score=True))
    try:
        number = float(value.detach() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"score must return one number, got {value!r}") from None
    if variant is backend.full and not math.isfinite(number):
        raise ValueError(f"score gives {number} for the original model")
    return number


def _warn_of_few_rows(measurements: Sequence[Measurement], widths: _Widths) -> None:
    for each in measurements:
        full, width = each.block.width, widths[each.block]
        if width < full and each.rows < max(full, 2 * width):
            warn_user(
                f"only {each.rows:,} calibration rows for the {full:,} units of "
                f"{each.block.name!r}, so its repair may not hold on new data; pass batches with "
                f"{5 * full:,} rows or more",
            )
            return


def _held_out_error(backend: Backend, small: Any, held_out: Sequence[Any]) -> float | None:
    if not held_out:
        warn_user(
            "the result was not checked, since no example could be held out; pass two batches "
            "or more",
        )
        return None
    runs = (outputs_of(backend, variant, held_out) for variant in (small, backend.full))
    error = relative_error(*runs)
    if not np.isfinite(error):
        raise ValueError("the outputs on the held-out examples hold NaN or inf; check the data")
    return error
