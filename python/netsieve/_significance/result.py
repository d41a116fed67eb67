"""What ``significance`` gives."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import check_flag, check_number
from .._base.files import write_atomically
from .._base.pickling import HoldsParts, public
from .._base.printing import as_frame, as_text, counted
from .._base.types import Floats
from .._page.page import Section, page, picture
from .._page.study import FALSE_DISCOVERY_RATE, Study, Tests, closing_sections, tests_table
from .._plots.bars import bars_size
from .._plots.intervals import plot_intervals


@public
@dataclass(frozen=True, eq=False, repr=False)
class Significance(HoldsParts):
    """How sure it is that each input adds something, given all the others.

    Attributes
    ----------
    names : tuple of str
        The inputs, in the order of X's columns. A group stands where its first column does.
    scores : ndarray
        The performance that is lost without the input.
    intervals : ndarray of shape (inputs, 2)
        Bounds on that loss, at a confidence of ``1 - alpha``. The lower one is above zero exactly
        when the p-value is below ``alpha``. The upper one covers only what the models could learn.
    p_values : ndarray
        For "the input adds nothing to the prediction of y, given the others".
    unexplained : ndarray
        The share of each input's variance that the others cannot rebuild. The test has only this
        part to go on. Below 0.001 the input cannot be tested: see ``testable``.
    stand_ins : dict from a tuple of names to float
        Each set of inputs that failed alone and can rebuild each other, with the p-value of the
        set as a whole. A small one means that some of them are needed, though no one of them is.
    baseline : float
        The performance with all inputs, on rows that the models had not seen.
    alpha : float
    """

    names: tuple[str, ...]
    scores: Floats
    intervals: Floats
    p_values: Floats
    unexplained: Floats
    stand_ins: dict[tuple[str, ...], float]
    baseline: float
    alpha: float
    _study: Study | None = field(default=None, kw_only=True)

    @property
    def testable(self) -> NDArray[np.bool_]:
        """False for an input that the others determine. Its p-value is 1, and its interval has no
        upper end: a network may well learn more easily with it."""
        return np.isfinite(self.intervals[:, 1])

    def select(self, fdr: float = 0.1, *, any_dependence: bool = False) -> tuple[str, ...]:
        """The names of the inputs that pass at this false discovery rate, in X's order.

        The rule is Benjamini and Hochberg's. ``any_dependence`` takes Benjamini and Yekutieli's,
        which is stricter and holds however the p-values depend on each other. Look at
        ``stand_ins`` before dropping all the other inputs.
        """
        rate, ranks = check_number("fdr", fdr, 0, 1, strict=True), np.arange(len(self.names)) + 1
        if check_flag("any_dependence", any_dependence):
            rate /= (1 / ranks).sum()
        ordered = np.sort(self.p_values)
        limit = ordered[ordered <= rate * ranks / len(ranks)].max(initial=-1)
        return tuple(name for name, p in zip(self.names, self.p_values, strict=True) if p <= limit)

    def to_frame(self) -> Any:
        """A pandas frame with one row for each input, in the order of ``names``. Its last two
        columns give the input's set in ``stand_ins``, and that set's p-value."""
        sets = [next((s for s in self.stand_ins if name in s), ()) for name in self.names]
        together = {
            "stand_ins": sets,
            "joint_p_value": [self.stand_ins.get(s, np.nan) for s in sets],
        }
        return as_frame(self._columns(range(len(self.names))) | together)

    def plot(self, ax: Any = None) -> Any:
        """Each score with its interval, the highest first. Returns the matplotlib axes."""
        joint = {name: p for names, p in self._needed_sets().items() for name in names}
        notes = [
            (f"p = {p:.2g}" if is_tested else "cannot be tested")
            + (f"; p = {joint[name]:.2g} with its stand-ins" if name in joint else "")
            for name, p, is_tested in zip(self.names, self.p_values, self.testable, strict=True)
        ]
        return plot_intervals(self.names, self.scores, self.intervals, notes, 1 - self.alpha, ax)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file with each input's relevance, p-value, effect and stand-ins, and a
        paragraph on the method."""
        tests, study = tests_of(self), self._study
        targets, inputs = (
            ", ".join(study.targets if study else "y"),
            counted(len(self.names), "input"),
        )
        measure = "the share of the log-loss removed" if study and study.classifies else "R²"
        facts = {
            "subject": f"Predicting {targets} from {inputs}.",
            "method": f"With all inputs, the performance{f' ({measure})' * bool(study)} is "
            f"{self.baseline:z.3f}, on rows that the models had not seen.",
        }
        passed = ", ".join(tests.selected)
        answer = [
            f"Of the {inputs}, {'these add' if passed else 'none is shown to add'} something given "
            f"the others{f': {passed}' * bool(passed)}.",
            f"That is at a false discovery rate of {FALSE_DISCOVERY_RATE:g}.",
            *(
                f"Some of {', '.join(own)} are needed, though no one of them is."
                for own in self._needed_sets()
            ),
        ]
        text = ["Relevance is the performance that is lost without that one input."]
        drawn = picture(bars_size(len(self.names)), lambda figure: self.plot(figure.subplots()))
        sections = [Section("What each input adds", text, drawn, tests_table(tests))]
        html = page(f"What {targets} depends on", facts, answer, sections + closing_sections(tests))
        write_atomically(path, html.encode(errors="replace"))

    def __repr__(self) -> str:
        title = (
            f"Significance given the other inputs, with {100 * (1 - self.alpha):g}% intervals "
            f"(baseline {self.baseline:.4f})"
        )
        table = as_text(title, self._columns(np.lexsort((-self.scores, self.p_values)).tolist()))
        notes = (
            f"{', '.join(names)} stand in for each other: each fails alone, but together they "
            f"matter (p = {p:.2g})."
            for names, p in self._needed_sets().items()
        )
        untested = [name for name, ok in zip(self.names, self.testable, strict=True) if not ok]
        cause = f"{', '.join(untested)} cannot be tested: the other inputs determine each."
        return "\n".join([table, *[cause] * bool(untested), *notes])

    def _needed_sets(self) -> dict[tuple[str, ...], float]:
        return {names: p for names, p in self.stand_ins.items() if p <= self.alpha}

    def _columns(self, order: Sequence[int]) -> dict[str, list[Any]]:
        columns: dict[str, Any] = {
            "input": self.names,
            "relevance": self.scores,
            "low": self.intervals[:, 0],
            "high": self.intervals[:, 1],
            "p_value": self.p_values,
            "unexplained": self.unexplained,
        }
        return {key: [values[i] for i in order] for key, values in columns.items()}


def tests_of(found: Significance) -> Tests:
    """What a page shows."""
    pairs = zip(found.p_values.tolist(), found.testable, strict=True)
    return Tests(
        found.names,
        found.scores,
        found.intervals,
        [p if is_tested else None for p, is_tested in pairs],
        found.select(FALSE_DISCOVERY_RATE),
        found.stand_ins,
        found.baseline,
        found.alpha,
        found._study,
    )
