"""Small problems for the relevance methods, and plain NumPy measures of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import netsieve as ns
from reference import activities, random_layers

GROUPS = [[0], [1, 3], [2], [4]]
KINDS = {"one value": 1, "two values": 2, "two classes": 1, "three classes": 3}


def link(kind, outputs):
    if kind == "two classes":
        return 1 / (1 + np.exp(-outputs))
    return np.exp(outputs) / np.exp(outputs).sum(1, keepdims=True) if "class" in kind else outputs


@dataclass(frozen=True)
class Rows:
    X: Any
    y: Any
    w: Any

    def mean(self, values):
        return np.average(values, axis=0, weights=self.w)

    def deviation(self, values):
        return np.sqrt(self.mean((values - self.mean(values)) ** 2))

    def summary(self, values, divisors=1):
        """The weighted mean and its standard error, for a ratio whose divisors have mean 1."""
        mean = self.mean(values)
        return mean, np.linalg.norm(self.w * (values - mean * divisors)) / self.w.sum()


@dataclass(frozen=True)
class Case:
    kind: str
    weights: list
    biases: list
    train: Rows
    test: Rows

    @classmethod
    def of(cls, kind, hidden=(6, 4), validation=True, rows=300, seed=0):
        """Correlated inputs of unlike scales, and uneven row weights, some of them zero."""
        rng = np.random.default_rng(seed)
        weights, biases = random_layers([5, *hidden, KINDS[kind]], rng, 2.0)
        scales, mixing = np.array([1, 30, 0.1, 2, 1]), np.eye(5) + 0.3 * rng.normal(size=(5, 5))
        weights[0] /= scales[:, None]

        def draw(count):
            X = (rng.normal(size=(count, 5)) @ mixing + 0.3) * scales
            outputs = activities(weights, biases, "tanh", X)[-1]
            if kind == "two classes":
                y = (outputs[:, 0] + rng.logistic(size=count) > 0).astype(int)
            elif kind == "three classes":
                y = (outputs + rng.gumbel(size=outputs.shape)).argmax(1)
            else:
                y = outputs + 0.2 * rng.normal(size=outputs.shape)
            return Rows(X, y, rng.integers(0, 4, count) / 2)

        train = draw(rows)
        return cls(kind, weights, biases, train, draw(rows - 30) if validation else train)

    def unweighted(self):
        train = replace(self.train, w=np.ones(len(self.train.w)))
        test = replace(self.test, w=np.ones(len(self.test.w)))
        return replace(self, train=train, test=train if self.test is self.train else test)

    @property
    def network(self):
        classes = range(max(KINDS[self.kind], 2)) if "class" in self.kind else None
        return ns.Network(self.weights, self.biases, classes=classes)

    def run(self, function, method, groups=GROUPS, **options):
        test = None if self.test is self.train else (self.test.X, self.test.y, self.test.w)
        return function(
            self.network,
            self.train.X,
            self.train.y,
            method=method,
            sample_weight=self.train.w,
            validation_data=test,
            groups=groups,
            **{"random_state": 0} | options,
        )

    def outputs(self, X):
        return activities(self.weights, self.biases, "tanh", X)[-1]

    def entropy(self, rows):
        shares = np.bincount(rows.y, rows.w) / rows.w.sum()
        return -shares @ np.log(shares)

    def errors(self, outputs):
        """Each measured row's error over E_total."""
        rows = self.test
        if "class" not in self.kind:
            return (((outputs - rows.y) / rows.deviation(rows.y)) ** 2).mean(1)
        p = link(self.kind, outputs)
        p = np.hstack([1 - p, p]) if self.kind == "two classes" else p
        return -np.log(p[np.arange(len(p)), rows.y]) / self.entropy(rows)

    def summary(self, losses):
        """The score and its standard error, from each measured row's loss over E_total."""
        rows = self.test
        if "class" not in self.kind:
            return rows.summary(losses, self.errors(rows.mean(rows.y)))
        shares = np.bincount(rows.y, rows.w) / rows.w.sum()
        return rows.summary(losses, -np.log(shares[rows.y]) / self.entropy(rows))

    def performance(self, X):
        return 1 - self.test.mean(self.errors(self.outputs(X)))

    def replaced(self, columns, values):
        X = self.test.X.copy()
        X[:, columns] = values
        return X
