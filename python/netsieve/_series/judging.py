"""The simulating judge: it runs a network along the held-out rows, in the number type that the user
gets, and hands the outputs to the judge of tables."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.runtime import runtime_for
from .._base.types import Data, Floats, Indices
from .._data.table import Table
from .._data.targets import Values
from .._model.series.model import SeriesModel
from .._model.series.recurrent import Recurrent
from .._shrinking.options import Options
from .._validation.judge import Design, Judge
from .._validation.parts import Part
from .._validation.scoring import judge_for
from .._validation.stretches import stretches_of
from .rows import Rows


@dataclass(frozen=True, eq=False)
class Trial:
    rows: Rows
    horizon: int | None
    options: Options

    @cached_property
    def scored(self) -> Indices:
        return np.flatnonzero(self.rows.judged.weights)

    @cached_property
    def data(self) -> Data:
        """An output that a row lacks has its mean here and in every prediction, so it adds to
        neither the error nor the total."""
        judged, target = self.rows.judged, self.rows.blank.target
        measured, weights = judged.measured[self.scored], judged.weights[self.scored]
        if (lacks := np.isnan(measured)).any() and isinstance(target, Values):
            raw, shares = target.decode(np.nan_to_num(measured)), weights[:, None] * ~lacks
            measured = np.where(lacks, target.encode([np.average(raw, 0, shares)]), measured)
        weights_given = weights if np.ptp(weights) else None
        return Data(
            measured[:, :0], measured, weights_given, target.link, stretches_of(len(weights))
        )

    def model_of(self, network: Recurrent) -> SeriesModel:
        return replace(self.rows.blank, network=network).trimmed()

    def outputs(self, network: Recurrent, dtype: str = "float64") -> Floats:
        """For the scored rows."""
        judged, runtime = self.rows.judged, runtime_for(self.options.n_jobs)
        outputs = self.model_of(network).outputs(judged, self.horizon, dtype, runtime)[self.scored]
        return np.where(np.isnan(judged.measured[self.scored]), self.data.targets, outputs)

    def judge(self, reference: Recurrent, scoring: object) -> Judge:
        _, targets, weights, _, clusters = self.data
        assert clusters is not None
        target, outputs = self.rows.blank.target, self.outputs(reference)
        part = Part(
            Table.of(self.scored[:, None]), target.decode(targets), weights, self.scored, clusters
        )
        design = Design(int(np.count_nonzero(self.rows.fitted.weights)))
        return judge_for(part, target, self.options.loss, scoring, design, outputs, outputs)
