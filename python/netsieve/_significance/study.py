"""What a test keeps for its report."""

import numpy as np

from .._base.types import Floats
from .._data.inputs import Inputs
from .._data.table import Table
from .._model.effects import output_labels
from .._model.model import Model
from .._page.effects import curves_of
from .._page.study import MOST_DRAWN, Study
from .crossfit import CrossFit
from .learners import Cloned, Perceptron


def study_of(
    blank: Model,
    rows: tuple[Table, Floats | None],
    fit: CrossFit,
    learner: Perceptron | Cloned,
    ranked: tuple[Inputs, Floats],
    stand_ins: dict[str, tuple[tuple[str, ...], float]],
) -> Study:
    """``blank`` carries the encoding, ``rows`` the table and its weights, and ``ranked`` the inputs
    with their scores."""

    def predict(features: Floats) -> Floats:
        return np.asarray(np.mean([predictor(features) for predictor, _ in fit.members], axis=0))

    (inputs, scores), classifies = ranked, blank.target.link != "identity"
    columns = [c for at in np.argsort(-scores, kind="stable") for c in inputs.columns[at]]
    drawn = [column for column in columns if blank.encoding.columns[column].width][:MOST_DRAWN]
    name = type(learner.estimator).__name__ if isinstance(learner, Cloned) else "neural network"
    return Study(
        targets=(blank.target.names or ("y",)) if classifies else output_labels(blank),
        classifies=classifies,
        rows=len(fit.weights),
        clusters=len(np.unique(fit.clusters)),
        folds=len(fit.members),
        is_in_time=fit.is_in_time,
        learner=f"one {name}",
        outputs=output_labels(blank),
        curves=curves_of(blank, *rows, drawn, predict, MOST_DRAWN),
        stand_ins=stand_ins,
    )
