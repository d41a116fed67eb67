"""A table's cells, read as numbers or as text. Training and prediction both go through here."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import LARGEST_VALUE, suggestion
from ..._base.types import Floats, Indices
from ..dialect import Dialect
from ..messages import note, warn
from . import spelling
from .layout import find_layout
from .source import Cells, load_cells
from .spelling import folded, listed, number_pattern, tidy

_PLAIN = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?")
_SENTINELS = (-999, -999.9, -999.25, -9999, -99999, 9999, 99999, 999999)
_MOST_QUERIES = 50
# The first branch is only a shortcut. A bare cast would also take "1_000" and "nan".
_AS_NUMBER = r"""coalesce(CASE
    WHEN regexp_full_match({cell}, $plain) THEN try_cast({cell} AS DOUBLE)
    WHEN regexp_full_match(regexp_replace({cell}, '[\s\p{Z}]', ' ', 'g'), $pattern)
    THEN try_cast(translate(regexp_replace({cell}, $spacers, '', 'g'), $old, '.-') AS DOUBLE)
END, 'nan'::DOUBLE)"""


class Numbers(NamedTuple):
    values: Floats  # NaN at a gap and at an odd cell
    odd: NDArray[np.bool_]  # the cells that are neither numbers nor gaps
    sign: str = ""  # a currency or percent sign that every number had


@dataclass(frozen=True, eq=False)
class Sheet:
    cells: Cells
    dialect: Dialect
    columns: dict[str, int]  # each name's place in the file
    rows: Indices  # the file's rows that hold data, from 0
    has_header: bool
    _fetched: dict[tuple[str, ...], dict[str, Any]] = field(default_factory=dict)

    def take(self, chosen: NDArray[Any]) -> "Sheet":
        return replace(self, rows=self.rows[chosen])

    def match(self, name: str) -> str | None:
        """The column with this name, if need be in another case or spacing."""
        if name in self.columns:
            return name
        alike = [other for other in self.columns if folded(other) == folded(name)]
        return alike[0] if len(alike) == 1 else None

    def find(self, key: str, option: str) -> str:
        """The column that the user means, by its name or its number (-1 is the last)."""
        names = list(self.columns)
        if (name := self.match(key)) is not None:
            return name
        if number := re.fullmatch(r"(?:column ?)?(-?[1-9][0-9]*)", key):
            if abs(place := int(number[1])) <= len(names):
                return names[place - (place > 0)]
            raise ValueError(f"{option} is {key}, but the file has {len(names)} column(s)")
        raise ValueError(f"{option} names {key!r}, which is no column{self.hint(key)}")

    def hint(self, name: str) -> str:
        """The end of an error about a column that is not there."""
        if len(self.columns) == 1:
            return f"; the only one is {listed(self.columns)[:60]}, so try --delimiter"
        if not self.has_header:
            return "; the file seems to have no header (see --header and --skip)"
        return suggestion(name, self.columns) or f"; the columns are {listed(self.columns)}"

    def written(self, name: str) -> NDArray[Any]:
        """The cells just as they stand in the file."""
        return self._select(name, "{cell}")

    def texts(self, name: str) -> NDArray[Any]:
        """Text, with None at a gap."""
        cells, gaps = self.written(name).tolist(), spelling.GAPS | self._declared_gaps
        clean = {cell: tidy(cell) for cell in set(cells)}
        read = {cell: None if text.lower() in gaps else text for cell, text in clean.items()}
        return np.array([read[cell] for cell in cells], object)

    def try_numbers(self, name: str) -> Numbers:
        """True and false count as 1 and 0, $5 as 5, and 5% as 0.05."""
        numbers = self._parse(name, "")
        if numbers.odd.any() and np.isnan(numbers.values).all():
            texts = self.take(numbers.odd).written(name).tolist()
            for sign in spelling.SIGNS:
                at_end = re.compile(rf"\s*(-?[{sign}][^{sign}]+|[^{sign}]+[{sign}]\s*)")
                if all(map(at_end.fullmatch, texts)):
                    return self._parse(name, sign)
        return numbers

    def _parse(self, name: str, sign: str) -> Numbers:
        is_typed = self.columns[name] in self.cells.typed
        decimal = "." if is_typed else self.dialect.decimal or "."
        thousands = None if is_typed else self.dialect.thousands
        values: Floats = self._select(
            name,
            _AS_NUMBER.replace("{cell}", f"replace({{cell}}, '{sign}', '')")
            if sign
            else _AS_NUMBER,
            plain=r"-?[0-9]+(\.[0-9]+)?" if decimal == "." else "-?[0-9]+",
            pattern=f" *{number_pattern(decimal, thousands)} *",
            spacers=rf"[\s\p{{Z}}'’{thousands or ''}]",
            old=f"{decimal}−",
        )
        odd = np.abs(values) > LARGEST_VALUE
        if (unread := np.flatnonzero(np.isnan(values))).size:
            texts = [(text or "").lower() for text in self.take(unread).texts(name)]
            if len(unread) == len(values):
                values[:] = [spelling.TRUTHS.get(text, np.nan) for text in texts]
            odd[unread] = [text not in spelling.NUMERIC_GAPS for text in texts]
            odd[unread] &= np.isnan(values[unread])
        # --missing -999 also means -999.0.
        marks = [text.replace(",", ".") for text in self._declared_gaps]
        declared = np.isin(values, [float(mark) for mark in marks if _PLAIN.fullmatch(mark)])
        odd &= ~declared
        values[declared] = np.nan
        values[odd] = np.nan
        return Numbers(values / 100 if sign == "%" else values, odd, sign)

    def numbers(self, name: str, other_remedy: str = "") -> Floats:
        """Numbers, with NaN at a gap. Anything else is refused."""
        return self.accept(name, self.try_numbers(name), other_remedy)

    def accept(self, name: str, numbers: Numbers, other_remedy: str = "") -> Floats:
        if numbers.odd.any():
            self._refuse(name, numbers, other_remedy)
        if example := self._doubtful_points.get(name):
            raise ValueError(
                f"column {name!r} holds {example!r}, where the point may part decimals or "
                "thousands; pass --decimal '.' or else --decimal ',' --thousands '.'"
            )
        if numbers.sign:
            how = "as fractions, so 5% is 0.05" if numbers.sign == "%" else "without their sign"
            note(f"read the {numbers.sign} values in {name!r} {how}")
        _warn_of_sentinels(name, numbers.values)
        return numbers.values

    def _refuse(self, name: str, numbers: Numbers, other_remedy: str) -> NoReturn:
        odd = np.flatnonzero(numbers.odd)
        texts = self.take(odd[:1000]).texts(name).tolist()
        remedy = _remedy([text.replace(numbers.sign, "").strip() for text in texts])
        raise ValueError(
            f"column {name!r} should hold numbers, but row {self.rows[odd[0]] + 1} has "
            f"{texts[0][:40]!r}; {remedy}{other_remedy}"
        )

    def _select(self, name: str, expression: str, **values: str) -> NDArray[Any]:
        """The expression for each ``{cell}`` of a column. A query takes time in proportion to the
        table's width, so those of a wide table serve a run of columns."""
        place, run = self.columns[name], 1 + self.cells.width // _MOST_QUERIES
        key = (expression, *values.values())
        if f"c{place}" not in self._fetched.get(key, {}):
            cells = range(place, min(place + run, self.cells.width))
            parts = (
                expression.replace("{cell}", f"coalesce(c{j}, '')") + f" AS c{j}" for j in cells
            )
            query = f"SELECT {', '.join(parts)} FROM cells"
            self._fetched[key] = self.cells.database.execute(query, values).fetchnumpy()
        return np.asarray(self._fetched[key][f"c{place}"])[self.rows]

    @cached_property
    def _declared_gaps(self) -> set[str]:
        return {tidy(text).lower() for text in self.dialect.missing}

    @cached_property
    def _doubtful_points(self) -> dict[str, str]:
        """Semicolons suggest a decimal comma. If nothing in the file settles what a point means,
        these are the columns that have one, each with an example."""
        if self.cells.delimiter != ";" or self.dialect.decimal:
            return {}
        doubtful = {}
        for name in self.columns:
            cells = (tidy(cell).strip(f" {spelling.SIGNS}") for cell in self.written(name))
            for cell in filter(re.compile(r"[-+]?[0-9]*\.[0-9]+([eE].*)?").fullmatch, cells):
                if not re.fullmatch(spelling.POINT_OR_THOUSANDS, cell):
                    return {}
                doubtful[name] = cell
        return doubtful


