"""Knowing the rows of a fit again without keeping them, so that they are not taken for new ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Data, Indices
from .._model.model import Model
from .._validation.copies import hashes
from .._validation.splits import FOLDS, deal

_HASHED_FEATURES = 8
# Fitted rows flatter a network by at most about twice its parameters over their number. With this
# many rows for each parameter, that is 0.01.
_ROWS_PER_PARAMETER = 200


class FittedRows(NamedTuple):
    checksum: int  # of the whole table, in any order of its rows
    folds: NDArray[np.int8]  # in the order of the rows' hashes; -1 for a row of no weight
    is_first_unseen: bool  # whether the network was fitted without fold 0

    @classmethod
    def of(cls, model: Model, data: Data, held: Indices | None) -> "FittedRows | None":
        rows = data.counted
        if len(rows) > _ROWS_PER_PARAMETER * model.n_parameters:
            return None
        folds, keys = np.full(len(data.targets), -1, np.int8), _keys(data)
        if held is None:
            own = data._replace(features=data.targets).rows(rows)
            folds[rows] = deal(own, FOLDS, np.random.default_rng(0))
        else:
            folds[rows], folds[held] = 1, 0
        return cls(int(keys.sum()), folds[np.argsort(keys, kind="stable")], held is not None)

    def folds_of(self, data: Data) -> Indices | None:
        """Each row's fold, if these are the rows."""
        if (
            len(data.targets) != len(self.folds)
            or int((keys := _keys(data)).sum()) != self.checksum
        ):
            return None
        folds = np.empty(len(keys), np.intp)
        folds[np.argsort(keys, kind="stable")] = self.folds
        return folds


def _keys(data: Data) -> NDArray[np.uint64]:
    step = max(1, data.features.shape[1] // _HASHED_FEATURES)
    # A fit may scale the targets anew, which leaves their order alone.
    is_high = data.targets[:, :1] > np.median(data.targets[:, 0])
    return hashes(np.hstack([data.features[:, ::step], is_high]))
