"""The relevance of every input at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._base.checks import suggestion
from .._base.pickling import HoldsParts, public
from .._base.printing import as_frame, as_text
from .._base.runtime import progress
from .._base.types import Floats, RandomState
from .._base.warning import warns_once
from .._data.inputs import Inputs
from .._plots.bars import plot_relevance
from .any_model import problem_for
from .methods import as_method
from .problem import Method, Problem, Scores, Stage
from .stand_ins import Dependence, StandIn


@public
@dataclass(frozen=True, eq=False, repr=False)
class Relevance(HoldsParts):
    """How much each input matters, given all the others.

    Two duplicates both score zero, so ask ``stand_in`` before dropping several inputs at once.

    Attributes
    ----------
    names : tuple of str
        The inputs, in the order of X's columns. A group stands where its first column does.
    scores : ndarray
        Higher is more relevant.
    unit : str
        What the scores measure: "performance" is the performance lost without the input.
    stderr : ndarray or None
        The scores' standard errors over the measured rows, where the method has them. They
        leave out how scores vary from one trained network to another.
    baseline : float
        The performance with all inputs.
    method : str
        The method's name.
    """

    names: tuple[str, ...]
    scores: Floats
    unit: str
    stderr: Floats | None
    baseline: float
    method: str
    _dependence: Dependence = field(kw_only=True)
    _is_surrogate: bool = field(default=False, kw_only=True)

    def stand_in(self, name: str) -> StandIn:
        """The other inputs from which this one can be rebuilt, and how well."""
        if name not in self.names:
            raise ValueError(f"there is no input {name!r}{suggestion(str(name), self.names)}")
        return self._dependence.stand_in(self.names.index(name), range(len(self.names)))

    def to_frame(self) -> Any:
        """A pandas frame with one row for each input, in the order of ``names``."""
        return as_frame(self._columns(range(len(self.names))))

    def plot(self, ax: Any = None) -> Any:
        """Bars with standard errors, the most relevant first. Returns the matplotlib axes."""
        return plot_relevance(self.names, self.scores, self.stderr, self.unit, ax)

    def __repr__(self) -> str:
        title = f"Relevance by {self.method}, in {self.unit} (baseline {self.baseline:.4f})"
        title += ", through a surrogate network" * self._is_surrogate
        return as_text(title, self._columns(np.argsort(-self.scores, kind="stable").tolist()))

    def _columns(self, order: Sequence[int]) -> dict[str, list[Any]]:
        columns = {"input": self.names, "relevance": self.scores, "stderr": self.stderr}
        return {key: [all[i] for i in order] for key, all in columns.items() if all is not None}


@warns_once
def input_relevance(
    model: Any,
    X: Any,
    y: Any,
    *,
    method: str | Method = "partial_retraining",
    validation_data: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Relevance:
    """Score each input by what the model loses without it.

    Parameters
    ----------
    model : fitted model
        Anything that ``as_network`` accepts. For any other model, or a function of X, a surrogate
        network is taught to imitate it, and a warning says how closely it does.
    X, y : array or DataFrame
        The rows on which weights are refitted.
    method : str or an instance from ``netsieve.methods``
    validation_data : (X, y) or (X, y, sample_weight), optional
        The rows on which performance is measured; by default X and y. If ``model`` is one of our
        estimators and was fitted to those, rows that it or its copies have not seen measure.
    groups : mapping from a name to column names or indices, optional
        Columns that count as one input.
    sample_weight, random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    problem, method, is_surrogate = problem_for(
        model,
        X,
        y,
        as_method(method),
        groups=groups,
        validation_data=validation_data,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    inputs = Inputs.of(problem.model.encoding, groups)
    with progress(problem.runtime, verbose, "scoring", len(inputs), "input") as runtime:
        problem = replace(problem, runtime=runtime)
        relevance = relevance_of(problem, method, inputs, Dependence.of(problem, inputs))
    return replace(relevance, _is_surrogate=is_surrogate)


def relevance_of(
    problem: Problem, method: Method, inputs: Inputs, dependence: Dependence
) -> Relevance:
    stage = method._begin_scoring(problem)
    scores = score_inputs(problem, method, stage, inputs, range(len(inputs)))
    return Relevance(
        inputs.names,
        scores.values,
        method.unit,
        scores.stderr,
        scores.baseline,
        method.name,
        _dependence=dependence,
    )


def score_inputs(
    problem: Problem, method: Method, stage: Stage, inputs: Inputs, candidates: Sequence[int]
) -> Scores:
    """An input that the network ignores has no features, and scores 0."""
    groups = [inputs.features[index] for index in candidates]
    used = np.array([len(group) > 0 for group in groups], bool)
    if not used.any():
        return Scores(problem.performance(stage), np.zeros(len(groups)))
    scores = method._score(problem, stage, [group for group in groups if len(group)])

    def spread(values: Floats) -> Floats:
        full = np.zeros(len(groups))
        full[used] = values
        return full

    stderr = None if scores.stderr is None else spread(scores.stderr)
    return Scores(scores.baseline, spread(scores.values), stderr)
