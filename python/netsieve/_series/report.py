"""A result in sentences, as plain facts, and as a page."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.printing import counted
from .._data.targets import Labels
from .._model.series.model import SeriesModel
from .._page.page import Section, Table, page, picture
from .._plots import series as plots
from .._report.verdict import RATIOS
from .evidence import SeriesEvidence, Trace


class Summary(NamedTuple):
    small: SeriesModel
    full: SeriesModel
    horizon: int | str
    performances: tuple[float, float]  # the full network's, and the small one's
    learned: bool
    loss_interval: tuple[float, float]
    performance_interval: tuple[float, float]
    holds_for: str
    evidence: SeriesEvidence
    trace: Trace | None

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(self.small.output_names))

    @property
    def error_name(self) -> str:
        return (
            "root mean squared error"
            if self.small.target.link == "identity"
            else "share of wrong classes"
        )

    def shown(self, performance: float) -> str:
        """With enough digits to show how far the small network is from perfect."""
        left = abs(1 - self.performances[1])
        return f"{performance:z.{min(max(3, 2 - math.floor(math.log10(left or 1))), 9)}g}"

    @property
    def errors(self) -> dict[str, float]:
        """At the user's horizon."""
        own = self.evidence.errors[self.horizon if isinstance(self.horizon, int) else 0]
        return dict(zip(self.targets, own.tolist(), strict=True))


def sentences(found: Summary) -> list[str]:
    """The answer first."""
    own = found.evidence
    full, small, low, high = map(found.shown, (*found.performances, *found.performance_interval))
    kept = "; ".join(
        f"{name} at {', '.join(map(str, lags))}" for name, lags in found.small.lags.items()
    )
    how = (
        "In a free run"
        if found.horizon == "free"
        else f"Up to {counted(int(found.horizon), 'step')} ahead"
    )
    errors = ", ".join(f"{error:.4g} for {name}" for name, error in found.errors.items())
    return [
        f"Keep these signals and lags: {kept}." if found.learned else "Nothing was learned.",
        f"{how}, the {found.error_name} is {errors}.",
        f"Performance goes from the full network's {full} to {small}, with a 90% "
        f"confidence interval between {low} and {high}.",
        f"The loss is at most {found.loss_interval[1]:z.2g}; {own.max_drop:.2g} was allowed.",
        f"This is measured in {own.dtype} on {own.n_judged:,} validation rows, and holds for "
        f"{found.holds_for}.",
        *(f"Note: {note}." for note in own.notes),
    ]


def networks_table(found: Summary) -> Table:
    models = found.full, found.small
    return [
        ["", "full", "small"],
        ["signals", *(str(len(own.columns)) for own in models)],
        ["lagged values", *(str(len(own.network.terms)) for own in models)],
        ["longest lag", *(str(own.memory) for own in models)],
        ["hidden units", *(str(own.network.units) for own in models)],
        ["parameters", *(str(own.network.n_parameters) for own in models)],
        [found.evidence.measure, *(found.shown(own) for own in found.performances)],
    ]


def facts_of(found: Summary) -> dict[str, Any]:
    """What ``--json`` prints."""

    def network(model: SeriesModel, performance: float) -> dict[str, Any]:
        sizes = [model.network.units] * bool(model.network.units)
        return {
            "inputs": len(model.columns),
            "hidden_layer_sizes": sizes,
            "parameters": model.network.n_parameters,
            "performance": performance,
        }

    own, small = found.evidence, found.small
    return {
        "targets": found.targets,
        "task": "regression" if small.target.link == "identity" else "classification",
        "rows": own.n_rows,
        "test_rows": own.n_judged,
        "holds_for": found.holds_for,
        "measure": own.measure,
        "horizon": found.horizon,
        "learned": found.learned,
        "kept": [small.encoding.names[at] for at in small.columns],
        "lags": small.lags,
        "performance": found.performances[1],
        "performance_interval": list(found.performance_interval),
        "max_drop": own.max_drop,
        "loss_interval": list(found.loss_interval),
        "errors": found.errors,
        "full_network": network(found.full, found.performances[0]),
        "network": network(small, found.performances[1]) | {"dtype": own.dtype},
    }


def series_page(title: str, found: Summary, remarks: Mapping[str, Any]) -> str:
    """``remarks`` may hold the command's warnings, notes and seed."""
    own, target, trace, sections = found.evidence, found.small.target, found.trace, []
    if trace:
        is_class = isinstance(target, Labels) and not target.is_multilabel
        classes = (
            list(map(str, target.classes.tolist()))
            if isinstance(target, Labels) and is_class
            else None
        )
        drawn = picture(
            plots.run_size(len(found.targets)),
            lambda f: plots.plot_run(*trace, found.targets, classes, f),
        )
        text = (
            f"The first {len(trace.measured):,} validation rows that have a measurement, in order."
        )
        sections.append(Section("The run against the measurements", [text], drawn))
    sections += [
        Section(
            "Signals by lags",
            [
                "Each dot is a lag that was offered. The blue ones are kept, and larger the "
                "more the error would grow without them."
            ],
            picture(
                plots.lags_size(len(own.offered)),
                lambda f: plots.plot_lags(own.offered, own.relevance, f.subplots()),
            ),
            networks_table(found),
        ),
        Section(
            "The error by horizon",
            [
                f"The {found.error_name}, if the measurements correct the network once in so "
                "many steps."
            ],
            picture(
                plots.WIDE,
                lambda f: plots.plot_horizons(
                    own.errors, found.targets, found.error_name, f.subplots()
                ),
            ),
        ),
        Section(
            "The residuals' correlations",
            [
                f"A residual is the measured {found.targets[0]} less the prediction. One that "
                "goes with a signal's past points to a lag that is missing. Noise stays in the "
                "grey band, but beyond one step ahead errors last, and so go with their own past."
            ],
            picture(
                plots.WIDE,
                lambda f: plots.plot_correlations(own.correlations, own.n_judged, f.subplots()),
            ),
        ),
    ]
    facts = {
        "subject": f"Modelling {', '.join(found.targets)} over time, with {own.n_rows:,} rows.",
        "method": f"Performance is {RATIOS.get(own.measure, own.measure)}.",
    }
    return page(title, {**remarks, **facts}, sentences(found), sections)