def read_sheet(file: str, dialect: Dialect, expected: Collection[str], threads: int) -> Sheet:
    """``expected`` holds names that the header should have."""
    cells = load_cells(file, dialect, threads)
    return Sheet(cells, dialect, *find_layout(cells, dialect, expected))


def _remedy(texts: list[str]) -> str:
    """What would make these cells readable."""

    def fit(decimal: str, thousands: str | None) -> bool:
        return all(re.fullmatch(number_pattern(decimal, thousands), text) for text in texts)

    if fit(",", None):
        return "for decimal commas pass --decimal ','" + fit(".", ",") * (
            " and for commas between thousands pass --thousands ','"
        )
    if fit(".", ","):
        if fit(".", None):
            return "for decimal points pass --decimal '.'" + fit(",", ".") * (
                " and for points between thousands pass --thousands '.'"
            )
        return "pass --decimal '.' --thousands ','"
    if fit(",", "."):
        return "pass --decimal ',' --thousands '.'"
    if len(set(texts)) <= 3:
        return f"correct it, or pass --missing {texts[0][:40]!r} if it marks a gap"
    return "write plain numbers, with the marks that --decimal and --thousands name"


def _warn_of_sentinels(name: str, values: Floats) -> None:
    for sentinel in _SENTINELS:
        if count := np.count_nonzero(values == sentinel):
            others = values[(values != sentinel) & ~np.isnan(values)]
            if not len(others) or (others / sentinel).max() < 0.5:
                warn(
                    f"column {name!r} holds {sentinel} in {count:,} row(s), far from its other "
                    f"values; if that marks a gap, pass --missing {sentinel}"
                )


def find_all(sheet: Sheet, keys: tuple[str, ...], option: str) -> list[str]:
    """Each key is a column, or several with commas between them."""
    parts = (part for key in keys for part in ([key] if sheet.match(key) else key.split(",")))
    return list(dict.fromkeys(sheet.find(part.strip(), option) for part in parts))
