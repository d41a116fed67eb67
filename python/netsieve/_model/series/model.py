"""The plain model behind ``SeriesNetwork``."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ... import _core
from ..._base.pickling import part
from ..._base.types import Floats, Indices, Runtime
from ..._data.columns import IgnoredColumn
from ..._data.encoding import Encoding
from ..._data.targets import Target, Values
from ..fixed.model import WEIGHT_LIMITS
from ..layers import frozen
from .channels import Channels, held
from .integers import FixedRecurrent
from .recording import Recording
from .recurrent import Recurrent

MOST_LAG = 10_000


@part
@dataclass(frozen=True, eq=False)
class SeriesModel:
    """``encoding`` has all of X's columns, and ignores those that the network does not read."""

    encoding: Encoding
    network: Recurrent
    target: Target
    dtype: str = "float64"  # or one of WEIGHT_LIMITS
    time: str | None = None  # the label of the column of times
    runs: str | None = None  # and of the one that names the runs
    step: float | None = None  # the time between two rows
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        (terms, hidden, output, feedback, link), inputs = self.network, len(self.channels.columns)
        hidden, output, outputs = (
            frozen("hidden", hidden, 2),
            frozen("output", output, 2),
            self.target.width,
        )
        shapes = (len(hidden), len(terms) + 1), (outputs, len(terms) + len(hidden) + 1)
        if (
            (hidden.shape, output.shape) != shapes
            or len(feedback) != outputs
            or link != self.target.link
        ):
            raise ValueError("the weights do not fit the terms and the outputs")
        if not all(
            0 <= c < inputs + outputs and (c >= inputs) <= lag <= MOST_LAG for c, lag in terms
        ):
            raise ValueError("a term must be a signal at a lag from 0, or an output at one from 1")
        if len(set(self.encoding.names)) != len(self.encoding.names):
            raise ValueError("input_names must all differ")
        if not all(low <= rest <= high for *_, low, high, rest in feedback):
            raise ValueError("each output's limits must enclose its mean")
        vars(self)["network"] = self.network._replace(hidden=hidden, output=output)

    @cached_property
    def channels(self) -> Channels:
        return Channels.of(self.encoding)

    @cached_property
    def fixed(self) -> FixedRecurrent:
        return FixedRecurrent.of(
            self.network, self.channels, self.target, WEIGHT_LIMITS[self.dtype]
        )

    @property
    def columns(self) -> Indices:
        """Those that are read."""
        return np.unique(self.channels.columns)

    @property
    def output_names(self) -> tuple[str, ...]:
        """One for each output; a class's probability goes by y's name. None is an input's too."""
        count, given = self.target.width, self.target.names
        if isinstance(self.target, Values) or self.target.is_multilabel:
            names = given or (["y"] if count == 1 else [f"y{at}" for at in range(count)])
        else:
            names = [given[0] if given else "y"] * count
        taken = {column.name for column in self.encoding.columns if column.width}
        return tuple(f"{name} (target)" if name in taken else name for name in names)

    @property
    def channel_names(self) -> list[str]:
        return [*(self.encoding.names[at] for at in self.channels.columns), *self.output_names]

    @property
    def lags(self) -> dict[str, list[int]]:
        names, lags = self.channel_names, dict[str, set[int]]()
        for channel, lag in sorted(self.network.terms):
            lags.setdefault(names[channel], set()).add(lag)
        return {name: sorted(own) for name, own in lags.items()}

    @property
    def memory(self) -> int:
        return max((lag for _, lag in self.network.terms), default=0)

    @property
    def feeds_back(self) -> bool:
        return bool((self.network.channels >= len(self.channels.columns)).any())

    def trimmed(self) -> "SeriesModel":
        """Ignoring the columns that no term reads."""
        owners = np.r_[self.channels.columns, np.full(self.target.width, -1)]
        used = {*owners[self.network.channels].tolist(), -1}
        places = np.isin(owners, list(used)).cumsum() - 1
        terms = tuple((int(places[channel]), lag) for channel, lag in self.network.terms)
        columns = (
            c if at in used else IgnoredColumn(c.name) for at, c in enumerate(self.encoding.columns)
        )
        encoding = replace(self.encoding, columns=tuple(columns))
        return replace(self, encoding=encoding, network=self.network._replace(terms=terms))

    def signals(self, readings: Floats, starts: Indices, real: Any = np.float64) -> Floats:
        """(rows, input channels), computed in the type ``real``. A gap holds the last reading."""
        own = self.channels
        scaled = (own.raw(readings).astype(real) - own.offsets.astype(real)) / own.scales.astype(
            real
        )
        return held(scaled.astype(np.float64), starts)

    def outputs(self, rows: Recording, horizon: int | None, dtype: str, runtime: Runtime) -> Floats:
        """(rows, outputs) through the link, as the exported code computes them in ``dtype``.
        ``rows.signals`` holds the columns' readings."""
        if dtype in WEIGHT_LIMITS:
            fixed = (self if dtype == self.dtype else replace(self, dtype=dtype)).fixed
            sums = fixed.scaled(fixed.sums(self.channels.raw(rows.signals), rows, horizon, runtime))
        else:
            signals = self.signals(rows.signals, rows.starts, np.dtype(dtype).type)
            schedule = rows._replace(signals=signals).schedule(horizon)
            sums = _core.simulate(self.network, schedule, dtype == "float32", None, runtime)
            if dtype == "float32" and isinstance(self.target, Values):
                _, _, low, high, _ = np.array(self.network.feedback).T
                scale, offset = self.target.scale, self.target.offset
                raw = sums.clip(low, high).astype("f4") * scale.astype("f4") + offset.astype("f4")
                sums = (raw - offset) / scale
        if not np.isfinite(sums).all():
            raise ValueError(f"the network's values do not fit {dtype}; change the signals' units")
        return self.network.through_link(sums)
