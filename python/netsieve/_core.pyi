from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._base.types import Data, Floats, Layer, Layers, Moments, RawLayer, Runtime, Task

__version__: str

class Predictor:
    def __init__(
        self,
        layers: Layers,
        link: str,
        inputs: list[tuple[int, float, float]],
        width: int,
        bounds: list[tuple[float, float]] | None = None,
    ) -> None: ...
    def outputs(self, table: object) -> Floats | None: ...

def available_threads() -> int: ...
def instruction_set() -> str: ...
def predict(layers: Layers, features: Floats, link: str, runtime: Runtime) -> Floats: ...
def slopes(layers: Layers, features: Floats, directions: Floats, runtime: Runtime) -> Floats: ...
def performance(
    layers: Layers, data: Data, columns: list[int] | None, runtime: Runtime
) -> tuple[float, float]: ...
def train(tasks: list[Task], runtime: Runtime) -> list[tuple[list[RawLayer], list[float]]]: ...
def train_with_curves(
    task: Task, curves: list[tuple[int, Floats, Floats]], runtime: Runtime
) -> tuple[list[RawLayer], list[list[float]]]: ...
def input_moments(data: Data, runtime: Runtime) -> tuple[Floats, Floats]: ...
def cubic_covariance(sample: Data, moments: Moments, runtime: Runtime) -> Floats: ...
def partial_scores(
    retraining: tuple[Layers, Data, Moments, float | None],
    kept: list[int],
    groups: list[list[int]],
    test: Data,
    runtime: Runtime,
) -> tuple[float, list[float], list[float]]: ...
def partial_reduce(
    retraining: tuple[Layers, Data, Moments, float | None], kept: list[int], runtime: Runtime
) -> list[RawLayer]: ...
def screen_subsets(
    layers: Layers, data: Data, moments: Moments, subsets: list[list[int]], runtime: Runtime
) -> list[float]: ...
def prune_to_sizes(
    layers: Layers, data: Data, sizes: list[int], runtime: Runtime
) -> list[RawLayer]: ...
def prune_by_competition(
    layers: Layers, data: Data, least: int, test: Data, floor: float, runtime: Runtime
) -> list[RawLayer]: ...
def least_squares(
    data: Data, prior: Floats, ridge: float, runtime: Runtime
) -> tuple[Floats, Floats]: ...
def inverse_block(matrix: Floats, chosen: list[int], runtime: Runtime) -> Floats: ...
def product(left: Floats, right: Floats, runtime: Runtime) -> Floats: ...
def orthonormal(vectors: Floats, least: float, runtime: Runtime) -> Floats: ...
def residuals(basis: Floats, targets: Floats, runtime: Runtime) -> Floats: ...
def stand_ins(
    dependence: tuple[Floats, list[int], int],
    wanted: list[int],
    groups: list[list[int]],
    limits: tuple[int, float],
    runtime: Runtime,
) -> tuple[list[int], float]: ...
def separable(covariance: Floats, leaving: list[list[int]], runtime: Runtime) -> list[int]: ...
def rebuilding_ridge(fitted: Data, held: Floats, ridges: list[float], runtime: Runtime) -> int: ...

# Networks on integers.

_Integers: TypeAlias = NDArray[np.int64]
_Intervals: TypeAlias = list[tuple[int, int]]
_FixedLayers: TypeAlias = Sequence[tuple[_Integers, _Integers, _Integers, object]]
_RawFixedLayer: TypeAlias = tuple[_Integers, _Integers, _Integers, tuple[str, int, list[int], int]]

def quantize(
    layers: Layers,
    rows: tuple[Floats, _Integers, Floats | None, Floats, _Intervals],
    weight_limit: int,
    gives_logits: bool,
    runtime: Runtime,
) -> tuple[list[_RawFixedLayer], Floats]: ...
def amplitudes(reach: Floats, weights: Floats, weight_limit: int) -> Floats: ...
def prove_fixed(layers: _FixedLayers, bounds: _Intervals, limit: int, /) -> list[_Intervals]: ...
def predict_fixed(layers: _FixedLayers, inputs: _Integers, runtime: Runtime) -> _Integers: ...
def fixed_form(activation: str) -> tuple[str, int]: ...

# The other relevance methods.

_Trial: TypeAlias = tuple[Layers, Data, list[list[int]]]
_Losses: TypeAlias = tuple[float, list[float], list[float]]

