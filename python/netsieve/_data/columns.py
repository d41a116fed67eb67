"""How one raw column becomes features."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.checks import is_moderate, what_is_wrong
from .._base.pickling import part
from .._base.types import Floats

MOST_CATEGORIES = 100
# Text with more distinct numbers than this is a damaged numeric column rather than codes.
_MOST_NUMERIC_CODES = 20

Category: TypeAlias = str | int | float | bool | None


@part
@dataclass(frozen=True)
class NumericColumn:
    """One feature, ``(x - offset) / scale``. A gap is read as ``fill``, or refused without one.
    x is then clipped to ``bounds``, if there are any. With ``flags_gaps``, a second feature is 1
    at a gap and 0 elsewhere."""

    name: str
    offset: float = 0.0
    scale: float = 1.0
    fill: float | None = None
    flags_gaps: bool = False
    bounds: tuple[float, float] | None = None

    @property
    def width(self) -> int:
        return 1 + self.flags_gaps

    def encode(self, values: NDArray[Any], out: Floats) -> None:
        numbers = _as_numbers(self.name, values)
        gaps = np.isnan(numbers)
        if self.fill is not None:
            numbers = np.where(gaps, self.fill, numbers)
        _check_moderate(self.name, numbers)
        if self.bounds is not None:
            numbers = numbers.clip(*self.bounds)
        out[:, 0] = (numbers - self.offset) / self.scale
        if self.flags_gaps:
            out[:, 1] = gaps


@part
@dataclass(frozen=True)
class CategoricalColumn:
    """One 0-or-1 feature for each category; the category None stands for a gap. Any other value
    gets the features ``unseen``, or is refused without them."""

    name: str
    categories: tuple[Category, ...]
    unseen: tuple[float, ...] | None = None

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, values: NDArray[Any], out: Floats) -> None:
        lookup = {category: code for code, category in enumerate(self.categories)}
        items = _as_categories(values)
        codes = np.fromiter((lookup.get(item, -1) for item in items), np.intp, len(items))
        out[:] = codes[:, None] == np.arange(self.width)
        unknown = np.flatnonzero(codes < 0)
        if not unknown.size:
            return
        if self.unseen is None:
            raise ValueError(
                f"column {self.name!r} holds {items[unknown[0]]!r}, which is not one of the "
                "categories that the model knows"
            )
        if unknown.size == len(items):
            self._check_same_kind(items)
        out[unknown] = self.unseen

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


def fit_numeric(name: str, values: NDArray[Any], weights: Floats | None, *, fills: bool) -> Column:
    """Standardised; if it ``fills``, a gap is read as the median."""
    numbers = _as_numbers(name, values)
    present = ~np.isnan(numbers) if fills else np.ones(len(numbers), bool)
    counted = present if weights is None else present & (weights > 0)
    if not counted.any():
        return IgnoredColumn(name)
    _check_moderate(name, numbers[present])
    mean, scale = standardization(
        numbers[counted, None], None if weights is None else weights[counted]
    )
    fill = float(np.median(numbers[counted])) if fills else None
    return NumericColumn(name, float(mean[0]), float(scale[0]), fill, not present.all())


def fit_categorical(name: str, values: NDArray[Any], *, declared: bool) -> Column:
    """The commonest values that occur twice or more. Any other counts as their average."""
    counts = Counter(_as_categories(values))
    if not declared:
        refuse_numbers_as_text(f"column {name!r}", counts)
    ranked = sorted(counts, key=lambda item: (-counts[item], repr(item)))[:MOST_CATEGORIES]
    kept = sorted((item for item in ranked if counts[item] > 1), key=repr)
    if not kept:
        return IgnoredColumn(name)
    total = sum(counts[item] for item in kept)
    return CategoricalColumn(name, tuple(kept), tuple(counts[item] / total for item in kept))


def refuse_numbers_as_text(what: str, distinct: Collection[Category]) -> None:
    if sum(map(_reads_as_number, distinct)) > max(_MOST_NUMERIC_CODES, 0.8 * len(distinct)):
        odd = [item for item in distinct if item is not None and not _reads_as_number(item)]
        raise ValueError(
            f"{what} holds numbers as text{f', and {odd[0]!r}' if odd else ''}; "
            "convert it to numbers, or to the category type if they are codes"
        )


def _as_categories(values: NDArray[Any]) -> list[Category]:
    items = (item.item() if isinstance(item, np.generic) else item for item in values.tolist())
    return [None if item != item else item for item in items]


def _reads_as_number(item: Category) -> bool:
    try:
        float(str(item).replace(",", "."))
    except ValueError:
        return False
    return True


def _as_numbers(name: str, values: NDArray[Any]) -> Floats:
    try:
        return values.astype(np.float64, copy=False)
    except ValueError as error:
        raise ValueError(f"column {name!r} must hold numbers: {error}") from None


def _check_moderate(name: str, numbers: Floats) -> None:
    if not is_moderate(numbers):
        remedy = "remove or replace them"
        if np.isnan(numbers).any():
            remedy += ", or fit on a DataFrame, whose gaps are filled"
        raise ValueError(f"column {name!r} of X contains {what_is_wrong(numbers)}; {remedy}")
