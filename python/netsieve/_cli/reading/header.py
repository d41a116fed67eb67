"""A table's columns, and how the user names them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ..._base.checks import suggestion
from ..._base.types import Indices
from ..._data.cells import folded, listed
from .arrow import Array
from .tally import Tally

MOST_COLUMNS = 10_000
_PLACE = re.compile(r"column ([1-9][0-9]{0,4}) of ([1-9][0-9]{0,4})")
_JOINT = re.compile(r"(?<=[^\W\d_])[ _.-]+(?=[^\W_])|(?<=\d)[ _.-]+(?=[^\W\d_])")


class NoRowsError(ValueError):
    """In a folder, such a file is passed over."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    is_given: bool = True  # or else the names are only places
    delimiter: str | None = None
    categorical: frozenset[str] = frozenset()  # by the file's own types
    no_inputs: dict[str, str] = field(default_factory=dict)  # the same, each with its reason

    def match(self, name: str) -> str | None:
        """The column with this name, or else the only one that can be meant."""
        alike = self._alike.get(loosely(name), [])
        alike = [other for other in alike if folded(other) == folded(name)] or alike
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def find(self, key: str, option: str) -> str:
        """The column that the user means, by its name or its number (-1 is the last)."""
        if (name := self.match(key)) is not None:
            return name
        if number := re.fullmatch(r"(?:column ?)?(-?[1-9][0-9]{0,17})", key):
            if abs(place := int(number[1])) <= len(self.names):
                return self.names[place - (place > 0)]
            raise ValueError(f"{option} is {key}, but the file has {len(self.names)} column(s)")
        raise ValueError(f"{option} names {key!r}, which is no column{self.hint(key)}")

    def find_all(self, keys: tuple[str, ...], option: str) -> list[str]:
        """Each key is a column, or several with commas between them."""
        parts = (part for key in keys for part in ([key] if self.match(key) else key.split(",")))
        return list(dict.fromkeys(self.find(part.strip(), option) for part in parts))

    def hint(self, name: str) -> str:
        """The end of an error about a column that is not there."""
        if alike := self._alike.get(loosely(name)):
            return f"; write it as one of {listed(alike)}"
        if len(self.names) == 1 and self.delimiter:
            return f"; the only one is {listed(self.names)[:60]}, so try --delimiter"
        if not self.is_given:
            return "; the file seems to have no header (see --header and --skip)"
        return suggestion(name, self.names) or f"; the columns are {listed(self.names)}"

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for name in self.names:
            alike[loosely(name)].append(name)
        return alike


Batch: TypeAlias = tuple[dict[str, Array], Indices]  # columns by name, and the rows' numbers


class OpenFile(NamedTuple):
    header: Header
    # Can be called once. A batch holds at least the columns that were asked for.
    batches: Callable[[Collection[str]], Iterator[Batch]]


def loosely(name: str) -> str:
    """The same for median_age, Median Age, median.age and medianAge, but not for x1.1 and x11."""
    return _JOINT.sub("", folded(name))


def check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(f"the file has {width:,} columns, and the limit is {MOST_COLUMNS:,}")


def place_name(position: int, width: int) -> str:
    """The name of a column that has none. It holds the width so that a model can tell whether
    another file without a header has the same columns."""
    return f"column {position + 1} of {width}"


def parse_place(name: str) -> tuple[int, int] | None:
    """The position and the width in such a name."""
    match = _PLACE.fullmatch(name)
    if match is None or int(match[1]) > int(match[2]):
        return None
    return int(match[1]) - 1, int(match[2])


def unique_names(written: list[str], tally: Tally) -> list[str]:
    names: dict[str, None] = {}
    taken, copies = set(written), dict.fromkeys(written, 1)
    for position, given in enumerate(written):
        name = wanted = given or place_name(position, len(written))
        while name in names or (name != given and name in taken):
            copies[given] += 1
            name = f"{wanted} ({copies[given]})"
        if name != wanted:
            template = "column {} repeats the name {!r}, so it is called {!r}"
            tally.note(template, position + 1, wanted, name)
        names[name] = None
    return list(names)
