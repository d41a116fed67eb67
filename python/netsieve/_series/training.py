"""Training through the simulation, for ever longer stretches."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.types import Floats, Runtime
from .._model.series.recording import Recording
from .._model.series.recurrent import Recurrent, Term

# A long run's error has many poor minima, so these shorter horizons lead up to it.
_APPROACH = (1, 16, 128)
_APPROACH_STEPS = 4
_TOLERANCE = 1e-3
_FIRST_SPREAD = 0.5  # of a new unit's activity, whose S runs from -1 to 1


class Lesson(NamedTuple):
    """What training minimises: the mean error on these rows, + ½·penalty·‖weights‖²."""

    rows: Recording
    horizon: int | None
    loss: str
    penalty: float

    def penalties(self, network: Recurrent) -> Floats:
        """For each parameter, beside the summed error. The outputs' biases are all but free."""
        own = np.ones_like(network.output)
        own[:, -1] = 1e-6
        scale = self.penalty * float(self.rows.weights.sum())
        return np.asarray(scale * np.append(np.ones(network.hidden.size), own))

    def trained(self, network: Recurrent, steps: int, runtime: Runtime) -> tuple[Recurrent, float]:
        """Also its mean error."""
        schedule, start = (
            self.rows.schedule(self.horizon, self.loss),
            (network, self.penalties(network)),
        )
        [(parameters, error)] = _core.train_series([start], schedule, (steps, _TOLERANCE), runtime)
        return network.with_parameters(parameters), error / self.rows.weights.sum()

    def approached(
        self, network: Recurrent, steps: int, runtime: Runtime
    ) -> tuple[Recurrent, float]:
        """From weights that may be far off."""
        for horizon in _APPROACH:
            if horizon < (self.horizon or np.inf) or horizon == _APPROACH[0]:
                network = self._replace(horizon=horizon).trained(network, _APPROACH_STEPS, runtime)[
                    0
                ]
        return self.trained(network, steps, runtime)


def untrained(blank: Recurrent, terms: list[Term], units: int, seed: int) -> Recurrent:
    rng = np.random.default_rng(seed)
    hidden = rng.normal(0, _FIRST_SPREAD / len(terms) ** 0.5, (units, len(terms) + 1))
    hidden[:, -1] = rng.uniform(-_FIRST_SPREAD, _FIRST_SPREAD, units)
    output = np.zeros((len(blank.output), len(terms) + units + 1))
    output[:, len(terms) : -1] = rng.normal(0, 0.1, (len(output), units))
    return blank._replace(terms=tuple(terms), hidden=hidden, output=output)
