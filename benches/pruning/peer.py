"""Torch-Pruning at the same operations: by weight norm, and by Taylor's criterion on the same
unlabelled data, with the model's own answers for labels. It removes one share of each layer's
units or channels, and one share of the heads where units alone cannot reach the size."""

import copy
from collections.abc import Callable
from typing import Any

import torch
import torch_pruning as tp
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from .peers import with_linear_layers

_WRITERS = ("lin1", "intermediate.dense", "mlp.c_fc", "gate_proj")
_QUERIES = ("q_lin", "self.query")
_MOST_BATCHES = 12


def pruned_by_peer(
    model: Any, batches: list[Any], forward: Callable[[Any, Any], Any], share: float
) -> list[Any]:
    def output(own: Any, batch: Any) -> Any:
        result = forward(own, batch)
        return result if isinstance(result, torch.Tensor) else next(iter(result.values()))

    model = with_linear_layers(copy.deepcopy(model)).eval().requires_grad_(True)
    example = {name: values[:2] for name, values in batches[0].items()}
    generator = torch.Generator().manual_seed(0)
    for batch in batches[:: max(1, len(batches) // _MOST_BATCHES)]:
        _loss(output(model, batch), generator).backward()

    def groups(own: Any, chosen: dict[str, list[int]]) -> list[Any]:
        graph = tp.DependencyGraph().build_dependency(
            own, example, forward_fn=output, verbose=False
        )
        layers = map(own.get_submodule, chosen)
        return [
            graph.get_pruning_group(
                layer, graph.get_pruner_of_module(layer).prune_out_channels, units
            )
            for layer, units in zip(layers, chosen.values(), strict=True)
        ]

    def operations(own: Any) -> int:
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            output(own, example)
        return counter.get_total_flops()

    roots = {
        name: list(range(len(model.get_submodule(name).weight)))
        for name in _roots(model, example, output)
    }
    whole, found = groups(model, roots), []
    for criterion in (
        tp.importance.GroupMagnitudeImportance(p=2),
        tp.importance.GroupTaylorImportance(),
    ):
        scores = dict(zip(roots, map(criterion, whole), strict=True))
        low, high, best = 0.0, 1.0, None
        for _ in range(7):
            ratio, trial = (low + high) / 2, copy.deepcopy(model)
            chosen = {
                n: s.argsort()[: int(ratio * len(s))].tolist()
                for n, s in scores.items()
                if not n.endswith(_QUERIES)
            }
            for group in groups(trial, chosen):
                group.prune()
            if share < 0.45 and hasattr(model, "config"):
                _prune_heads(
                    trial, {n: s for n, s in scores.items() if n.endswith(_QUERIES)}, ratio
                )
            if operations(trial) <= share * operations(model):
                high, best = ratio, trial
            else:
                low = ratio
        found.append(best or trial)
    return found


def _loss(outputs: Any, generator: Any) -> Any:
    """Labels are drawn from the model. Other outputs get a random direction."""
    rows = outputs.flatten(0, -2)
    if rows.shape[1] == 1 or torch.allclose(rows.norm(dim=1), torch.ones(1)):
        return (rows * torch.randn(rows.shape, generator=generator)).sum()
    labels = torch.multinomial(rows.detach().softmax(1), 1, generator=generator)[:, 0]
    return nn.functional.cross_entropy(rows, labels)


def _roots(model: Any, example: Any, output: Any) -> list[str]:
    names = {layer: name for name, layer in model.named_modules()}
    if dense := [name for name in names.values() if name.endswith(_WRITERS + _QUERIES)]:
        return dense
    graph = tp.DependencyGraph().build_dependency(model, example, forward_fn=output, verbose=False)
    return [
        names[g[0].dep.target.module] for g in graph.get_all_groups(root_module_types=[nn.Conv2d])
    ]


def _prune_heads(model: Any, scores: dict[str, Any], ratio: float) -> None:
    size = model.config.hidden_size // model.config.num_attention_heads
    for name, own in scores.items():
        heads = own.view(-1, size).sum(1).argsort()[: int(ratio * len(own) / size)]
        units = (heads[:, None] * size + torch.arange(size)).flatten().tolist()
        path = name.rpartition(".")[0].removesuffix(".self")
        *firsts, last = (m for m in model.get_submodule(path).modules() if isinstance(m, nn.Linear))
        for layer in firsts:
            tp.prune_linear_out_channels(layer, units)
        tp.prune_linear_in_channels(last, units)
