"""The outcome of backward elimination."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import ROUNDING, check_number
from .._base.pickling import HoldsParts, part, public
from .._base.printing import as_frame, as_text
from .._base.types import Indices
from .._data.inputs import Inputs
from .._model.model import model_of
from .._network import network_of
from .._network.network import Network
from .._plots.curves import plot_elimination
from .problem import Stage
from .stand_ins import Dependence, StandIn


@part
class Step(NamedTuple):
    """A subset of the inputs, with its network."""

    present: tuple[int, ...]
    stage: Stage
    performance: float


@public
@dataclass(frozen=True, eq=False, repr=False)
class EliminationPath(HoldsParts):
    """A subset of the inputs, and a network for it, at each size.

    A size counts inputs, and a group or a categorical column is one input.

    Attributes
    ----------
    input_names : tuple of str
        All inputs, in the order of X's columns. A group stands where its first column does.
    order : ndarray
        Positions in ``input_names`` (without groups, X's columns), the first removed first. The
        last input left standing ends it; mandatory inputs are not in it.
    sizes : ndarray
        The sizes visited, largest first.
    method : str
        The method's name.
    """

    input_names: tuple[str, ...]
    order: Indices
    sizes: Indices
    method: str
    _steps: dict[int, Step] = field(kw_only=True)
    _network: Network = field(kw_only=True)
    _dependence: Dependence = field(kw_only=True)
    _is_surrogate: bool = field(default=False, kw_only=True)

    def subset(self, k: int) -> Indices:
        """The ascending indices of X's columns that remain at size k."""
        return self._inputs.columns_of(self._step(k).present)

    def names(self, k: int) -> list[str]:
        """The names of the k inputs that remain."""
        return [self.input_names[index] for index in self._step(k).present]

    def network(self, k: int) -> Network:
        """The network that takes only ``subset(k)``."""
        return network_of(
            model_of(self._network).reduced(self.subset(k), self._step(k).stage.layers)
        )

    def performance(self, k: int) -> float:
        """The performance of ``network(k)``, on the validation data if there was any."""
        return self._step(k).performance

    def cost(self, k: int) -> float:
        """The total cost of the k inputs; k itself if no costs were given."""
        return self._inputs.cost_of(self._step(k).present)

    def _interchangeable(self, size: int) -> dict[str, tuple[str, ...]]:
        names, present = self.input_names, self._step(size).present
        absent = sorted(set(range(len(names))) - set(present), key=self._inputs.preference)
        found = {names[index]: self._dependence.alike(index, absent) for index in present}
        return {name: tuple(names[at] for at in own) for name, own in found.items() if own}

    def stand_ins(self, k: int) -> dict[str, StandIn]:
        """For each input that is gone at size k, the remaining ones that can rebuild it."""
        present = self._step(k).present
        gone = sorted(set(range(len(self.input_names))) - set(present))
        return {self.input_names[i]: self._dependence.stand_in(i, present) for i in gone}

    def smallest(self, max_drop: float = 0.01) -> int:
        """The smallest size whose performance is within ``max_drop`` of the full size's."""
        floor = self.performance(self.sizes[0]) - check_number("max_drop", max_drop) - ROUNDING
        return min(size for size, step in self._steps.items() if step.performance >= floor)

    def best_within(self, budget: float) -> int:
        """The size with the best performance among those that cost at most ``budget``."""
        limit = check_number("budget", budget) * (1 + ROUNDING)
        affordable = [size for size in sorted(self._steps) if self.cost(size) <= limit]
        if not affordable:
            least = min(map(self.cost, self._steps))
            raise ValueError(f"budget is {budget:g}, but the cheapest subset found costs {least:g}")
        return max(affordable, key=self.performance)

    def to_frame(self) -> Any:
        """A pandas frame with one row for each size."""
        inputs = [tuple(self.names(size)) for size in self.sizes]
        return as_frame(self._columns() | {"inputs": inputs})

    def plot(self, ax: Any = None, *, chosen: int | None = None) -> Any:
        """Performance against inputs kept, with the size ``chosen`` marked. Returns the axes."""
        if chosen is not None:
            self._step(chosen)
        performances = {size: self.performance(size) for size in self.sizes.tolist()}
        return plot_elimination(performances, self.method.replace("_", " "), ax, chosen)

    def __repr__(self) -> str:
        through = ", through a surrogate network" * self._is_surrogate
        return as_text(f"EliminationPath by {self.method}{through}", self._columns())

    @property
    def _inputs(self) -> Inputs:
        return self._dependence.inputs

    def _step(self, k: int) -> Step:
        if k not in self._steps:
            shown = np.array2string(self.sizes, threshold=20, separator=", ")
            raise ValueError(f"the path has no size {k}; its sizes are {shown}")
        return self._steps[k]

    def _columns(self) -> dict[str, list[Any]]:
        sizes, before, removed = self.sizes.tolist(), list(self.input_names), []
        for size in sizes:
            now = set(self.names(size))
            removed.append(", ".join(name for name in before if name not in now))
            before = self.names(size)
        columns: dict[str, list[Any]] = {"size": sizes}
        columns["performance"] = [self.performance(size) for size in sizes]
        if self._inputs.costs is not None:
            columns["cost"] = [self.cost(size) for size in sizes]
        return columns | {"removed": removed}
