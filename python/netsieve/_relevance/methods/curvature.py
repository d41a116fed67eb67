"""The methods that rest on the error's curvature."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ... import _core
from ..._base.checks import check_count, check_number
from ..._base.pickling import public_in
from ..._base.types import Indices, Layers, as_layers
from ..problem import Method, Problem, Scores, Stage
from .common import advance, check_dense, group_sums, positions, with_constants
from .standard import StandardUnits
from .structure import DenseMethod

# The Hessian and its inverse then take 1.6 GB.
MOST_PARAMETERS = 10_000


class _HessianMethod(Method):
    """Scoring finds the weights to go on from, and leaves them in the stage's notes."""

    def _begin(self, problem: Problem) -> Stage:
        check_dense(problem, self.name)
        size = problem.model.n_parameters
        if size > MOST_PARAMETERS:
            raise ValueError(
                f"method {self.name!r} inverts a Hessian, which for {size:,} parameters would "
                f"take {16e-9 * size**2:,.1f} GB of memory; the limit is {MOST_PARAMETERS:,} "
                "parameters. Use 'partial_retraining', or 'ocd', which needs only the diagonal"
            )
        return replace(problem.original, notes={})


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class OBS(_HessianMethod):
    """The optimal brain surgeon for whole inputs: cut the input's weights, and move all others to
    make up for it. The score is the loss of performance on X and y that a quadratic model of the
    error predicts.

    Parameters
    ----------
    damping : float
        Added to the diagonal of the mean error's Gauss-Newton Hessian, which is taken with
        inputs and targets standardised.
    """

    damping: float = 1e-4
    name: ClassVar[str] = "obs"

    def __post_init__(self) -> None:
        check_number("damping", self.damping, 0, 1e100)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        rises, moved = zip(*self._operate(problem, stage, groups), strict=True)
        stage.notes.update(zip((group.tobytes() for group in groups), moved, strict=True))
        advance(problem, len(groups))
        total = StandardUnits.of(problem).total_error(problem.train)
        return Scores(problem.performance(stage), np.array(rises) / total)

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        gone = np.setdiff1d(stage.features, kept)
        moved = stage.notes.get(gone.tobytes()) or self._operate(problem, stage, [gone])[0][1]
        stage.notes.clear()
        return _without_inputs(problem, stage, moved, kept)

    def _operate(
        self, problem: Problem, stage: Stage, groups: list[Indices]
    ) -> list[tuple[float, Layers]]:
        units = StandardUnits.of(problem)
        outcomes = _core.brain_surgery(
            units.layers(problem, stage),
            units.data(problem.train, stage.features),
            positions(stage, groups),
            self.damping,
            problem.runtime,
        )
        return [(rise, as_layers(layers)) for rise, layers in outcomes]


@dataclass(frozen=True)
class OCD(DenseMethod):
    """Optimal cell damage: as OBS, with the Hessian's diagonal alone and no other weight moved."""

    name: ClassVar[str] = "ocd"

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        units = StandardUnits.of(problem)
        data = units.data(problem.train, stage.features)
        damage = _core.cell_damage(units.layers(problem, stage), data, problem.runtime)
        advance(problem, len(groups))
        values = group_sums(stage, groups, damage) / units.total_error(data)
        return Scores(problem.performance(stage), values)


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class ARD(_HessianMethod):
    """Automatic relevance determination: train on from the model, with a weight decay α for each
    input that MacKay's evidence updates set. The score is 1/α, the prior variance of the
    standardised input's weights.

    Parameters
    ----------
    n_updates : int
        Rounds of training, each followed by an update.
    max_iter : int
        The most L-BFGS iterations in a round.
    """

    n_updates: int = 10
    max_iter: int = 100
    name: ClassVar[str] = "ard"
    unit: ClassVar[str] = "prior variance"

    def __post_init__(self) -> None:
        check_count("n_updates", self.n_updates)
        check_count("max_iter", self.max_iter)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        units = StandardUnits.of(problem)
        variances, trained = _core.automatic_relevance(
            units.layers(problem, stage),
            units.data(problem.train, stage.features),
            positions(stage, groups),
            (self.n_updates, self.max_iter),
            problem.runtime,
        )
        stage.notes["trained"] = as_layers(trained)
        advance(problem, len(groups))
        # The rows say nothing about a constant input's weights, which keep any prior.
        varies = [units.inputs.deviations[group].any() for group in groups]
        return Scores(problem.performance(stage), np.where(varies, variances, 0.0))

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        if "trained" not in stage.notes:  # copies of the network gave the scores
            self._score(problem, stage, list(stage.features[:, None]))
        return _without_inputs(problem, stage, stage.notes["trained"], kept)


def _without_inputs(problem: Problem, stage: Stage, standard: Layers, kept: Indices) -> Stage:
    """The stage on ``kept``, from a network in standard units on all of the stage's features."""
    whole = StandardUnits.of(problem).stage(standard, stage.features)
    return replace(with_constants(whole, kept, problem.moments.means), notes={})
