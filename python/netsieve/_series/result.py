"""The outcome of ``shrink_series``."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from .._base.files import write_atomically
from .._base.pickling import HoldsParts, public
from .._base.printing import as_frame, as_text
from .._base.types import Floats, Indices
from .._network.series import SeriesNetwork
from .._plots.series import plot_lags
from .evidence import SeriesEvidence, Trace
from .report import Summary, sentences, series_page


@public
@dataclass(frozen=True, eq=False, repr=False)
class SeriesResult(HoldsParts):
    """The small network on lagged signals, and what it was made from.

    Attributes
    ----------
    network, full_network : SeriesNetwork
        The small network, and the one that its loss is measured against.
    inputs : ndarray
        The ascending indices of X's kept columns.
    names : list of str
        The kept signals of X; a group is one.
    lags : dict
        The lags of each kept column, and of y, by name.
    horizon : int or "free"
        At which the networks were trained, and the figures measured.
    performance, full_performance, learned, loss_interval, performance_interval, holds_for
        As in ``ShrinkResult``.
    quantized : SeriesNetwork or None
        With an integer ``dtype``, the small network as it was judged. The methods then use it.
    """

    network: SeriesNetwork
    full_network: SeriesNetwork
    inputs: Indices
    names: list[str]
    lags: dict[str, list[int]]
    horizon: int | str
    performance: float
    full_performance: float
    learned: bool
    loss_interval: tuple[float, float]
    performance_interval: tuple[float, float]
    holds_for: str
    quantized: SeriesNetwork | None
    _evidence: SeriesEvidence = field(kw_only=True)

    def predict(self, X: Any, y: Any = None, **options: Any) -> NDArray[Any]:
        """The small network's ``predict``."""
        return (self.quantized or self.network).predict(X, y, **options)

    def predict_proba(self, X: Any, y: Any = None, **options: Any) -> Floats:
        """The small network's ``predict_proba``."""
        return (self.quantized or self.network).predict_proba(X, y, **options)

    def simulate(self, X: Any, y_start: Any = None, **options: Any) -> NDArray[Any]:
        """The small network's ``simulate``."""
        return (self.quantized or self.network).simulate(X, y_start, **options)

    def to_frame(self) -> Any:
        """A pandas frame with one row for each signal that was offered, y's past too."""
        names = list(self._evidence.offered)
        lags = [tuple(self.lags.get(name, ())) for name in names]
        return as_frame({"input": names, "kept": list(map(bool, lags)), "lags": lags})

    def plot(self, ax: Any = None) -> Any:
        """The map of signals by lags. Returns the matplotlib axes."""
        return plot_lags(self._evidence.offered, self._evidence.relevance, ax)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file with the run against the measurements, the map of signals by lags,
        the error by horizon and the residuals' correlations. A pickle holds no measurements, so a
        result that has been through one leaves out the run."""
        summary = summary_of(self)
        html = series_page(f"What {', '.join(summary.targets)} needs", summary, {})
        write_atomically(path, html.encode(errors="replace"))

    def __repr__(self) -> str:
        networks, found = (self.full_network, self.network), summary_of(self)
        columns: dict[str, Any] = {
            "": ["full", "small"],
            "signals": [len(own.input_names) for own in networks],
            "lags": [sum(map(len, own.lags.values())) for own in networks],
            "hidden units": [sum(own.hidden_layer_sizes) for own in networks],
            "parameters": [own.n_parameters for own in networks],
            f"validation {self._evidence.measure}": list(map(found.shown, found.performances)),
        }
        return "\n".join([as_text("SeriesResult", columns), *sentences(found)])

    @cached_property
    def _trace(self) -> Trace | None:
        """Set by the fit. As a cached value, it is left out of a pickle."""
        return None


def summary_of(result: SeriesResult) -> Summary:
    return Summary(
        small=result.network._model,
        full=result.full_network._model,
        horizon=result.horizon,
        performances=(result.full_performance, result.performance),
        learned=result.learned,
        loss_interval=result.loss_interval,
        performance_interval=result.performance_interval,
        holds_for=result.holds_for,
        evidence=result._evidence,
        trace=result._trace,
    )
