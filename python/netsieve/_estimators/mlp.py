"""Multilayer perceptrons that scale their own inputs and targets."""

from collections.abc import Sequence
from typing import Any

from .._base.pickling import public
from .._base.types import RandomState
from .base import NetworkClassifier, NetworkRegressor, Prepared, prepare
from .mlp_base import BaseMLP
from .mlp_base import check_layer_sizes as check_layer_sizes

_PARAMETERS = """

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
    activation : str
        "relu", "tanh", "logistic", "identity", or any other that ``Network`` knows.
    solver : {"adam", "lbfgs", "sgd"}
        "sgd" is backpropagation with classical momentum. Adam runs in float32, and gives a
        running average of its weights.
    alpha : float or "auto"
        The L2 penalty as in scikit-learn: ``½·alpha·‖W‖²`` joins each batch's summed error.
    input_penalty : float or "auto"
        This times the sum of the norms of each input's weights joins the mean error. It
        silences inputs that do not help. Below 2000 rows, "auto" also trains without it, and
        keeps that network if it is clearly better on the held-out rows.
    batch_size : int or "auto"
        L-BFGS always takes all rows.
    learning_rate : {"adaptive", "constant"}
        "adaptive" lowers the step size at the first two plateaus and as ``max_iter`` nears.
    learning_rate_init, momentum : float
    max_iter : int or "auto"
        The most epochs, or L-BFGS iterations.
    early_stopping : bool
        Watch the error on held-out rows, and keep the weights at its minimum. Otherwise the
        penalised training error is watched.
    validation_fraction : float or "auto"
        The share of rows held out, unless ``fit`` is given ``validation_data``.
    refit : bool or "auto"
        After early stopping on held-out rows, train again on all rows for about as long, with
        the automatic penalties matched to the noise seen. "auto" does so below 2000 rows.
    n_iter_no_change : int or "auto"
        Iterations without a fall of ``tol`` in the watched error that make a plateau.
    tol : float
{regression}    extrapolate : bool
        By default each numeric input is clipped to its range in training; see
        ``Network.input_ranges``. True takes all values as they are.
    random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.

    The "auto" values follow the number of rows.

    Attributes
    ----------
    network_ : Network
    n_iter_ : int
    loss_curve_ : list of float
        The watched error after each iteration, on standardised targets.
    """

_FOR_REGRESSION = """\
    loss : {"squared_error", "absolute_error"}
        "absolute_error" predicts the median, which a few wild targets do not move.
    target_transform : {None, "log", "log1p"}
        The network learns this function of y. Predictions and scores are in y's own units.
"""


@public
class MLPRegressor(BaseMLP, NetworkRegressor):
    __doc__ = "A multilayer perceptron for one or several numeric targets." + _PARAMETERS.replace(
        "{regression}", _FOR_REGRESSION
    )

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64, 32),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float | str = "auto",
        input_penalty: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: str = "adaptive",
        learning_rate_init: float = 0.01,
        momentum: float = 0.9,
        max_iter: int | str = "auto",
        early_stopping: bool = True,
        validation_fraction: float | str = "auto",
        refit: bool | str = "auto",
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-5,
        loss: str = "squared_error",
        target_transform: str | None = None,
        extrapolate: bool = False,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            hidden_layer_sizes,
            activation,
            solver=solver,
            alpha=alpha,
            input_penalty=input_penalty,
            batch_size=batch_size,
            learning_rate=learning_rate,
            learning_rate_init=learning_rate_init,
            momentum=momentum,
            max_iter=max_iter,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            refit=refit,
            n_iter_no_change=n_iter_no_change,
            tol=tol,
            extrapolate=extrapolate,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.loss = loss
        self.target_transform = target_transform

    def _prepare(self, X: Any, y: Any, sample_weight: Any, cv_groups: Any = None) -> Prepared:
        return prepare(
            X,
            y,
            sample_weight,
            classify=False,
            extrapolate=self.extrapolate,
            target_transform=self.target_transform,
            loss=self.loss,
            cv_groups=cv_groups,
        )


@public
class MLPClassifier(BaseMLP, NetworkClassifier):
    __doc__ = (
        "A multilayer perceptron for two or more classes, with any labels."
        + _PARAMETERS.replace("{regression}", "")
    )
