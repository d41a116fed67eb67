"""Array aliases, and the tuples that cross into the compiled core."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .pickling import part

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None
RawLayer: TypeAlias = tuple[Floats, Floats, str, Floats | None]


@part
class Layer(NamedTuple):
    """``activation(x @ weights + bias)``. With ``centers`` the layer is radial instead: unit j
    gives ``exp(-‖x @ weights + bias - centers[j]‖²)``."""

    weights: Floats  # (inputs, activities)
    bias: Floats
    activation: str = "identity"
    centers: Floats | None = None  # (units, activities)

    @property
    def units(self) -> int:
        return len(self.bias if self.centers is None else self.centers)


Layers: TypeAlias = tuple[Layer, ...]


def as_layers(raw: Iterable[RawLayer]) -> Layers:
    """Name the fields of the plain tuples that the core returns."""
    return tuple(Layer(*fields) for fields in raw)


class Data(NamedTuple):
    """Encoded rows. All arrays are aligned, row-major float64."""

    features: Floats  # (rows, features)
    targets: Floats  # (rows, outputs): scaled values, 0 or 1, or one-hot rows
    weights: Floats | None
    link: str  # "identity", "logistic" or "softmax"
    clusters: Indices | None = None  # shared by the rows that no split may part

    @property
    def counted(self) -> Indices:
        """The rows that have weight."""
        return np.arange(len(self.targets)) if self.weights is None else self.weights.nonzero()[0]

    def rows(self, chosen: Indices) -> "Data":
        weights = None if self.weights is None else self.weights[chosen]
        clusters = None if self.clusters is None else self.clusters[chosen]
        return Data(self.features[chosen], self.targets[chosen], weights, self.link, clusters)

    def compact(self) -> "Data":
        """Without the rows of no weight, and without weights that are all 1."""
        if self.weights is None:
            return self
        own = self if self.weights.all() else self.rows(self.counted)
        return own._replace(weights=None) if np.all(own.weights == 1) else own

    def sample(self, most: int) -> "Data":
        """Up to ``most`` of the rows that have weight, always the same ones."""
        rows = self.counted
        if len(rows) > most:
            rows = np.random.default_rng(0).choice(rows, most, replace=False)
        return self.rows(rows)

    def columns(self, chosen: Indices) -> "Data":
        return self._replace(features=self.features.take(chosen, axis=1))


class Runtime(NamedTuple):
    """How the core runs a call. ``advance`` is told how many more steps are done."""

    threads: int
    advance: Callable[[int], Any] | None = None


class Settings(NamedTuple):
    """Training minimises the mean error + ½·decay·‖W‖² + input_penalty·Σ‖weights of an input‖."""

    solver: str  # "adam", "lbfgs" or "sgd"
    decay: float
    input_penalty: float
    batch_size: int
    learning_rate: float
    momentum: float
    anneal: bool  # whether the step size falls at plateaus and towards max_iterations
    max_iterations: int
    patience: int
    tolerance: float
    loss: str = "squared_error"  # or "absolute_error"; a classifier's is always the log-loss


class Task(NamedTuple):
    """One network to train. The weights with the least validation error are kept."""

    layers: Layers
    data: Data
    validation: Data | None
    settings: Settings
    seed: int


class Moments(NamedTuple):
    """The features' weighted means and covariance matrix."""

    means: Floats
    covariance: Floats
