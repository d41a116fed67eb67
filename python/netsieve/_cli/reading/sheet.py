"""A batch of rows, read as numbers or as text. Fitting and prediction both go through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base.types import Floats, Indices
from ..._data.cells import DURATION, GAPS, tidy
from ..._data.cells import as_seconds as seconds_in
from ..dialect import Dialect
from .arrow import Array, as_seconds, as_text, distinct, is_text, joined, matches, take
from .header import Header
from .numbers import EITHER_WAY, Numbers, read_numbers, remedy, shows_mark
from .tally import Tally


@dataclass
class Spelling:
    """What earlier batches have shown, and later ones must keep to."""

    signs: dict[str, str] = field(default_factory=dict)  # on each column's numbers
    has_shown_mark: bool = False  # the decimal one


class AmbiguousError(ValueError):
    """Reading the file another way would only be another guess."""


@dataclass(frozen=True, eq=False)
class Sheet:
    columns: dict[str, Array]
    rows: Indices  # their numbers, which ``tally`` turns into words
    header: Header
    dialect: Dialect
    tally: Tally
    spelling: Spelling

    @staticmethod
    def joined(parts: Sequence["Sheet"]) -> "Sheet":
        columns = {
            name: joined([part.columns[name] for part in parts]) for name in parts[0].columns
        }
        return replace(parts[0], columns=columns, rows=np.concatenate([p.rows for p in parts]))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: NDArray[Any]) -> "Sheet":
        """By a mask, or by positions."""
        if chosen.dtype == bool and chosen.all():
            return self
        columns = {name: take(cells, chosen) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[chosen])

    def place(self, index: int) -> str:
        return self.tally.place(self.rows[index : index + 1])

    def distinct(self, name: str) -> tuple[list[str | None], NDArray[np.int32]]:
        """The column's different cells as they are written, and each row's position among them.
        An empty cell is None, and so is one that ``--missing`` names."""
        cells, codes = distinct(self.columns[name])
        gaps = self.dialect.gaps | {""}
        return [None if tidy(cell).lower() in gaps else cell for cell in cells], codes

    def written(self, name: str) -> NDArray[Any]:
        cells, codes = self.distinct(name)
        return np.array(cells, object)[codes]

    def texts(self, name: str) -> NDArray[Any]:
        """Tidy text, with None at any gap."""
        cells, codes = self.distinct(name)
        texts = (tidy(cell or "") for cell in cells)
        return np.array([None if text.lower() in GAPS else text for text in texts], object)[codes]

    def try_numbers(self, name: str) -> Numbers:
        return read_numbers(self.columns[name], self.dialect)

    def numbers(self, name: str) -> Floats:
        """Numbers, with NaN at a gap. Anything else is refused."""
        return self.accept(name, self.try_numbers(name))

    def seconds(self, name: str) -> Floats:
        """Durations, typed or written as 1:05:00. A plain number counts seconds."""
        if pa.types.is_duration(self.columns[name].type):
            return as_seconds(self.columns[name])
        numbers = self.try_numbers(name)
        values, odd = numbers.values.copy(), numbers.odd.copy()
        for at, text in zip(np.flatnonzero(odd), self.take(odd).texts(name), strict=True):
            if DURATION.fullmatch(text or ""):
                values[at], odd[at] = seconds_in(text), False
        return self.accept(name, numbers._replace(values=values, odd=odd))

    def accept(self, name: str, numbers: Numbers, other_remedy: str = "") -> Floats:
        if numbers.odd.any():
            odd = np.flatnonzero(numbers.odd)[:1000]
            cells = as_text(take(self.columns[name], odd))
            raise ValueError(
                f"column {name!r} should hold numbers, but {self.place(odd[0])} has "
                f"{tidy(cells[0].as_py())[:40]!r}; {remedy(cells, numbers.sign)}{other_remedy}"
            )
        if is_text(self.columns[name]) and not (gaps := np.isnan(numbers.values)).all():
            self._check_marks(name)
            self._check_sign(name, numbers.sign, int(gaps.argmin()))
        return numbers.values

    def _check_sign(self, name: str, sign: str, index: int) -> None:
        if (earlier := self.spelling.signs.setdefault(name, sign)) != sign:
            raise ValueError(
                f"the numbers in {name!r} have {sign or 'no sign'} from {self.place(index)} on, "
                f"but {earlier or 'no sign'} before; write them all alike"
            )
        if sign:
            how = "as fractions, so 5% is 0.05" if sign == "%" else "without their sign"
            self.tally.note("read the {} values in {!r} {}", sign, name, how)

    def _check_marks(self, name: str) -> None:
        """Semicolons suggest a decimal comma, and other separators a point. Any other mark must be
        one that the user has given for this very file, or that something in the file shows."""
        mark, delimiter = self.dialect.decimal or ".", self.header.delimiter
        if self.dialect.is_mark_given or not delimiter or len(self.header.names) == 1:
            return
        if self.spelling.has_shown_mark or (mark == ",") == (delimiter == ";"):
            return
        if not (doubtful := matches(self.columns[name], EITHER_WAY)).any():
            return
        texts = list(filter(is_text, self.columns.values()))
        if any(shows_mark(cells, mark) for cells in texts):
            self.spelling.has_shown_mark = True
            return
        shows_other = any(shows_mark(cells, "," if mark == "." else ".") for cells in texts)
        example = tidy(self.columns[name][int(doubtful.argmax())].as_py())
        raise (ValueError if shows_other else AmbiguousError)(
            f"column {name!r} holds {example!r}, where the mark may part decimals or thousands; "
            "pass --decimal '.' --thousands ',' or else --decimal ',' --thousands '.'"
        )
