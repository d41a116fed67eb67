"""A seeded sample of a stream of rows, drawn in one pass and in bounded memory."""

from typing import NamedTuple

import numpy as np

from ..._base.types import Floats, Indices
from ..._data.targets import MOST_CLASSES
from .arrow import Mask
from .sheet import Sheet

# The share of the sample that is divided equally among the classes, for those that need it.
_RESERVED = 0.1


class Sample(NamedTuple):
    sheet: Sheet  # in the file's order
    # How many of the file's rows each stands for, if rare classes have more than their share.
    weights: Floats | None


class Reservoir:
    """Each row draws a random key, and the sample is the ``size`` rows with the lowest. The lowest
    of each value in the column ``classes`` are held too, for as long as those may be classes.
    The sample does not depend on how the stream is cut into batches."""

    def __init__(self, size: int, seed: int, classes: str | None = None) -> None:
        self.size, self.seen = size, 0
        self._rng, self._column = np.random.default_rng([seed, 1]), classes
        self._parts: list[tuple[Sheet, Floats, Indices]] = []  # with each row's key and class
        self._codes: dict[str | None, int] = {}
        self._counts = np.zeros(MOST_CLASSES, np.int64)
        self._bars = np.ones(MOST_CLASSES)  # for each class, the key above which a row is out

    def add(self, sheet: Sheet) -> None:
        self.seen += len(sheet)
        keys, classes = self._rng.random(len(sheet)), self._classes(sheet)
        self._counts += np.bincount(classes, minlength=MOST_CLASSES)
        hopeful = keys <= self._bars[classes]
        self._parts.append((sheet.take(hopeful), keys[hopeful], classes[hopeful]))
        if sum(len(keys) for _, keys, _ in self._parts) > 1.5 * self.size:
            self._thin_out()

    def draw(self, *, keeps_rare: bool = False) -> Sample:
        self._thin_out()
        [(sheet, keys, classes)] = self._parts
        plain = _lowest(keys, self.size)
        if not keeps_rare or self._column is None or self.seen <= self.size:
            return Sample(sheet.take(plain), None)
        chosen = _lowest(keys - (keys <= self._class_bars(keys, classes)[classes]), self.size)
        if np.array_equal(chosen, plain):
            return Sample(sheet.take(plain), None)
        classes = classes[chosen]
        return Sample(sheet.take(chosen), self._counts[classes] / np.bincount(classes)[classes])

    def _classes(self, sheet: Sheet) -> Indices:
        if self._column is not None:
            cells, codes = sheet.distinct(self._column)
            known = [self._codes.setdefault(cell, len(self._codes)) for cell in cells]
            if len(self._codes) <= min(MOST_CLASSES, self.size // 2):
                return np.array(known, np.intp)[codes]
            self._column, self._codes = None, {}
        return np.zeros(len(sheet), np.intp)

    def _thin_out(self) -> None:
        sheets, some_keys, some_classes = zip(*self._parts, strict=True)
        keys, classes = np.concatenate(some_keys), np.concatenate(some_classes)
        if len(keys) > self.size:
            self._bars[:] = np.partition(keys, self.size - 1)[self.size - 1]
            if self._column is not None:
                self._bars = np.maximum(self._bars, self._class_bars(keys, classes))
        kept = keys <= self._bars[classes]
        masks = np.split(kept, np.cumsum(list(map(len, sheets)))[:-1])
        sheet = Sheet.joined(list(map(Sheet.take, sheets, masks)))
        self._parts = [(sheet, keys[kept], classes[kept])]

    def _class_bars(self, keys: Floats, classes: Indices) -> Floats:
        """The key up to which each class's rows are reserved a place."""
        places = max(2, int(_RESERVED * self.size / len(self._codes)))
        counts = np.bincount(classes, minlength=MOST_CLASSES)
        last = np.minimum(counts.cumsum() - counts + places, len(keys)) - 1
        return np.where(counts >= places, keys[np.lexsort((keys, classes))][last], 1.0)


def _lowest(keys: Floats, count: int) -> Mask:
    if len(keys) <= count:
        return np.ones(len(keys), bool)
    lowest: Mask = keys <= np.partition(keys, count - 1)[count - 1]
    return lowest
