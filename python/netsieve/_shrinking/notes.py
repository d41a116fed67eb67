"""What the user should know about a result, as data: the library warns, and the command prints."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from .._base.checks import ROUNDING
from .._base.pickling import part
from .._base.warning import warn_user
from .._data.cells import listed
from .._data.inspection import find_leaks
from .._data.targets import LOGITS_HINT, Labels
from .._model.model import Model
from .._validation.judge import Verdict
from .._validation.parts import Rows
from .ladder import Ladder
from .options import SizeLimit
from .runs import Claim
from .start import Setting
from .teacher import Teacher

_MOST_PAIRS = 4
# What to do about a note, in the library's own words. A note without an entry is no warning.
_REMEDIES = {
    "not_learned": "",
    "seen_rows": "; pass validation_data",
    "refitted": "; to shrink the model as it is, pass validation_data",
    "recalibrated": '; to keep finding a rare class, pass scoring="balanced_accuracy" or "f1"',
    "not_vouched": "",
    "too_few_rows": "; give more rows, or raise max_drop",
    "teacher_out_of_reach": "",
    "nothing_removed": "; raise max_drop for a smaller network",
    "table": "",
}


@part
class Note(NamedTuple):
    code: str
    text: str  # a sentence without its capital and full stop


def warn_of(notes: Iterable[Note]) -> None:
    for note in notes:
        if note.code in _REMEDIES:
            warn_user(note.text + _REMEDIES[note.code])


def notes_on_teacher(
    setting: Setting, learned: bool, measure: str, performance: float
) -> list[Note]:
    notes, data = [], setting.plan.data
    if not learned:
        hides_labels = data.link == "identity" and len(np.unique(data.targets)) == 2
        hint = f"; {LOGITS_HINT}" if hides_labels and setting.model != "none" else ""
        figure = "" if math.isnan(performance) else f" (its {measure} is {performance:.3f})"
        text = (
            f"nothing was learned: the full model has not beaten the mean by more than chance"
            f"{figure}, so the choice of inputs means nothing{hint}"
        )
        notes.append(Note("not_learned", text))
    if setting.model == "seen":
        text = (
            "the model may have been fitted on these rows, so they cannot measure its performance"
        )
        notes.append(Note("seen_rows", text))
    if setting.model == "refitted":
        text = (
            "the model may have been fitted on these rows, so a copy of it was fitted without the "
            "validation rows, and took its place"
        )
        notes.append(Note("refitted", text))
    return notes


def notes_on_decisions(teacher: Teacher, measure: str) -> list[Note]:
    target, notes = teacher.top.target, []
    has_threshold = isinstance(target, Labels) and target.threshold != 0.5
    if teacher.is_recalibrated:
        text = (
            "the model's mean probabilities were far from the classes' shares in y, as after "
            "training with balanced weights, so they were calibrated to those"
        )
        notes.append(Note("calibrated" if has_threshold else "recalibrated", text))
    if isinstance(target, Labels) and has_threshold:
        text = (
            f"for the best {measure}, every model here predicts {target.classes.tolist()[1]!r} "
            f"where its probability is above {target.threshold:g}"
        )
        notes.append(Note("threshold", text))
    return notes


def notes_on_subjects(chosen: Claim, claim: Claim) -> list[Note]:
    if claim is chosen:
        return []
    text = (
        f"the network was chosen for known values of {claim.plan.grouping.column!r}; for those, "
        f"the full model's {claim.measure} is {chosen.full_performance:z.3f} and the small "
        f"network's {chosen.performances['small']:z.3f}"
    )
    return [Note("known_subjects", text)]


def notes_on_likes(likes: Mapping[str, tuple[str, ...]]) -> list[Note]:
    if not likes:
        return []
    pairs = [f"{name!r} and {listed(others, 3)}" for name, others in likes.items()]
    shown = "; ".join(pairs[:_MOST_PAIRS]) + "; and more" * (len(pairs) > _MOST_PAIRS)
    text = (
        f"some inputs can stand in for each other ({shown}); where two do equally well, the "
        "cheaper is kept, or else the earlier"
    )
    return [Note("interchangeable", text)]


def notes_on_size(
    ladder: Ladder,
    size: int,
    small: Model | None,
    verdict: Verdict,
    limit: SizeLimit | None,
    rows: int,
) -> list[Note]:
    """Why the network is no smaller, or why it loses more than was asked. ``small`` is None if
    no units were to be removed, and ``rows`` gave the verdict."""
    notes, promise, teacher = [], ladder.promise, ladder.start.teacher
    most, dtype = promise.max_drop, ladder.options.dtype
    ends = f"{verdict.low:.3g} to" if math.isfinite(verdict.low) else "at most"
    lost = f"it loses {ends} {verdict.high:.3g} on new rows, against {most:g} allowed"
    if verdict.high > most + ROUNDING:
        if promise.is_overruled:
            cause = limit.text if limit else "the budget"
            notes.append(Note("overruled", f"the network had to stay within {cause}, so {lost}"))
        elif not teacher.is_network:
            text = (
                f"no network came close enough to the model, so this one is near the best; {lost}"
            )
            notes.append(Note("teacher_out_of_reach", text))
        else:
            where = "on all validation rows" if dtype == "float64" else f"in {dtype}"
            notes.append(Note("not_vouched", f"{where}, the limit is in doubt: {lost}"))
    if verdict.high_by_error is not None:
        text = (
            f"{promise.judge.measure} could not tell the networks apart, so the error that they "
            "minimise had to stay within the limit too"
        )
        notes.append(Note("blind_scorer", text))
    if promise.is_doubtful:
        text = (
            f"the {rows} held-out rows are too few to vouch for a loss as small as {most:g}, so "
            "the network may be larger than it need be"
        )
        notes.append(Note("too_few_rows", text))

    why = "could not be shown to stay" if promise.is_doubtful else "did not stay"
    reasons = []
    if size == len(ladder.inputs):
        text = f"no input was removed: without the least needed one, the loss {why} small enough"
        if size == max(len(ladder.inputs.mandatory), 1):
            text = "no input was removed, because none is optional"
        reasons.append(Note("all_inputs_needed", text))
    if small is not None and small.hidden_layer_sizes == teacher.full.hidden_layer_sizes:
        text = f"no unit was removed: with fewer, the loss {why} within {most:g}"
        if max(small.hidden_layer_sizes, default=1) == 1:
            text = "no unit was removed, because no layer has one to spare"
        reasons.append(Note("all_units_needed", text))
    if len(reasons) == 2:
        reasons = [Note("nothing_removed", "; ".join(note.text for note in reasons))]
    return notes + reasons


def notes_on_table(rows: Rows, blank: Model) -> list[Note]:
    """Of the columns that ``blank`` uses."""
    used = {column.name for column in blank.encoding.columns if column.width}
    leaks = find_leaks(rows.X, rows.y, classify=blank.target.link != "identity", among=used)
    return [Note("table", str(leak)) for leak in leaks]
