"""What ``prune_model`` returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._base.pickling import public
from .._base.printing import as_frame, as_text
from .._plots.widths import plot_widths
from .saving import save_pruned

_LESS = {"time": "as fast", "flops": "fewer operations", "parameters": "fewer parameters"}


@public
@dataclass(frozen=True)
class PrunedBlock:
    """Units, heads or channels that the same layers make, after pruning.

    Attributes
    ----------
    layers
        The names of its layers. The last one reads the others, and was refitted.
    full_width
        How many it had. A key-value head counts as one with its queries.
    kept
        Those that stay, by their places in the original. None stay in a layer that was removed.
    part
        "units", "heads" or "channels".
    """

    layers: tuple[str, ...]
    full_width: int
    kept: tuple[int, ...]
    part: str = "units"

    @property
    def name(self) -> str:
        """That of its first layer."""
        return self.layers[0]

    @property
    def width(self) -> int:
        """How many it has."""
        return len(self.kept)

    def __repr__(self) -> str:
        return f"PrunedBlock({self.name!r}, {self.width} of {self.full_width} {self.part})"


@public
@dataclass(frozen=True, eq=False, repr=False)
class PruneResult:
    """A smaller model, and what was done to it. Names are those in the original.

    Attributes
    ----------
    model
        A module of the original's class, or an ``onnx.ModelProto``.
    blocks
        Each block's name, with its ``PrunedBlock``.
    removed_layers
        The names of the layers that went as a whole.
    skipped
        The name of each part that was left alone, with the reason.
    speedup, measure
        How many times less time, operations or parameters it takes, and which of these.
    flops, full_flops
        The operations in the products of this model and the original, for one held-out example.
        A multiplication and its addition count as two.
    n_parameters, full_n_parameters
        Of this model and of the original.
    agreement, agreement_measure
        With the original on held-out examples: the share with the same class or token, the mean
        cosine, or R². None if there were too few examples to hold any out.
    error
        There, the outputs' squared difference over the variance of the original's.
    score, full_score
        What ``score`` gave for the two models, if it was passed.
    """

    model: Any
    blocks: Mapping[str, PrunedBlock]
    skipped: Mapping[str, str]
    n_parameters: int
    full_n_parameters: int
    error: float | None
    score: float | None = None
    full_score: float | None = None
    removed_layers: tuple[str, ...] = ()
    speedup: float | None = None
    measure: str = "time"
    flops: int | None = None
    full_flops: int | None = None
    agreement: float | None = None
    agreement_measure: str = ""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model in any shape, for ``load_pruned(path)``. A Hugging Face model becomes a
        folder, which ``from_pretrained`` opens too if its configuration describes it."""
        save_pruned(self.model, path)

    def _columns(self) -> dict[str, list[Any]]:
        blocks = self.blocks.values()
        columns: dict[str, list[Any]] = {
            "block": list(self.blocks),
            "full_width": [block.full_width for block in blocks],
            "width": [block.width for block in blocks],
        }
        parts = [block.part for block in blocks]
        return columns if set(parts) <= {"units"} else columns | {"part": parts}

    def to_frame(self) -> Any:
        """A row for each block, with its widths, and its part unless all are units."""
        return as_frame(self._columns())

    def plot(self, ax: Any = None) -> Any:
        """What each block lost. Returns the axes."""
        rows = [(name, b.full_width, b.width, b.part) for name, b in self.blocks.items()]
        rows = rows or [(name, 1, 0, "layers") for name in self.removed_layers]
        return plot_widths(rows, ax)

    def __repr__(self) -> str:
        facts = [f"{self.n_parameters:,} of {self.full_n_parameters:,} parameters"]
        if self.flops is not None and self.full_flops:
            facts.append(f"{self.flops / self.full_flops:.0%} of the operations")
        if self.speedup is not None:
            facts.insert(0, f"{self.speedup:.3g} times {_LESS[self.measure]}")
        lines, checks = [", ".join(facts)], []
        if self.agreement is not None:
            style = ".1%" if self.agreement_measure.startswith("same") else ".3f"
            checks.append(f"{self.agreement_measure} {self.agreement:{style}}")
        if self.error is not None:
            checks.append(f"an error of {self.error:.3g} of the outputs' variance")
            lines.append(f"Against the original, on held-out examples: {', '.join(checks)}")
        if self.score is not None:
            lines.append(f"Score {self.score:.4g} against {self.full_score:.4g}")
        if self.removed_layers:
            lines.append(f"Layers removed: {', '.join(self.removed_layers)}")
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            by_reason.setdefault(reason, []).append(name)
        notes = [
            f"Left alone, {first}{f' and {len(more)} more' if more else ''}: {reason}"
            for reason, (first, *more) in by_reason.items()
        ]
        title = "\n".join(lines)
        return "\n".join([as_text(title, self._columns()) if self.blocks else title, *notes])
