"""A network and its rows in standard units, so that no result depends on the user's."""

from dataclasses import dataclass

import numpy as np

from ..._base.types import Data, Floats, Indices, Layers
from ..._data.columns import standardization
from ..problem import Problem, Stage
from .common import deviations, gathered, one_hot_blocks


@dataclass(frozen=True, eq=False)
class Standardization:
    """Each column's mean and deviation. A constant column's deviation is 0."""

    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Standardization":
        means, scales = standardization(values, weights)
        counted = values if weights is None else values[weights > 0]
        return cls(means, np.where(np.ptp(counted, axis=0) > 0, scales, 0.0))

    @property
    def inverse(self) -> Floats:
        return np.asarray(1 / np.where(self.deviations > 0, self.deviations, np.inf))

    def columns(self, chosen: Indices) -> "Standardization":
        return Standardization(self.means[chosen], self.deviations[chosen])

    def apply(self, table: Floats, columns: Indices, rows: Indices | None = None) -> Floats:
        """These columns and rows of the table, standardised."""
        means, factors = self.means[columns], self.inverse[columns]
        return gathered(table, columns, rows, lambda block: (block - means) * factors)


@dataclass(frozen=True, eq=False)
class StandardUnits:
    """Features and regression targets of mean 0 and variance 1 on the training rows."""

    inputs: Standardization
    outputs: Standardization

    @classmethod
    def of(cls, problem: Problem) -> "StandardUnits":
        data, outputs = problem.train, problem.train.targets.shape[1]
        inputs = Standardization(problem.moments.means, deviations(problem))
        targets = Standardization.of(data.targets, data.weights)
        if not targets.deviations.any():
            raise ValueError("y is constant (or has one class); give rows in which it varies")
        if data.link != "identity":
            return cls(inputs, Standardization(np.zeros(outputs), np.ones(outputs)))
        return cls(inputs, targets)

    def data(
        self,
        data: Data,
        features: Indices,
        rows: Indices | None = None,
        outputs: Indices | None = None,
    ) -> Data:
        """A copy in standard units; by default of all rows and outputs."""
        outputs = np.arange(data.targets.shape[1]) if outputs is None else outputs
        return Data(
            self.inputs.apply(data.features, features, rows),
            self.outputs.apply(data.targets, outputs, rows),
            data.weights if data.weights is None or rows is None else data.weights[rows],
            data.link,
        )

    def layers(self, problem: Problem, stage: Stage) -> Layers:
        """The stage's network. Whatever a one-hot block's weights have in common has no effect,
        and goes to the biases."""
        layers, inputs = list(stage.layers), self.inputs.columns(stage.features)
        weights = layers[0].weights.copy()
        bias = layers[0].bias + np.einsum("i,ij->j", inputs.means, weights)
        for block in one_hot_blocks(problem):
            shares = self.inputs.means[block]
            if block[0] in stage.features and abs(shares.sum() - 1) < 1e-9:
                rows = stage.positions(block)
                weights[rows] -= np.einsum("i,ij->j", shares, weights[rows])
        layers[0] = layers[0]._replace(weights=weights * inputs.deviations[:, None], bias=bias)
        last, factors = layers[-1], self.outputs.inverse
        bias = (last.bias - self.outputs.means) * factors
        return (*layers[:-1], last._replace(weights=last.weights * factors, bias=bias))

    def stage(self, standard: Layers, features: Indices) -> Stage:
        """The stage for a network in standard units that takes these features."""
        layers, inputs = list(standard), self.inputs.columns(features)
        weights = layers[0].weights * inputs.inverse[:, None]
        bias = layers[0].bias - np.einsum("i,ij->j", inputs.means, weights)
        layers[0] = layers[0]._replace(weights=weights, bias=bias)
        last, factors = layers[-1], self.outputs.deviations
        bias = last.bias * factors + self.outputs.means
        layers[-1] = last._replace(weights=last.weights * factors, bias=bias)
        return Stage(features, tuple(layers))

    @property
    def varying_outputs(self) -> int:
        return int(np.count_nonzero(self.outputs.deviations))

    def total_error(self, data: Data) -> float:
        """E_total: the mean error of the best constant on the training rows."""
        if data.link == "identity":
            return self.varying_outputs / 2
        shares = np.average(data.targets, axis=0, weights=data.weights)
        shares = shares if data.link == "softmax" else np.append(shares, 1 - shares)
        return -float(np.sum(shares[shares > 0] * np.log(shares[shares > 0])))
