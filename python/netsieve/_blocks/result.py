"""What ``prune_model`` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._base.pickling import public
from .._base.printing import as_frame, as_text
from .._plots.widths import plot_widths


@public
@dataclass(frozen=True)
class PrunedBlock:
    """One feed-forward block, after pruning.

    Attributes
    ----------
    layers
        The names of its linear layers. The last one reads the units, and was refitted.
    full_width
        How many units it had.
    kept
        The units that stay, by their places in the original.
    """

    layers: tuple[str, ...]
    full_width: int
    kept: tuple[int, ...]

    @property
    def name(self) -> str:
        """That of its first layer."""
        return self.layers[0]

    @property
    def width(self) -> int:
        """How many units it has."""
        return len(self.kept)

    def __repr__(self) -> str:
        return f"PrunedBlock({self.name!r}, {self.width} of {self.full_width} units)"


@public
@dataclass(frozen=True, eq=False, repr=False)
class PruneResult:
    """A smaller model, and what was done to it.

    Attributes
    ----------
    model
        A module of the original's class, or an ``onnx.ModelProto``.
    blocks
        Each block's name, with its ``PrunedBlock``.
    skipped
        The name of each block that was left alone, with the reason.
    n_parameters, full_n_parameters
        Of this model and of the original.
    error
        The squared difference of the two models' outputs, over the variance of the original's,
        on examples held out from the repair. None if there were too few to hold any out.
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

    def _columns(self) -> dict[str, list[Any]]:
        return {
            "block": list(self.blocks),
            "full_width": [block.full_width for block in self.blocks.values()],
            "width": [block.width for block in self.blocks.values()],
        }

    def to_frame(self) -> Any:
        """A row for each pruned block, with its widths."""
        return as_frame(self._columns())

    def plot(self, ax: Any = None) -> Any:
        """Each block's width, before and after. Returns the axes."""
        names, full_widths, widths = self._columns().values()
        return plot_widths(names, full_widths, widths, ax)

    def __repr__(self) -> str:
        title = f"{self.n_parameters:,} of {self.full_n_parameters:,} parameters"
        if self.error is not None:
            title += f", held-out error {self.error:.3g} of the outputs' variance"
        if self.score is not None:
            title += f", score {self.score:.4g} against {self.full_score:.4g}"
        notes = [f"Left alone, {name}: {reason}" for name, reason in self.skipped.items()]
        return "\n".join([as_text(title, self._columns()), *notes])
