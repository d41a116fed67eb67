"""The main job: train, drop inputs, drop units, fine-tune."""

import math
from dataclasses import replace
from typing import Any

from .. import _core
from .._base.runtime import progress
from .._base.types import RandomState, as_layers
from .._network import network_of
from .._relevance.problem import Stage
from .result import ShrinkResult
from .start import Options, Rows, start
from .study import Study
from .tuning import brief_settings, tuned

# The part of max_drop that dropping inputs may use; units get the rest.
_INPUT_SHARE = 0.5
# The shares of the units that a round tries to keep. A failure moves on to the gentler one.
_CUTS = (0.6, 0.8, 0.9)


def shrink(
    X: Any,
    y: Any,
    *,
    model: Any = None,
    task: str = "auto",
    max_drop: float = 0.01,
    validation_data: Any = None,
    cv: Any = None,
    cv_groups: Any = None,
    groups: Any = None,
    keep: Any = None,
    costs: Any = None,
    budget: float | None = None,
    step: float | str = "auto",
    floating: bool = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> ShrinkResult:
    """A network with only the inputs and hidden units that the task needs.

    Parameters
    ----------
    X : array or DataFrame
        A pandas or polars frame may have text, category and boolean columns, and gaps.
    y : array, Series or DataFrame
    model : optional
        A fitted model to start from (anything that ``as_network`` accepts), or an unfitted
        estimator to clone and fit. By default one of our MLPs is trained.
    task : {"auto", "regression", "classification"}
        "auto" takes the model's task. Without one, text, boolean, category and two-valued
        targets are classified, and all others regressed.
    max_drop : float
        The validation performance that may be lost in all, as an absolute difference.
    validation_data : (X, y) or (X, y, sample_weight), optional
        The rows that stop the training and choose the sizes. By default a fifth of X's.
    cv : scikit-learn splitter, optional
        Its last split gives the validation rows instead, for rows in time order or in groups.
    cv_groups : array, optional
        Each row's group, for ``cv``.
    groups, keep, costs, step, floating
        As in ``backward_elimination``.
    budget : float, optional
        The most that the kept inputs may cost. It overrules ``max_drop``.
    sample_weight, random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    options = Options(
        model=model,
        task=task,
        max_drop=max_drop,
        cv=cv,
        groups=groups,
        keep=keep,
        costs=costs,
        budget=budget,
        step=step,
        floating=floating,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    begun = start(Rows(X, y, sample_weight, validation_data, cv_groups), options, random_state)
    study = Study(begun, options)
    size = study.choose_size(_INPUT_SHARE * max_drop)
    problem, path = study.problem, study.path
    stage = path._step(size).stage
    # The second is the lower one only where a budget has overruled max_drop.
    floor = min(
        study.full_performance - max_drop,
        study.cautious_performance(stage) - (1 - _INPUT_SHARE) * max_drop,
    )
    stage = _fewest_units(study, stage, floor, verbose)
    return ShrinkResult(
        network=network_of(problem.model.reduced(path.subset(size), stage.layers)),
        full_network=network_of(begun.full_model),
        inputs=path.subset(size),
        names=path.names(size),
        path=path,
        performance=problem.performance(stage),
        full_performance=study.full_performance,
    )


def _fewest_units(study: Study, stage: Stage, floor: float, verbose: int) -> Stage:
    """Prune and fine-tune in rounds, for as long as the performance stays above the floor."""
    problem = study.problem
    data = problem.train.columns(stage.features)
    settings = brief_settings(len(data.features), 2000, 0.01, study.noise)._replace(
        input_penalty=0.0
    )
    cuts = list(_CUTS)
    with progress(problem.runtime, verbose, "pruning", None, "epoch") as bar:
        while cuts:
            units = sum(layer.units for layer in stage.layers[:-1])
            least = math.floor(cuts[0] * units)
            if least < len(stage.layers) - 1 or not units:
                del cuts[0]
                continue
            layers = _core.prune_by_competition(
                stage.layers, data, least, data, -math.inf, problem.runtime
            )
            pruned = Stage(stage.features, as_layers(layers))
            [trial] = tuned(replace(problem, runtime=bar), [pruned], settings)
            if study.cautious_performance(trial) >= floor:
                stage = trial
            else:
                cuts = [cut for cut in cuts if math.floor(cut * units) > least]
    return stage
