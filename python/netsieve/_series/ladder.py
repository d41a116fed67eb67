"""The candidates, from large to small: first with fewer signals, and then fewer lags and units.

Least squares on the linearised simulation proposes what leaves and repairs the rest. A few steps of
training follow, and the simulating judge decides.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import _core
from .._base.checks import ROUNDING
from .._base.types import Floats, Indices, Runtime
from .._data.inputs import Inputs
from .._model.series.model import SeriesModel
from .._model.series.recurrent import Recurrent
from .._shrinking.promise import SHARE
from .._validation.judge import Judge, Verdict
from .judging import Trial
from .training import Lesson

_STEPS, _LAST_STEPS = 6, 30  # of training, after each removal and at the end
_STRIDE = 6  # one in so many lags or units leaves at a time
# The way down ends after so many candidates in a row that lose this many times max_drop.
_HOPELESS, _TOO_MUCH = 3, 2.0
# A repair that leaves this many times the error has lost its way, and is trained from the start.
_LOST = 2.0


@dataclass(eq=False)
class Ladder:
    lesson: Lesson
    trial: Trial
    judge: Judge
    max_drop: float
    inputs: Inputs
    runtime: Runtime
    is_overruled: bool = False  # whether a budget or a limit made the choice

    def verdict(self, network: Recurrent) -> Verdict:
        return self.judge.verdict(self.trial.outputs(network, self.trial.options.dtype))

    def present(self, network: Recurrent) -> list[int]:
        """The inputs that it reads."""
        return sorted(set(self._owners[network.channels].tolist()) - {-1})

    def fewest_signals(self, full: Recurrent) -> Recurrent:
        """The cheapest set that uses at most a share of ``max_drop``, or the best within budget."""
        budget = self.trial.options.budget
        budget = math.inf if budget is None else budget * (1 + ROUNDING)
        spent = max(self.verdict(full).loss, 0.0)
        path = list(self._walk(full, self._without_a_signal, lambda n: self._cost(n) > budget))
        affordable = [(own, verdict) for own, verdict in path if self._cost(own) <= budget]
        if not affordable:
            raise ValueError(f"no set of signals was found within the budget of {budget:g}")
        for network, verdict in reversed(affordable):
            if verdict.vouches_for(self.max_drop) and verdict.loss <= spent + SHARE * (
                self.max_drop - spent
            ):
                return network
        self.is_overruled = len(affordable) < len(path)
        return affordable[0][0]

    def fewest_parameters(
        self, start: Recurrent, fits: Callable[[SeriesModel], bool]
    ) -> Recurrent | None:
        """The smallest that the judge vouches for or, if that is none, the best that ``fits``."""

        def is_large(network: Recurrent) -> bool:
            return not fits(self.trial.model_of(network))

        first = self.verdict(start).loss

        def accepts(verdict: Verdict) -> bool:
            if self.is_overruled:
                return verdict.loss <= first + (1 - SHARE) * self.max_drop
            return verdict.vouches_for(self.max_drop)

        path = [
            pair for pair in self._walk(start, self._smaller, is_large) if not is_large(pair[0])
        ]
        if not path:
            return None
        accepted = [pair for pair in path if accepts(pair[1])]
        if not accepted:
            self.is_overruled |= path[0][0] is not start
            accepted = [min(path, key=lambda pair: pair[1].high)]
        network, verdict = accepted[-1]
        polished = self.lesson.trained(network, _LAST_STEPS, self.runtime)[0]
        return (
            polished if self.verdict(polished).high <= max(verdict.high, self.max_drop) else network
        )

    def relevance(self, network: Recurrent) -> Floats:
        """For each term, the rise in the mean error if it left and the rest were repaired."""
        groups = [network.parameters_of([at]) for at in range(len(network.terms))]
        costs = self._removed(self._matrix(network), network, groups, 0)[0]
        return costs / float(self.lesson.rows.weights.sum())

    def _walk(
        self,
        start: Recurrent,
        smaller: Callable[[Recurrent], Recurrent | None],
        must_go_on: Callable[[Recurrent], bool],
    ) -> Iterator[tuple[Recurrent, Verdict]]:
        network: Recurrent | None = start
        hopeless, first = 0, max(self.verdict(start).loss, 0.0)
        while network is not None:
            yield network, (verdict := self.verdict(network))
            hopeless = hopeless + 1 if verdict.loss > first + _TOO_MUCH * self.max_drop else 0
            if hopeless >= _HOPELESS and not must_go_on(network):
                return
            network = smaller(network)

    def _without_a_signal(self, network: Recurrent) -> Recurrent | None:
        """A signal's cost is paid once, so all its lags leave together."""
        owners, costs = self._owners[network.channels], self.inputs.costs
        free = [index for index in self.present(network) if index not in self.inputs.mandatory]
        if not free or len(set(owners.tolist())) == 1:
            return None
        terms = [np.flatnonzero(owners == index).tolist() for index in free]
        groups, matrix = [network.parameters_of(own) for own in terms], self._matrix(network)
        losses = self._removed(matrix, network, groups, 0)[0]
        at = int((losses / (1.0 if costs is None else costs[free])).argmin())
        return self._retrained(
            network, self._removed(matrix, network, [groups[at]], 1)[2].without(terms[at])
        )

    def _smaller(self, network: Recurrent) -> Recurrent | None:
        """Without some lags or some units, whichever cost less for each parameter."""
        owners, matrix = self._owners[network.channels], self._matrix(network)
        # A signal in ``keep`` holds on to its most needed lag.
        losses = self._removed(
            matrix, network, [network.parameters_of([at]) for at in range(len(owners))], 0
        )[0]
        needed = {
            int(np.where(owners == index, losses, -np.inf).argmax())
            for index in self.inputs.mandatory
            if index in owners
        }
        terms = [at for at in range(len(owners)) if at not in needed] if len(owners) > 1 else []
        trials = []
        if terms:
            groups = [network.parameters_of([at]) for at in terms]
            _, order, repaired = self._removed(
                matrix, network, groups, max(len(terms) // _STRIDE, 1)
            )
            trials.append(repaired.without([terms[at] for at in order]))
        if network.units:
            groups = [network.parameters_of(units=[unit]) for unit in range(network.units)]
            _, order, repaired = self._removed(matrix, network, groups, 1)
            trials.append(repaired.without(units=order))
        if not trials:
            return None
        before = self.lesson.trained(network, 0, self.runtime)[1]
        found = [self._retrained(network, smaller) for smaller in trials]
        return min(
            found,
            key=lambda own: (
                (self.lesson.trained(own, 0, self.runtime)[1] - before)
                / (network.n_parameters - own.n_parameters)
            ),
        )

    def _retrained(self, before: Recurrent, repaired: Recurrent) -> Recurrent:
        trials = [self.lesson.trained(repaired, _STEPS, self.runtime)]
        if trials[0][1] > _LOST * self.lesson.trained(before, 0, self.runtime)[1]:
            trials.append(self.lesson.approached(repaired, _STEPS, self.runtime))
        return min(trials, key=lambda trial: trial[1])[0]

    def _matrix(self, network: Recurrent) -> Floats:
        schedule = self.lesson.rows.schedule(self.lesson.horizon, self.lesson.loss)
        matrix = _core.series_matrix(network, schedule, self.runtime)
        return matrix + np.diag(self.lesson.penalties(network))

    def _removed(
        self, matrix: Floats, network: Recurrent, groups: list[list[int]], count: int
    ) -> tuple[Floats, list[int], Recurrent]:
        """Each group's cost; the ``count`` cheapest; and the network repaired for their loss."""
        costs, order, parameters = _core.remove_groups(
            matrix, network.parameters, groups, count, self.runtime
        )
        return costs, order, network.with_parameters(parameters)

    def _cost(self, network: Recurrent) -> float:
        return self.inputs.cost_of(self.present(network))

    @cached_property
    def _owners(self) -> Indices:
        """Each channel's input, and -1 for an output."""
        blank = self.trial.rows.blank
        of_column = {
            column: index for index, own in enumerate(self.inputs.columns) for column in own
        }
        return np.array(
            [
                *map(of_column.__getitem__, blank.channels.columns.tolist()),
                *[-1] * blank.target.width,
            ]
        )
