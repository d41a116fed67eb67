"""How one raw column becomes features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.checks import LARGEST_VALUE, is_moderate, what_is_wrong
from .._base.pickling import part
from .._base.types import Floats, Indices
from .cells import Category as Category
from .cells import as_category, as_number, as_seconds, folded, listed, meaning, plain_interval, tidy
from .findings import Finding

_PLAIN_NUMBERS = frozenset({float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQfd")})


@part
@dataclass(frozen=True)
class NumericColumn:
    """One feature, ``(x - offset) / scale``. A gap is read as ``fill``, or refused without one.
    x is then clipped to ``bounds``, if there are any. With ``flags_gaps``, a second feature is 1
    at a gap and 0 elsewhere. Each of ``gap_codes``, such as -999, is a gap too.

    A ``curve`` bends x after the clipping. It holds the inner corners of a rising line, which runs
    from (low, low) to (high, high).
    """

    name: str
    offset: float = 0.0
    scale: float = 1.0
    fill: float | None = None
    flags_gaps: bool = False
    bounds: tuple[float, float] | None = None
    gap_codes: tuple[float, ...] = ()
    is_duration: bool = False  # x counts seconds
    curve: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        if self.curve and not (self.bounds and (np.diff(self.corners) > 0).all()):
            raise ValueError(f"the curve of {self.name!r} must rise, strictly within its bounds")

    @cached_property
    def corners(self) -> Floats:
        """(2, points): the curve with both its ends, before and after the bending."""
        low, high = self.bounds or (-np.inf, np.inf)
        return np.array([(low, low), *self.curve, (high, high)]).T.copy()

    def bent(self, numbers: Any) -> Any:
        return np.interp(numbers, *self.corners) if self.curve else numbers

    def through(self, knots: Floats, features: Floats) -> "NumericColumn":
        """The column that gives these features at these x, and is clipped to the outermost."""
        low, high = float(knots[0]), float(knots[-1])
        scale = float((high - low) / (features[-1] - features[0]))
        offset = low - float(features[0]) * scale
        inner = zip(knots[1:-1].tolist(), (features[1:-1] * scale + offset).tolist(), strict=True)
        return replace(self, offset=offset, scale=scale, bounds=(low, high), curve=tuple(inner))

    def numbers_of(self, features: Floats) -> Floats:
        """The x that give these values of the first feature."""
        bent = features * self.scale + self.offset
        return np.interp(bent, self.corners[1], self.corners[0]) if self.curve else bent

    @property
    def width(self) -> int:
        return 1 + self.flags_gaps

    def numbers(self, values: NDArray[Any]) -> Floats:
        """Each cell's x, with NaN at a gap."""
        numbers = as_numbers(self.name, values, as_seconds if self.is_duration else as_number)
        if not self.gap_codes:
            return numbers
        return np.where(np.isin(numbers, self.gap_codes), np.nan, numbers)

    def encode(self, values: NDArray[Any], out: Floats) -> None:
        feature = out[:, 0]
        feature[:] = self.numbers(values)
        if self.flags_gaps:
            out[:, 1] = np.isnan(feature)
        if not is_moderate(feature):
            if self.fill is not None:
                feature[np.isnan(feature)] = self.fill
            check_moderate(self.name, feature)
        if self.bounds is not None:
            feature.clip(*self.bounds, out=feature)
        if self.curve:
            feature[:] = self.bent(feature)
        feature -= self.offset
        feature /= self.scale

    def features(self, cell: Any) -> Sequence[float] | None:
        """``encode`` for one ordinary cell, without NumPy; None for any other."""
        if cell is not None and type(cell) not in _PLAIN_NUMBERS:
            return None
        value = np.nan if cell is None else float(cell)
        is_gap = value != value or value in self.gap_codes
        number = self.fill if is_gap else value
        if number is None or not -LARGEST_VALUE <= number <= LARGEST_VALUE:
            return None
        if self.bounds is not None:
            low, high = self.bounds
            number = low if number < low else high if number > high else number
        feature = (self.bent(number) - self.offset) / self.scale
        return (feature, float(is_gap)) if self.flags_gaps else (feature,)


