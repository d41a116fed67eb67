"""What the user should know about a result, as data: the library warns, and the command prints."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._base.pickling import part
from .._base.warning import warn_user
from .._data.inspection import inspect_table
from .._data.targets import LOGITS_HINT
from .._model.model import Model
from .judge import Verdict
from .ladder import Ladder
from .options import Options, Rows, SizeLimit

# What to do about a note, in the library's own words. A note without an entry is no warning.
_REMEDIES = {
    "not_learned": "",
    "seen_rows": "; pass validation_data",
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


def notes_on_teacher(ladder: Ladder, learned: bool) -> list[Note]:
    notes, judge, rows = [], ladder.promise.judge, ladder.real_rows
    if not learned:
        subject = "network" if ladder.start.teacher.is_network else "model"
        hides_labels = rows.link == "identity" and len(np.unique(rows.targets)) == 2
        hint = f"; {LOGITS_HINT}" if hides_labels and ladder.options.model is not None else ""
        text = (
            f"nothing was learned: the {subject} has not beaten the mean on new rows by more than "
            f"chance (its {judge.measure} is {judge.full_performance:.3f}), so the choice of "
            f"inputs means nothing{hint}"
        )
        notes.append(Note("not_learned", text))
    if ladder.start.has_seen_rows:
        text = (
            "a fitted model has probably seen every row of X, so performance on rows held out "
            "from X flatters it"
        )
        notes.append(Note("seen_rows", text))
    return notes


def notes_on_size(
    ladder: Ladder, size: int, small: Model | None, verdict: Verdict, limit: SizeLimit | None
) -> list[Note]:
    """Why the network is no smaller, or why it loses more than was asked. ``small`` is None if
    no units were to be removed."""
    notes, promise, teacher = [], ladder.promise, ladder.start.teacher
    most, rows = promise.max_drop, len(ladder.start.split.judged.positions)
    lost = f"it loses {verdict.low:.3g} to {verdict.high:.3g} on new rows, against {most:g} allowed"
    if not verdict.vouches_for(most):
        if promise.is_overruled:
            cause = limit.text if limit else "the budget"
            notes.append(Note("overruled", f"the network had to stay within {cause}, so {lost}"))
        elif not teacher.is_network:
            text = (
                "no network could be shown to come close enough to the model, so this one was "
                f"kept close to the best that was found; {lost}"
            )
            notes.append(Note("teacher_out_of_reach", text))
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


def notes_on_table(rows: Rows, options: Options, classify: bool) -> list[Note]:
    is_split = options.cv is not None or rows.validation_data is not None
    found = inspect_table(rows.X, rows.y, classify=classify, split_given=is_split)
    return [Note("table", str(finding)) for finding in found]
