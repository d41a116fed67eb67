"""A network on lagged channels, in integers.

Channels, units and weights have at most 16 bits, and sums 64, so nothing can overflow. Every
channel has limits, so the scales need no rows.
"""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._base.types import Floats, Indices, Runtime
from ..._data.targets import Target, Values
from ..fixed.inputs import Scaling
from .channels import Channels, held
from .recording import Recording
from .recurrent import Recurrent

# A hidden unit's 1, and a probability's. A logit has two bits fewer, which is its feedback's gain.
UNIT_BITS = 14
_MOST_SHIFT = 30


class FixedRecurrent(NamedTuple):
    network: Recurrent  # of whole numbers; each bias holds the half that rounds
    shifts: list[int]  # the units', and then the outputs'
    scaling: Scaling  # of every channel, in raw units
    # A channel's integer q is ``gains·q + origins`` to the network in floating point.
    gains: Floats
    origins: Floats

    @classmethod
    def of(
        cls, network: Recurrent, inputs: Channels, target: Target, limit: int
    ) -> "FixedRecurrent":
        bases, _, lows, highs, _ = np.array(network.feedback).T
        offsets, scales = _ends(target)
        ends = np.c_[[inputs.lows, inputs.highs], np.array([lows, highs]) * scales + offsets]
        is_number = np.r_[inputs.keys < 0, np.full(target.width, isinstance(target, Values))]
        middles = np.where(is_number, ends.mean(axis=0), 0).astype(np.float32).astype(np.float64)
        reach = np.abs(ends.astype(np.float32) - middles).max(axis=0)
        bits = np.floor(np.log2((2**15 - 2) / np.where(reach > 0, reach, 1.0)))
        scaling = Scaling(middles, np.where(is_number, bits, UNIT_BITS).astype(np.int64))
        offsets, scales = np.r_[inputs.offsets, offsets], np.r_[inputs.scales, scales]
        gains, origins = scaling.steps / scales, (middles - offsets) / scales

        one, own, last = 2.0**UNIT_BITS, network.channels, slice(len(inputs.keys), None)
        hidden, output = (_on_integers(x, gains[own], origins[own]) for x in network[1:3])
        output[:, len(own) : -1] /= one
        output[:, -1] -= origins[last]
        output *= 1 / gains[last, None] if isinstance(target, Values) else one / 4
        rounded = [_rounded(x, own, limit) for x in (hidden * one, output)]
        limits = scaling.fixed(ends[:, last], last).tolist()
        rests = np.rint(-origins / gains)[last].clip(*limits).tolist()
        feedback = tuple(
            zip((bases * one).tolist(), [1.0] * len(rests), *limits, rests, strict=True)
        )
        fixed = network._replace(hidden=rounded[0][0], output=rounded[1][0], feedback=feedback)
        return cls(fixed, [*rounded[0][1], *rounded[1][1]], scaling, gains, origins)

    @property
    def rests(self) -> Floats:
        """Each channel's value before anything is known."""
        inputs = np.rint(-self.origins / self.gains)[: self._last.start].clip(1 - 2**15, 2**15 - 1)
        return np.append(inputs, [own[-1] for own in self.network.feedback])

    def sums(self, raw: Floats, rows: Recording, horizon: int | None, runtime: Runtime) -> Floats:
        """The outputs' integers, for input channels in ``raw`` units and the rows' measurements."""
        first, last = slice(self._last.start), self._last
        steps = (rows.measured - self.origins[last]) / self.gains[last]
        measured = self._fixed(steps * self.scaling.steps[last] + self.scaling.offsets[last], last)
        own = rows._replace(
            signals=held(self._fixed(raw, first), rows.starts, self.rests[first]),
            measured=np.ascontiguousarray(
                measured.clip(*np.array(self.network.feedback)[:, 2:4].T)
            ),
        )
        return _core.simulate(self.network, own.schedule(horizon), False, self.shifts, runtime)

    def scaled(self, sums: Floats) -> Floats:
        """Those integers on the scale of the network in floating point."""
        if self.network.link != "identity":
            return np.ldexp(sums, 2 - UNIT_BITS)
        return self.network.through_link(sums) * self.gains[self._last] + self.origins[self._last]

    @property
    def _last(self) -> slice:
        """The outputs, among the channels."""
        return slice(len(self.gains) - len(self.network.output), None)

    def _fixed(self, values: Floats, channels: slice) -> Floats:
        return np.where(
            np.isnan(values), np.nan, self.scaling.fixed(np.nan_to_num(values), channels)
        )


def _ends(target: Target) -> tuple[Floats, Floats]:
    if isinstance(target, Values):
        return target.offset, target.scale
    return np.zeros(target.width), np.ones(target.width)


def _on_integers(weights: Floats, gains: Floats, origins: Floats) -> Floats:
    own = weights.copy()
    own[:, -1] += np.einsum("ij,j->i", own[:, : len(gains)], origins)
    own[:, : len(gains)] *= gains
    return own


def _rounded(weights: Floats, channels: Indices, limit: int) -> tuple[Floats, list[int]]:
    """Each row with as many bits as fit. A lag's rounding error is passed on to the channel's next,
    which keeps their sum: in a slow system, that decides where a free run settles."""
    largest = np.abs(weights[:, :-1]).max(axis=1, initial=1e-30)
    shifts = np.floor(np.log2((limit - 1) / largest)).clip(max=_MOST_SHIFT)
    own = weights * 2.0 ** shifts[:, None]
    if (shifts < 0).any() or np.abs(own).max(initial=0) >= 2**52:
        raise ValueError("a weight of this network is too large for integers; use float32")
    for channel in np.unique(channels):
        lags = np.flatnonzero(channels == channel)
        own[:, lags] = np.diff(np.rint(own[:, lags].cumsum(axis=1)), prepend=0.0)
    own[:, -1] += np.floor(2.0**shifts / 2)
    return np.rint(own), shifts.astype(int).tolist()