def constant_losses(trial: _Trial, values: list[float], runtime: Runtime) -> _Losses: ...
def translation_losses(
    trial: _Trial,
    sources: list[int],
    shifts: list[float],
    bounds: list[tuple[float, float]],
    runtime: Runtime,
) -> _Losses: ...
def permutation_losses(trial: _Trial, donors: NDArray[np.uintp], runtime: Runtime) -> _Losses: ...
def linear_losses(trial: _Trial, moments: Moments, runtime: Runtime) -> _Losses: ...
def linear_reduce(
    layers: Layers, moments: Moments, kept: list[int], runtime: Runtime
) -> list[RawLayer]: ...
def neighbour_losses(
    trial: _Trial,
    reference: tuple[Data, NDArray[np.uintp], bool, list[float]],
    n_neighbors: int | None,
    bandwidth: float | None,
    runtime: Runtime,
) -> _Losses: ...
def imputer_losses(trial: _Trial, imputers: list[Layers | None], runtime: Runtime) -> _Losses: ...
def ensemble_losses(
    ensembles: list[tuple[list[Layers], list[int]]], data: Data, runtime: Runtime
) -> _Losses: ...
def brain_surgery(
    layers: Layers, data: Data, groups: list[list[int]], damping: float, runtime: Runtime
) -> list[tuple[float, list[RawLayer]]]: ...
def cell_damage(layers: Layers, data: Data, runtime: Runtime) -> list[float]: ...
def absolute_derivatives(
    layers: Layers, data: Data, groups: list[list[int]], runtime: Runtime
) -> tuple[list[float], list[float]]: ...
def weight_shares(layers: Layers) -> list[float]: ...
def automatic_relevance(
    layers: Layers, data: Data, groups: list[list[int]], schedule: tuple[int, int], runtime: Runtime
) -> tuple[list[float], list[RawLayer]]: ...

# The neuron search. Later rooms name these tuples' fields: Request, RawPath, Shape, Refinement.

_Request: TypeAlias = tuple[int, bool, str, tuple[int, int], str, float | None, bool]
_Path: TypeAlias = tuple[list[tuple[list[int], float, float, int]], int, int, float]
_Shape: TypeAlias = tuple[Floats, Floats, float]
_Refinement: TypeAlias = tuple[float, float, bool, bool, int]
_Design: TypeAlias = tuple[Floats, Floats, Floats | None]
_Fitted: TypeAlias = tuple[_Path, list[int], Floats, Floats, Floats, Floats]

def select_columns(
    training: _Design, validation: _Design | None, request: _Request, runtime: Runtime
) -> _Path: ...
def select_units(
    layer: Layer, training: Data, validation: Data | None, request: _Request, runtime: Runtime
) -> _Fitted: ...
def grow_units(
    supply: tuple[str, float, int, int],
    training: Data,
    validation: Data | None,
    request: _Request,
    runtime: Runtime,
) -> tuple[_Path, Floats, Floats]: ...
def refine(
    tasks: Sequence[tuple[_Shape, Data, Data | None]], settings: _Refinement, runtime: Runtime
) -> list[tuple[tuple[Floats, Floats, float], list[float], int]]: ...
def fit_logits(
    tasks: Sequence[tuple[Layer, Data, Data | None, list[float]]], intercept: bool, runtime: Runtime
) -> list[tuple[Floats, Floats, list[float]]]: ...
def nearest_three(points: Floats, rows: Floats, runtime: Runtime) -> list[list[int]]: ...
def kmeans(points: Floats, weights: Floats | None, start: Floats, runtime: Runtime) -> Floats: ...
def fit_process(
    sketch: Data, data: Data, start: Floats, runtime: Runtime
) -> tuple[Floats, float, Floats]: ...

class FactoredProcess:
    def __init__(
        self,
        rows: Floats,
        inverse_widths: Floats,
        noises: Floats,
        targets: Floats,
        runtime: Runtime,
    ) -> None: ...
    def predict(self, points: Floats, runtime: Runtime) -> Floats: ...

# Pruning the blocks of a model that runs elsewhere. Units are (Gram matrix, weights).

class StreamedMoments:
    def __init__(self, width: int) -> None: ...
    def add(self, rows: NDArray[np.float32], weights: Floats, runtime: Runtime) -> None: ...
    def means(self) -> Floats: ...
    def products(self, centred: bool) -> NDArray[np.float32]: ...

def eliminate_groups(
    readers: Sequence[tuple[NDArray[np.floating], NDArray[np.floating], Sequence[int]]],
    prices: Sequence[float],
    size: int,
    runtime: Runtime,
) -> tuple[list[int], list[float]]: ...

SHORTLIST: int

def choose_groups(
    readers: Sequence[tuple[Floats, Floats, Sequence[int]]],
    prices: Sequence[float],
    count: int,
    runtime: Runtime,
) -> tuple[list[int], list[float]]: ...
def free_memory() -> int: ...
def take_over(
    units: tuple[NDArray[np.float32], Floats],
    kept: Sequence[int],
    ridge: float,
    rows: float,
    runtime: Runtime,
) -> tuple[Floats, float]: ...

# Networks on lagged signals.

_Recurrent: TypeAlias = tuple[object, Floats, Floats, object, str]
_Schedule: TypeAlias = tuple[Floats, Floats, object, object, Floats, str]

def simulate(
    network: _Recurrent,
    schedule: _Schedule,
    is_single: bool,
    shifts: list[int] | None,
    runtime: Runtime,
) -> Floats: ...
def train_series(
    starts: Sequence[tuple[_Recurrent, Floats]],
    schedule: _Schedule,
    limits: tuple[int, float],
    runtime: Runtime,
) -> list[tuple[Floats, float]]: ...
def series_matrix(network: _Recurrent, schedule: _Schedule, runtime: Runtime) -> Floats: ...
def remove_groups(
    matrix: Floats,
    parameters: Floats,
    groups: list[list[int]],
    count: int,
    runtime: Runtime,
) -> tuple[Floats, list[int], Floats]: ...
