"""What a researcher hands in: each input's test, stand-ins and effect, and the method."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.pickling import part
from .._base.types import Floats
from .._plots.effects import MOST_PANELS, Curve, effects_axes, effects_size, plot_effects
from .page import Section, Table, picture

FALSE_DISCOVERY_RATE = 0.1
MOST_DRAWN = 3 * MOST_PANELS


@part
class Study(NamedTuple):
    """What a test keeps for its report. It holds no row."""

    targets: tuple[str, ...]
    classifies: bool
    rows: int  # that were tested
    clusters: int  # the independent groups among them
    folds: int
    is_in_time: bool
    learner: str
    outputs: tuple[str, ...]  # what the curves are effects on
    curves: tuple[Curve, ...]
    stand_ins: dict[str, tuple[tuple[str, ...], float]]  # for an input: others, and their R²


class Tests(NamedTuple):
    """In the order of X's columns."""

    names: Sequence[str]
    scores: Floats
    intervals: Floats
    p_values: Sequence[float | None]  # None if the input cannot be tested
    selected: Sequence[str]
    sets: Mapping[tuple[str, ...], float]  # that stand in for each other, with their joint p-value
    baseline: float
    alpha: float
    study: Study | None  # None for a result of a release that kept none


def p_value_text(value: float | None) -> str:
    return "cannot be tested" if value is None else f"{value:.2g}" if value else "< 1e-300"


def tests_table(tests: Tests) -> Table:
    rows = [["input", "relevance", f"{100 * (1 - tests.alpha):g}% interval", "p-value", "selected"]]
    ranks = np.array([2.0 if p is None else p for p in tests.p_values])
    for at in np.lexsort((-tests.scores, ranks)).tolist():
        name, (low, high) = tests.names[at], tests.intervals[at]
        interval = f"{low:z.3f} to {high:z.3f}" if np.isfinite(high) else ""
        figures = f"{tests.scores[at]:z.3f}", interval, p_value_text(tests.p_values[at])
        rows.append([name, *figures, "yes" * (name in tests.selected)])
    return rows


def closing_sections(tests: Tests) -> list[Section]:
    return [_stand_ins(tests), *_effects(tests.study), Section("Method", _method(tests))]


def _stand_ins(tests: Tests) -> Section:
    text = [
        f"{', '.join(names)} each fail alone, and rebuild each other. Tested together, their "
        f"p-value is {p_value_text(p)}{', so some of them are needed' * (p <= tests.alpha)}."
        for names, p in tests.sets.items()
    ]
    found = tests.study.stand_ins if tests.study else {}
    if found:
        text.append(
            "The test sees only the part of an input that the others cannot rebuild. These inputs "
            "have at least half of their variance in common with a few others."
        )
    elif tests.study and not text:
        text.append("No input has half of its variance in common with a few others.")
    rows = [[name, ", ".join(others), f"{r2:.0%}"] for name, (others, r2) in found.items()]
    table = [["input", "can be rebuilt from", "share"], *rows] if rows else None
    return Section("Inputs that can stand in for others", text, None, table)


def _effects(study: Study | None) -> list[Section]:
    def draw(curves: Sequence[Curve], outputs: Sequence[str], figure: Any) -> None:
        plot_effects(curves, outputs, effects_axes(figure, len(curves)))

    text = [
        "How the prediction moves with each input, from the strongest, measured only where there "
        "are rows. An input that acts only together with another can look flat."
    ]
    sections: list[Section] = []
    for start in range(0, len(study.curves), MOST_PANELS) if study else ():
        assert study is not None
        own = study.curves[start : start + MOST_PANELS]
        drawn = picture(effects_size(len(own)), partial(draw, own, study.outputs))
        title = "Weaker effects, on a scale of their own" if start else "The shape of each effect"
        sections.append(Section(title, [] if start else text, drawn))
    return sections


def _method(tests: Tests) -> list[str]:
    fitting = "Models were fitted on folds, and each row was predicted by one that had not seen it."
    if study := tests.study:
        together = "stretches of time" if study.is_in_time else "groups of related rows"
        kept = f", in {study.clusters:,} {together} that no fold divided"
        fitting = (
            f"{study.rows:,} rows were tested{kept * (study.clusters < study.rows)}. On each of "
            f"{study.folds} folds, {study.learner} was fitted, and predicted the rows that it had "
            "not seen."
        )
    return [
        "Each input was tested for the hypothesis that it adds nothing to the prediction, given "
        "all the others, by a projected covariance measure (Lundborg, Kim, Shah and Samworth). "
        f"{fitting} The input was then replaced by draws from its regression on the others, and "
        "the errors of that prediction were tested against three directions: the input's trend, "
        "its bend, and its effect in the fitted model, combined by Bonferroni's rule. Relevance is "
        f"the performance that is lost without the input, with a {100 * (1 - tests.alpha):g}% "
        "interval. The p-values are not adjusted; inputs were selected by the Benjamini-Hochberg "
        f"procedure at a false discovery rate of {FALSE_DISCOVERY_RATE:g}. Effects are accumulated "
        "local effects (Apley and Zhu) of the folds' mean prediction. All of this concerns "
        "prediction, and does not show causes."
    ]
