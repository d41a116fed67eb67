"""What pruning DistilBERT costs, and how much faster the result is."""

import resource
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import netsieve as ns
from timing import timed

from .text import CALIBRATION_TOKENS, classifier, int8, sentences, unlabelled


@torch.no_grad()
def _forward(model: Any, batches: list[dict[str, Any]]) -> None:
    for batch in batches:
        model(**batch)


def pruning(folder: Path) -> Iterator[dict[str, Any]]:
    """The memory is the process's peak, so it is right only when this part runs alone."""
    model = classifier()
    batches = unlabelled(sentences(folder, "train", CALIBRATION_TOKENS))
    _forward(model, batches[:1])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    forward, _ = timed(_forward, model, batches)
    seconds, _ = timed(lambda: ns.prune_model(model, batches, keep=0.25))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield {
        "Forward pass, s": forward,
        "prune_model, s": seconds,
        "Ratio": seconds / forward,
        "GB beyond the model": (peak - before) * 1024 / 1e9,
    }


def _processor_time(model: Any, batches: list[dict[str, Any]]) -> float:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    start = time.process_time()
    _forward(model, batches)
    seconds = time.process_time() - start
    torch.set_num_threads(threads)
    return seconds


def inference(folder: Path) -> Iterator[dict[str, Any]]:
    """Processor time on one thread, as medians of three alternating rounds. Speed depends on the
    widths alone, so the models are built from their configurations."""
    model, batches = classifier(), unlabelled(sentences(folder, "dev"))[4::10]
    models = {}
    for keep in (1, 0.25, 0.1):
        config = type(model.config).from_dict(model.config.to_dict())
        config.hidden_dim = round(keep * config.hidden_dim)
        models[keep, "float32"] = model if keep == 1 else type(model)(config).eval()
        models[keep, "int8"] = int8(models[keep, "float32"])
    rounds = [{k: _processor_time(each, batches) for k, each in models.items()} for _ in range(3)]
    medians = {key: statistics.median(times[key] for times in rounds) for key in models}
    for keep in (1, 0.25, 0.1):
        speedups = {k: medians[1, "float32"] / medians[keep, k] for k in ("float32", "int8")}
        yield {"Kept": f"{keep:.0%}", **speedups}
