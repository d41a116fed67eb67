"""The neuron search as the paper describes it: every subset is refitted from scratch."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Refit:
    """A criterion by its direct formula. Targets are (rows, outputs)."""

    A: np.ndarray
    Y: np.ndarray
    weights: np.ndarray
    criterion: str = "sse"
    alpha: float = 0.0
    intercept: bool = True
    validation: tuple | None = None

    def columns(self, A, subset):
        return np.hstack([A[:, sorted(subset)], np.ones((len(A), int(self.intercept)))])

    def solve(self, subset, weights):
        roots, columns = np.sqrt(weights)[:, None], self.columns(self.A, subset)
        penalty = np.sqrt(self.alpha) * np.eye(len(subset), columns.shape[1])
        left = np.vstack([columns * roots, penalty])
        right = np.vstack([self.Y * roots, np.zeros((len(subset), self.Y.shape[1]))])
        solution = np.linalg.lstsq(left, right, rcond=None)[0]
        return solution, np.sum((left @ solution - right) ** 2)

    def sse(self, subset):
        return self.solve(subset, self.weights)[1]

    def __call__(self, subset):
        return getattr(self, f"_{self.criterion}", self.sse)(subset)

    def _validation(self, subset):
        A, Y = self.validation
        return np.sum((self.columns(A, subset) @ self.solve(subset, self.weights)[0] - Y) ** 2)

    def _loo(self, subset):
        total, columns = 0.0, self.columns(self.A, subset)
        for row, weight in enumerate(self.weights):
            others = np.where(np.arange(len(self.A)) == row, 0.0, self.weights)
            total += weight * np.sum(
                (columns[row] @ self.solve(subset, others)[0] - self.Y[row]) ** 2
            )
        return total

    def _evidence(self, subset):
        """The Gaussian density of the targets, in the space that the intercept leaves."""
        roots = np.sqrt(self.weights)[:, None]
        space = np.linalg.svd(roots)[0][:, int(self.intercept) :].T
        columns, targets = space @ (self.A[:, sorted(subset)] * roots), space @ (self.Y * roots)
        shape = np.eye(len(space)) + columns @ columns.T / self.alpha
        covariance = shape * np.sum(targets * np.linalg.solve(shape, targets)) / targets.size
        misfit = np.sum(targets * np.linalg.solve(covariance, targets))
        return 0.5 * (misfit + targets.shape[1] * np.linalg.slogdet(2 * np.pi * covariance)[1])


class Walk:
    """The best (score, subset) at each size, and the moves that found them."""

    def __init__(self, cost, columns):
        self.cost, self.all, self.subset = cost, set(range(columns)), set()
        self.best, self.additions, self.removals = {}, 0, 0

    def visit(self, subset):
        self.subset, entry = subset, (self.cost(subset), sorted(subset))
        self.best[len(subset)] = min(self.best.get(len(subset), entry), entry)

    def add(self):
        self.visit(min((self.subset | {j} for j in sorted(self.all - self.subset)), key=self.cost))
        self.additions += 1

    def smaller(self):
        return min((self.subset - {j} for j in sorted(self.subset)), key=self.cost)

    def remove(self):
        self.visit(self.smaller())
        self.removals += 1

    def pta(self, add, remove, size):
        if add < remove:
            self.visit(self.all)
        moves = [self.add] * add + [self.remove] * remove
        while True:
            for move in moves if add > remove else reversed(moves):
                if len(self.subset) == size and (move == self.add) == (add > remove):
                    return self
                move()

    def sffs(self, size):
        while len(self.subset) < size:
            self.add()
            while len(self.subset) > 1:
                if self.cost(self.smaller()) >= self.best[len(self.subset) - 1][0]:
                    break
                self.remove()
        return self


def gaussians(X, centers, gamma):
    return np.exp(-np.sum(gamma * (X[:, None] - centers) ** 2, axis=2))
