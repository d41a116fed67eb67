"""The weights of a network on lagged channels, as the core's ``series::Recurrent`` defines them.

The channels are the input signals, and then the outputs. A term is one channel at one lag.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._base.pickling import part
from ..._base.types import Floats, Indices, Runtime
from ..forward import linked
from .recording import Schedule

Term = tuple[int, int]  # channel, lag
Feedback = tuple[float, ...]  # base, gain, low, high, and the value before anything is known


@part
class Recurrent(NamedTuple):
    terms: tuple[Term, ...]
    hidden: Floats  # (units, terms + 1)
    output: Floats  # (outputs, terms + units + 1): the linear path, the units, the bias
    feedback: tuple[Feedback, ...]
    link: str

    @property
    def units(self) -> int:
        return len(self.hidden)

    @property
    def parameters(self) -> Floats:
        return np.append(self.hidden, self.output)

    @property
    def n_parameters(self) -> int:
        return self.hidden.size + self.output.size

    def with_parameters(self, parameters: Floats) -> "Recurrent":
        hidden, output = np.split(parameters, [self.hidden.size])
        return self._replace(
            hidden=hidden.reshape(self.hidden.shape), output=output.reshape(self.output.shape)
        )

    def parameters_of(self, terms: Iterable[int] = (), units: Iterable[int] = ()) -> list[int]:
        """The positions of the weights that leave these terms and units."""
        places = self.with_parameters(np.arange(self.n_parameters, dtype=np.float64))
        own, hidden, output = list(terms), places.hidden, places.output
        columns = [*own, *(len(self.terms) + unit for unit in units)]
        return [*np.r_[hidden[:, own].ravel(), output[:, columns].ravel()].astype(int).tolist()]

    def without(self, terms: Iterable[int] = (), units: Iterable[int] = ()) -> "Recurrent":
        own, gone = list(terms), list(units)
        return self._replace(
            terms=tuple(term for at, term in enumerate(self.terms) if at not in own),
            hidden=np.delete(np.delete(self.hidden, own, axis=1), gone, axis=0),
            output=np.delete(self.output, [*own, *(len(self.terms) + u for u in gone)], axis=1),
        )

    @property
    def channels(self) -> Indices:
        """Each term's."""
        return np.array([channel for channel, _ in self.terms], np.intp)

    def outputs(self, schedule: Schedule, runtime: Runtime) -> Floats:
        """(rows, outputs): scaled values within their limits, or probabilities."""
        return self.through_link(_core.simulate(self, schedule, False, None, runtime))

    def through_link(self, sums: Floats) -> Floats:
        if self.link != "identity":
            return linked(self.link, sums)
        return np.asarray(sums.clip(*np.array(self.feedback)[:, 2:4].T))


def feedback_for(link: str, limits: Floats) -> tuple[Feedback, ...]:
    """A value comes back within its (outputs, 2) limits. A logit comes back as the tangent of its
    probability, cut off at 0 and 1, which takes no exponential."""
    base, gain = {"identity": (0.0, 1.0), "softmax": (1.0, 0.25)}.get(link, (0.5, 0.25))
    return tuple((base, gain, low, high, 0.0) for low, high in limits.tolist())