@part
@dataclass(frozen=True)
class CategoricalColumn:
    """One 0-or-1 feature for each category; the category None stands for a gap. Any other value
    gets the features ``unseen``, or is refused without them.

    Unless the column is ``exact``, a cell that is written like no category is the only one that
    means the same. ``aliases`` holds the other spellings that the fit saw, each with the position
    of its category, so that an export can look them up.
    """

    name: str
    categories: tuple[Category, ...]
    unseen: tuple[float, ...] | None = None
    exact: bool = True
    aliases: tuple[tuple[str, int], ...] = ()

    @property
    def width(self) -> int:
        return len(self.categories)

    @cached_property
    def spellings(self) -> dict[Category, int]:
        """The position for each category and alias, and for a gap if that matches a category."""
        known: dict[Category, int] = {item: code for code, item in enumerate(self.categories)}
        known.update(alias for alias in self.aliases if alias[0] not in known)
        if None not in known and (code := self._alike(None)) >= 0:
            known[None] = code
        return known

    def codes(self, cells: Sequence[Any] | NDArray[Any]) -> Indices:
        """Each cell's position among the categories, or -1 if it is unseen."""
        items = cells.tolist() if isinstance(cells, np.ndarray) else cells
        found = {item: self._code(as_category(item)) for item in set(items)}
        return np.fromiter(map(found.__getitem__, items), np.intp, len(items))

    def encode(self, values: NDArray[Any], out: Floats) -> Finding | None:
        """Gives a finding if any value is unseen."""
        codes = self.codes(values)
        out[:] = codes[:, None] == np.arange(self.width)
        unknown = np.flatnonzero(codes < 0)
        if not unknown.size:
            return None
        items = list(dict.fromkeys(map(as_category, dict.fromkeys(values[unknown].tolist()))))
        if self.unseen is None:
            raise ValueError(
                f"column {self.name!r} holds {items[0]!r}, which is not one of the "
                "categories that the model knows"
            )
        if unknown.size == len(codes) and self.exact:
            self._check_same_kind(items)
        out[unknown] = self.unseen
        text = (
            f"column {self.name!r} holds {listed(items, 3)} in {unknown.size:,} row(s), which the "
            "model has not learned as a category"
        )
        return Finding("unseen", (self.name,), text, "predictions for those rows are less sure")

    def features(self, cell: Any) -> Sequence[float] | None:
        """``encode`` for one cell of a known spelling, without NumPy; None for any other."""
        if cell is not None and type(cell) is not str and type(cell) not in _PLAIN_NUMBERS:
            return None
        if (code := self.spellings.get(cell if cell == cell else None)) is None:
            return None
        features = [0.0] * len(self.categories)
        features[code] = 1.0
        return features

    def loosest_rule(self, item: Category) -> Callable[[str], Category] | None:
        """The loosest comparison by which all that is like this spelling is its category."""
        found = None
        for rule, positions in self._rules:
            if positions.get(rule(item) if isinstance(item, str) else item, -1) < 0:
                if isinstance(item, str) or rule is meaning:
                    break
            else:
                found = rule
        return found

    def _code(self, item: Category) -> int:
        code = self.spellings.get(item)
        return self._alike(item) if code is None else code

    def _alike(self, item: Category) -> int:
        for rule, positions in self._rules:
            if (key := rule(item) if isinstance(item, str) else item) in positions:
                return positions[key]
        return -1

    @cached_property
    def _rules(self) -> list[tuple[Callable[[str], Category], dict[Category, int]]]:
        """Ever looser ways to compare, each with its keys' positions: -1 if two share a key."""
        rules: list[Callable[[str], Category]] = [plain_interval]
        if not self.exact:
            rules += [tidy, folded, meaning]
        known = [*zip(self.categories, range(self.width), strict=True), *self.aliases]
        tables = []
        for rule in rules:
            positions: dict[Category, int] = {}
            for item, code in known:
                key = rule(item) if isinstance(item, str) else item
                positions[key] = code if positions.get(key, code) == code else -1
            tables.append((rule, positions))
        return tables

    def _check_same_kind(self, items: list[Category]) -> None:
        """Codes that arrive as 1 where "1" was fitted would all count as unseen."""
        fitted = {isinstance(item, str) for item in self.categories if item is not None}
        given = {isinstance(item, str) for item in items if item is not None}
        if fitted and given and not fitted & given:
            now, then = ("text", "numbers") if True in given else ("numbers", "text")
            raise ValueError(f"column {self.name!r} holds {now}, but its categories are {then}")


@part
@dataclass(frozen=True)
class IgnoredColumn:
    """A column that an array must hold, but that gives no feature."""

    name: str

    @property
    def width(self) -> int:
        return 0


Column: TypeAlias = NumericColumn | CategoricalColumn | IgnoredColumn


def standardization(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation. A constant one gets its value and 1."""
    shares = np.ones(len(values)) if weights is None else weights / weights.max()
    shares /= shares.sum()
    first = values[np.argmax(shares > 0)]
    # Blocks bound the temporaries, and einsum's sums do not depend on BLAS's thread count.
    height = max(1, 2**18 // values.shape[1])
    blocks = [slice(start, start + height) for start in range(0, len(values), height)]
    mean = first + sum(np.einsum("i,ij->j", shares[rows], values[rows] - first) for rows in blocks)
    variance = sum(
        np.einsum("i,ij->j", shares[rows], (values[rows] - mean) ** 2) for rows in blocks
    )
    deviation = np.sqrt(variance)
    return mean, np.where(deviation > 4e-16 * np.abs(mean), deviation, 1.0)


def as_numbers(name: str, values: NDArray[Any], read: Callable[[Any], float] = as_number) -> Floats:
    """NaN at a gap, which text may spell as a word."""
    if values.dtype != object:
        return values.astype(np.float64, copy=False)
    try:
        return np.fromiter(map(read, values.tolist()), np.float64, len(values))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"column {name!r} must hold numbers: {error}") from None


def check_moderate(name: str, numbers: Floats) -> None:
    if not is_moderate(numbers):
        remedy = "remove or replace them"
        if np.isnan(numbers).any():
            remedy += ", or fit on rows with gaps or on a DataFrame, so that gaps are filled"
        raise ValueError(f"column {name!r} of X contains {what_is_wrong(numbers)}; {remedy}")
