"""The peers for tabular models. Each cuts our blocks to one width, after the same data."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch_pruning as tp
from torch import nn

NAMES = ("Magnitude", "Taylor", "Variance and bias")


class Peers:
    """``blocks`` holds each block's first and last layer. ``loss(model, batch)`` uses the labels,
    as Taylor's criterion needs; ``real(batch)`` tells tokens from padding."""

    def __init__(
        self,
        model: nn.Module,
        blocks: Sequence[tuple[str, str]],
        batches: Sequence[Any],
        loss: Callable[[nn.Module, Any], Any],
        real: Callable[[Any], Any] = lambda _: ...,
    ) -> None:
        self.model = with_linear_layers(copy.deepcopy(model)).eval().requires_grad_(True)
        self.blocks, self.loss, self.example = blocks, loss, batches[0]
        lasts = [self.model.get_submodule(last) for _, last in blocks]
        sums = dict.fromkeys(lasts, 0)

        def add(layer: nn.Module, inputs: Any) -> None:
            units = inputs[0].detach()[real(batch)].flatten(0, -2).double()
            counts = torch.full_like(units[0], len(units))
            sums[layer] += torch.stack([counts, units.sum(0), units.square().sum(0)])

        hooks = [layer.register_forward_pre_hook(add) for layer in lasts]
        for batch in batches:
            loss(self.model, batch).backward()
        for hook in hooks:
            hook.remove()
        self.means = [(sums[layer][1] / sums[layer][0]).float() for layer in lasts]
        groups = list(self._groups(self.model))
        self.scores = {
            "Magnitude": list(map(tp.importance.GroupMagnitudeImportance(p=2), groups)),
            "Taylor": list(map(tp.importance.GroupTaylorImportance(), groups)),
            # FLAP's fluctuation metric (An et al., 2024).
            "Variance and bias": [
                (sums[layer][2] / sums[layer][0] - mean**2) * layer.weight.detach().square().sum(0)
                for layer, mean in zip(lasts, self.means, strict=True)
            ],
        }

    def _groups(self, model: nn.Module, units: Sequence[list[int]] | None = None) -> Iterator[Any]:
        graph = tp.DependencyGraph().build_dependency(
            model, _first_two(self.example), forward_fn=self.loss, verbose=False
        )
        for index, (first, _) in enumerate(self.blocks):
            layer = model.get_submodule(first)
            chosen = units[index] if units else list(range(layer.out_features))
            yield graph.get_pruning_group(layer, tp.prune_linear_out_channels, chosen)

    def pruned(self, name: str, keep: float) -> nn.Module:
        model = copy.deepcopy(self.model)
        gone = [s.argsort()[: len(s) - round(keep * len(s))].tolist() for s in self.scores[name]]
        if name == "Variance and bias":
            for (_, last), means, units in zip(self.blocks, self.means, gone, strict=True):
                layer = model.get_submodule(last)
                bias = 0 if layer.bias is None else layer.bias.data
                layer.bias = nn.Parameter(bias + layer.weight.data[:, units] @ means[units])
        for group in list(self._groups(model, gone)):
            group.prune()
        return model


def _first_two(batch: Any) -> Any:
    return {name: values[:2] for name, values in batch.items()}


class _Gated(nn.Module):
    """rtdl's ReGLU layer as the two that it holds, which Torch-Pruning can follow."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.value, self.gate = map(_linear, layer.weight.chunk(2), layer.bias.chunk(2))

    def forward(self, x: Any) -> Any:
        return self.value(x) * self.gate(x).relu()


def _linear(weight: Any, bias: Any) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def with_linear_layers(model: nn.Module) -> nn.Module:
    """The same function, in the layers that Torch-Pruning knows."""
    for module in list(model.modules()):
        for name, child in list(module.named_children()):
            if type(child).__name__ == "Conv1D":
                setattr(module, name, _linear(child.weight.T, child.bias))
            elif type(child).__name__ == "_ReGLU":
                module.linear1, module.activation = _Gated(module.linear1), nn.Identity()
    return model
