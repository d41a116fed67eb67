"""The neuron search on any design matrix."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from .. import _core
from .._base.checks import as_floats, check_count, check_sample_weight
from .._base.runtime import generator_for, progress, runtime_for
from .._base.types import Floats, RandomState
from .path import SearchPath, as_path
from .request import Request
from .strategies import Strategy


def select_columns(
    A: Any,
    y: Any,
    n_columns: int,
    *,
    strategy: Strategy = "sffs",
    criterion: str = "sse",
    alpha: float | str = 0.0,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    validation_data: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> SearchPath:
    """Search for the columns of ``A`` whose linear combination comes closest to ``y``.

    Parameters
    ----------
    A : array of shape (rows, columns)
        A float64 array is read in place, in either memory order.
    y : array of shape (rows,) or (rows, outputs)
        Several outputs share one subset, and their errors are summed as they are.
    n_columns : int
        A growing search stops here, or at the numerical rank. A pruning one starts from a subset
        of full rank and stops here.
    strategy : {"forward", "backward", "sffs", "swap"}, PTA or Swap
    criterion : {"sse", "evidence", "loo", "validation"}
        What every move minimises: the sum of squared errors, minus the Bayesian log evidence, the
        leave-one-out error, or the error on ``validation_data``.
    alpha : float or "auto"
        ``alpha·‖w‖²`` joins the error; the columns are not rescaled for it. "auto" takes the
        value with the most evidence, as does 0 with ``criterion="evidence"``, which needs a ridge.
    fit_intercept : bool
        The intercept is never penalised.
    sample_weight : array of shape (rows,), optional
    validation_data : (A, y) or (A, y, sample_weight), optional
        The rows for ``criterion="validation"``.
    random_state : int, Generator, RandomState or None
        Seeds the perturbations of "swap".
    n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.

    Returns
    -------
    SearchPath
    """
    training = _design(A, y, sample_weight)
    size = check_count("n_columns", n_columns, 1, training[0].shape[1])
    rng = generator_for(random_state)
    request = Request.of(size, strategy, criterion, alpha, fit_intercept, rng)
    if (criterion == "validation") != (validation_data is not None):
        raise ValueError('validation_data and criterion="validation" need each other')
    validation = None if validation_data is None else _validation(validation_data, *training[:2])
    with progress(runtime_for(n_jobs), verbose, "searching", request.steps, "step") as runtime:
        try:
            return as_path(_core.select_columns(training, validation, request, runtime), request)
        except ValueError:
            # The core's first pass notices bad values, which spares a good matrix two more.
            as_floats("A", training[0])
            raise


def _design(A: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats | None]:
    try:
        matrix = check_array(A, dtype=np.float64, ensure_all_finite=False, input_name="A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"A must be a dense matrix of real numbers: {error}") from None
    if np.ma.is_masked(A):
        raise ValueError("A contains masked values; remove or replace them")
    by_column = matrix.flags.f_contiguous and not matrix.flags.c_contiguous
    matrix = np.require(matrix, np.float64, ["F" if by_column else "C", "A"])
    targets, rows = as_floats("y", y), len(matrix)
    if targets.ndim not in (1, 2) or len(targets) != rows or not targets.size:
        raise ValueError(f"y has shape {targets.shape}, but A has {rows} rows")
    return matrix, targets.reshape(rows, -1), check_sample_weight(sample_weight, rows)


def _validation(given: Any, matrix: Floats, y: Floats) -> tuple[Floats, Floats, Floats | None]:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise TypeError("validation_data must be (A, y) or (A, y, sample_weight)")
    try:
        held, targets, weights = _design(*(*given, None)[:3])
        held = as_floats("A", held)
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None
    have, want = (held.shape[1], targets.shape[1]), (matrix.shape[1], y.shape[1])
    if have != want:
        raise ValueError(f"validation_data has {have} columns and outputs, but A and y have {want}")
    return held, targets, weights
