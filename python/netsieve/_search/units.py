"""The search among a layer's units, as the estimators use it."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._checks import check_count, check_number
from .._estimator import Prepared
from .._network import encode
from .._targets import Values
from .._training import hold_out
from .._types import Data, Floats, Indices, Layer, Runtime
from .path import RawPath, SearchPath, as_path
from .request import Request, is_auto

MOST_NEURONS = 8192


class Selection(NamedTuple):
    """A search's answer, with its least-squares output layer."""

    path: RawPath
    subset: list[int]
    output: Layer
    factor: Floats
    noise: Floats

    @property
    def ridge(self) -> float:
        return self.path[3]

    @property
    def score(self) -> float:
        scores = (score for subset, _, score, _ in self.path[0] if subset == self.subset)
        return next(scores, np.inf)


def select_units(
    layer: Layer, data: Data, request: Request, runtime: Runtime, validation: Data | None = None
) -> Selection:
    """If no unit is usable, the first stands in with a weight of zero: a layer needs one."""
    path, subset, weights, bias, factor, noise = _core.select_units(
        layer, data, validation, request, runtime
    )
    if not subset:
        subset, weights, factor = [0], np.zeros((1, len(bias))), np.pad(factor, (1, 0))
    return Selection(path, subset, Layer(weights, bias), factor, noise)


def forward(request: Request, size: int, *, free_size: bool = False) -> Request:
    """The quickest search with the same ridge and intercept."""
    return request._replace(
        size=size, free_size=free_size, strategy="pta", numbers=(1, 0), criterion="sse"
    )


def request_of(estimator: Any, rng: np.random.Generator) -> Request:
    """From the options that the RBF and SAOCIF estimators share."""
    free = is_auto(estimator.n_neurons)
    if isinstance(estimator.n_neurons, str) and not free:
        raise ValueError(f'n_neurons must be "auto" or a number, got {estimator.n_neurons!r}')
    name = "max_neurons" if free else "n_neurons"
    size = check_count(name, getattr(estimator, name), 1, MOST_NEURONS)
    options = estimator.strategy, estimator.criterion, estimator.alpha, estimator.fit_intercept
    return Request.of(size, *options, rng)._replace(free_size=free)


def uncentered(prepared: Prepared, y: Any) -> Prepared:
    """Without an intercept, the targets may be scaled but not shifted."""
    target = prepared.target
    if not isinstance(target, Values):
        return prepared
    target = Values(np.zeros(target.width), np.hypot(target.scale, target.offset), target.names)
    return prepared._replace(target=target, data=prepared.data._replace(targets=target.encode(y)))


def encode_held_out(prepared: Prepared, given: Any) -> Data | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
    try:
        return encode(prepared.encoding, prepared.target, *given)
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None


def sample_rows(data: Data, most: int, rng: np.random.Generator) -> Indices:
    """The rows that have weight, in order; a random ``most`` of them if there are more."""
    rows = np.arange(len(data.targets)) if data.weights is None else np.flatnonzero(data.weights)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def sample(data: Data, most: int, rng: np.random.Generator) -> Data:
    rows = sample_rows(data, most, rng)
    return data if len(rows) == len(data.targets) else data.rows(rows)


def search_rows(
    data: Data, held: Data | None, request: Request, share: Any, most: int, rng: np.random.Generator
) -> tuple[Data, Data | None]:
    """At most so many rows to fit, and rows to validate on if the criterion needs them."""
    share = check_number("validation_fraction", share, 0, 1, strict=True)
    data = sample(data, most, rng)
    if request.criterion != "validation":
        return data, None
    if held is not None:
        return data, sample(held, most, rng)
    fitted, held = map(data.rows, hold_out(data, share, rng))
    if not len(held.targets):
        raise ValueError('criterion="validation" cannot hold out 1 sample; give validation_data')
    return fitted, held


def path_in_raw_units(
    raw: RawPath,
    request: Request,
    prepared: Prepared,
    searched: Data,
    numbers: Indices | None = None,
) -> SearchPath:
    """Several outputs count equally, each scaled to their mean variance. The path knows
    the candidates by their ascending ``numbers``, if any are given."""
    if numbers is not None:
        entries = [(numbers[entry[0]].tolist(), *entry[1:]) for entry in raw[0]]
        raw = (entries, *raw[1:])
    target = prepared.target
    variance = float(np.mean(target.scale**2)) if isinstance(target, Values) else 1.0
    values = (len(searched.targets) - request.intercept) * target.width
    return as_path(raw, request, max(variance, np.finfo(float).tiny), values)
