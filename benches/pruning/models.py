"""Whole pretrained models, each at the size that its users would ask for."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import torch

import netsieve as ns

from .peer import pruned_by_peer


@dataclass
class Case:
    name: str
    model: Any
    batches: list[Any]  # to calibrate on
    test: list[Any]  # to time on
    quality: Callable[[Any], float]  # on other examples than the batches
    forward: Callable[[Any, Any], Any] = lambda model, batch: model(**batch)
    sizes: list[dict[str, Any]] = field(default_factory=list)
    has_default: bool = True  # whether uniform="auto" differs from False, at the first size


@torch.no_grad()
def times_quicker(case: Case, small: Any) -> float:
    def seconds(model: Any) -> float:
        start = time.perf_counter()
        for batch in case.test:
            case.forward(model, batch)
        return time.perf_counter() - start

    return median(seconds(case.model) / seconds(small) for _ in range(3))


def rows_of(make: Callable[[Path], Case]) -> Callable[[Path], Iterator[dict[str, Any]]]:
    def rows(folder: Path) -> Iterator[dict[str, Any]]:
        case = make(folder)
        original = case.quality(case.model)
        for size in case.sizes:
            for uniform in (False, "auto")[: 1 + (case.has_default and size is case.sizes[0])]:
                start = time.perf_counter()
                result = ns.prune_model(
                    case.model, case.batches, forward=case.forward, uniform=uniform, **size
                )
                seconds, share = time.perf_counter() - start, result.flops / result.full_flops
                peer = (
                    None
                    if uniform
                    else pruned_by_peer(case.model, case.batches, case.forward, share)
                )
                yield {
                    "model": case.name,
                    "asked": f"{size['speedup']:.3g}× {size.get('measure', 'time')}",
                    "uniform": str(uniform),
                    "operations": f"{share:.0%}",
                    "speed-up afresh": f"{times_quicker(case, result.model):.2f}",
                    "original": f"{original:.4g}",
                    "netsieve": f"{case.quality(result.model):.4g}",
                    "Torch-Pruning": " / ".join(f"{case.quality(own):.4g}" for own in peer or ()),
                    "layers removed": str(len(result.removed_layers)),
                    "seconds": f"{seconds:.0f}",
                }

    return rows
