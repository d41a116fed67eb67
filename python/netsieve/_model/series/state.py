"""Where an exported step keeps the past: each channel at every lag up to its longest."""

from typing import NamedTuple

import numpy as np

from ..._base.types import Indices
from .model import SeriesModel


class State(NamedTuple):
    starts: Indices  # each channel's slot for lag 0, and then the number of slots
    slots: Indices  # each term's

    @classmethod
    def of(cls, model: SeriesModel) -> "State":
        channels, lags = np.array(model.network.terms, np.intp).reshape(-1, 2).T
        longest = np.zeros(len(model.channels.columns) + model.target.width, np.intp)
        np.maximum.at(longest, channels, lags)
        starts = np.r_[0, (longest + 1).cumsum()]
        if starts[-1] >= 2**15:
            raise ValueError(f"the state would hold {starts[-1]:,} values, and the limit is 32,767")
        return cls(starts, starts[channels] + lags)
