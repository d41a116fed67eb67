"""Whether the floating search pays: each strategy on the same Gram matrix of a real block."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import netsieve as ns
from netsieve import _core
from netsieve._base.runtime import runtime_for

from . import tabular, text

_STRATEGIES = {"Forward": "forward", "SFFS": "sffs"}


@torch.no_grad()
def _units(layer: Any, run: Callable[[Any], Any], batches: Sequence[Any]) -> Any:
    """What enters the layer, without padding."""
    parts = []

    def keep(_: Any, inputs: Any) -> None:
        real = batch["attention_mask"] == 1 if "attention_mask" in batch else ...
        parts.append(inputs[0][real].flatten(0, -2))

    with layer.register_forward_pre_hook(keep):
        for batch in batches:
            run(batch)
    return torch.cat(parts).numpy()


def _block(layer: Any, run: Any, batches: Any, test: Any, keep: float) -> dict[str, Any]:
    """For each strategy: its error on the Gram matrix and on new rows, and its seconds."""
    units, new = _units(layer, run, batches), _units(layer, run, test)
    weights = layer.weight.detach().double().numpy().T
    means, (rows, width) = units.mean(axis=0), units.shape
    units -= means
    gram = (units.T @ units).astype(float) / rows
    gram += np.eye(width) * gram.diagonal().mean() * 0.05 * width / rows
    root, size = np.linalg.cholesky(gram).T, round(keep * width)
    targets = root @ weights

    def eliminate() -> Any:
        problem = [(gram, weights, range(width))], [[0] * width], [1] * width
        order, _ = _core.eliminate_groups(*problem, size, runtime_for(None))
        return np.setdiff1d(np.arange(width), order)

    def search(strategy: str) -> Callable[[], Any]:
        options = {"strategy": strategy, "fit_intercept": False}
        return lambda: ns.select_columns(root, targets, size, **options).subset(size)

    found = {}
    searches = {"Elimination": eliminate} | {n: search(s) for n, s in _STRATEGIES.items()}
    for name, choose in searches.items():
        start = time.process_time()
        kept = list(choose())
        seconds = time.process_time() - start
        lost = weights.copy()
        lost[kept] -= np.linalg.solve(gram[np.ix_(kept, kept)], root[:, kept].T @ targets)
        on_new_rows = np.square((new - means) @ lost.astype(np.float32)).mean()
        found[name] = np.array([np.square(root @ lost).sum(), on_new_rows, seconds])
    return found


def _rows(label: str, blocks: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for name in blocks[0]:
        ratios = np.exp(np.mean([np.log(b[name] / b["Elimination"]) for b in blocks], axis=0))
        seconds = float(np.mean([block[name][2] for block in blocks]))
        errors = {"Error": float(ratios[0]), "On new rows": float(ratios[1])}
        yield {"Blocks": label, "Search": name, **errors, "CPU seconds": seconds}


def compare(folder: Path) -> Iterator[dict[str, Any]]:
    """Errors are geometric means of the ratio to the elimination's."""
    blocks = []
    for table in tabular.TABLES:
        model, batches, test = tabular.trained(folder, table, "ResNet")
        for block in model.blocks:
            run = lambda batch, model=model: tabular.predict(model, batch)  # noqa: E731
            blocks.append(_block(block.linear2, run, batches, [test], tabular.KEEP))
    yield from _rows("The ResNets' ten, at an eighth", blocks)

    body = text.classifier().distilbert
    del body.transformer.layer[3:]
    batches = text.unlabelled(text.sentences(folder, "train", text.CALIBRATION_TOKENS))
    test = text.unlabelled(text.sentences(folder, "dev", 4096))
    layer = body.transformer.layer[2].ffn.lin2
    yield from _rows(
        "DistilBERT's third, at 10%", [_block(layer, lambda b: body(**b), batches, test, 0.1)]
    )
