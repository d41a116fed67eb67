"""An RBF network's hidden layer while it is being fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._base.products import product
from ..._base.types import Data, Floats, Layer, Runtime
from ..._search.request import Request
from ..._search.units import Selection, select_units


class Shape(NamedTuple):
    """Neuron j gives ``exp(-‖reach·(x - centers[j])‖²)`` for the encoded features x."""

    reach: Floats  # (features,)
    centers: Floats  # (neurons, features)
    ridge: float = 0.0

    @property
    def layer(self) -> Layer:
        bias = np.zeros(len(self.reach))
        return Layer(np.diag(self.reach), bias, "identity", self.centers * self.reach)


class Refinement(NamedTuple):
    """The priors are standard deviations about the start; zero holds their parameters still."""

    width_prior: float  # of the widths' logarithms
    center_prior: float
    free_ridge: bool
    intercept: bool
    iterations: int


class Refined(NamedTuple):
    shape: Shape
    errors: Floats  # each output's weighted squares on the held-out rows
    iterations: int


@dataclass(frozen=True)
class Fitting:
    """What the stages of one fit share."""

    request: Request
    rng: np.random.Generator
    runtime: Runtime
    sketch: Floats | None = None  # (outputs, mixes)

    def sketched(self, data: Data) -> Data:
        """The rows, with a few mixes in the place of many outputs."""
        if self.sketch is None:
            return data
        targets = product(data.targets, self.sketch, self.runtime)
        return data._replace(targets=targets, link="identity")

    def select(
        self, candidates: Shape, data: Data, request: Request, validation: Data | None = None
    ) -> tuple[Shape, Selection]:
        found = select_units(candidates.layer, data, request, self.runtime, validation)
        return Shape(candidates.reach, candidates.centers[found.subset], found.ridge), found

    def refine(
        self,
        tasks: Sequence[tuple[Shape, Data, Data | None]],
        width_prior: float,
        center_prior: float,
        iterations: int,
    ) -> list[Refined]:
        """Each shape after its climb up the evidence, on its training rows."""
        free_ridge, intercept = self.request.ridge is None, self.request.intercept
        settings = Refinement(width_prior, center_prior, free_ridge, intercept, iterations)
        outcomes = _core.refine(list(tasks), settings, self.runtime)
        return [
            Refined(Shape(*shape), np.array(errors), count) for shape, errors, count in outcomes
        ]


def total_weight(data: Data) -> float:
    return len(data.targets) if data.weights is None else float(data.weights.sum())


def counted_rows(data: Data) -> int:
    return len(data.targets) if data.weights is None else int(np.count_nonzero(data.weights))


def mean_weight(data: Data) -> float:
    """Of the rows that have any."""
    return total_weight(data) / counted_rows(data)
